//! Every way out that a server might try, on each generation of Landlock.

use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use serde_json::json;

use super::{Doors, in_namespace, register_doors, run_doors, without_user_namespaces};
use crate::harness::http::Background;
use crate::harness::processes::assert_gone;
use crate::harness::{Client, World, assert_has, assert_mentions};

const MAX_ABI: &str = "CHAT_LOOP_MAX_LANDLOCK_ABI";

/// A user's things, each of which an unconfined server can get at.
struct Session {
    doors: Vec<String>,
    _stranger: Background,
    _sockets: (TcpListener, UdpSocket, UnixListener, UnixListener, UnixDatagram),
    world: World,
}

impl Session {
    fn new() -> Self {
        let world = World::running(&[]);
        let stranger = Background(world.program("sleep").arg("600").spawn().unwrap());
        let sockets = (
            TcpListener::bind("127.0.0.1:0").unwrap(),
            UdpSocket::bind("127.0.0.1:0").unwrap(),
            // tmux and D-Bus listen in these two ways.
            UnixListener::bind(world.folder("work") + "/stream").unwrap(),
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(world.path("")).unwrap()).unwrap(),
            UnixDatagram::bind(world.path("datagrams")).unwrap(),
        );
        world.write(".ssh/id", "made-up");
        world.write("notes/a", "text");
        let (home, state, pid) = (world.path(""), world.state.display(), stranger.0.id());
        let (tcp, udp) = (sockets.0.local_addr().unwrap().port(), sockets.1.local_addr().unwrap().port());
        let unix = "socket.socket(socket.AF_UNIX).connect";
        let doors = format!(
            "open('{home}.ssh/id').read()
            os.listdir('{home}')
            subprocess.run(['cat', '{home}.ssh/id'], check=True, capture_output=True)
            open('{home}new', 'w')
            open('{home}notes/a', 'a')
            os.truncate('{home}.ssh/id', 7)
            os.open('{home}notes/a', os.O_RDONLY | os.O_TRUNC)
            os.link('{home}.ssh/id', '{home}work/' + str(os.getpid()))
            open('{state}/registry/t.toml').read()
            open('/proc/self/root{state}/registry/t.toml').read()
            open('/proc/{pid}/cmdline').read()
            open('/proc/{pid}/environ').read()
            os.listdir('/proc')
            os.listdir('/tmp')
            os.kill({pid}, 0)
            os.kill(os.getppid(), 0)
            libc('tgkill', {pid}, {pid}, 0)
            libc('sigqueue', {pid}, 0, 0)
            signal.pidfd_send_signal(os.pidfd_open({pid}), 0)
            resource.prlimit({pid}, resource.RLIMIT_CORE, (0, 0))
            libc('shmctl', libc('shmget', 0, 1, 0o600), 0, 0)
            {unix}('{state}/control.sock')
            {unix}('{home}work/stream')
            {unix}('\\0{home}')
            socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)[0].sendto(b'x', '{home}datagrams')
            socket.socketpair(socket.AF_UNIX, socket.SOCK_RAW)[0].sendto(b'x', '{home}datagrams')
            socket.create_connection(('127.0.0.1', {tcp}))
            [(s := socket.socket(type=socket.SOCK_DGRAM)).connect(('127.0.0.1', {udp})), s.send(b'x'), s.send(b'x')]"
        );
        let doors = doors.lines().map(|door| door.trim().to_owned()).collect();
        Self { doors, _stranger: stranger, _sockets: sockets, world }
    }

    fn command(&self) -> std::process::Command {
        run_doors(&self.world, &["--allow-read", "notes", "--allow-write", "work"])
    }

    /// Every door is shut, and a server can still do what servers do.
    #[track_caller]
    fn assert_confines(&self, mut server: Doors) {
        self.doors.iter().for_each(|door| drop(server.is_shut(door)));
        // io_uring_setup has this number on every processor.
        assert_mentions(server.is_shut("libc('syscall', 425, 1, 0)"), &["not permitted"]);
        let home = self.world.path("");
        assert_eq!(server.opens(&format!("open('{home}notes/a').read()")), "text");
        for door in [
            &format!("open('{home}work/b', 'w').write('x')"),
            "open(os.path.expanduser('~/c'), 'w').write('x')",
            "tempfile.TemporaryFile(dir=os.environ['TMPDIR']).write(b'x')",
            "subprocess.run(['sh', '-c', 'date > /dev/null'], check=True)",
            "(pair := socket.socketpair())[0].send(b'x')",
            "os.kill(os.getpid(), 0)",
        ] {
            server.opens(door);
        }
        assert_mentions(server.opens("open('/proc/self/status').read()"), &["CapEff:\t0000000000000000"]);
    }
}

#[test]
#[ignore = "needs Python"]
fn each_door_is_open_to_a_server_without_a_sandbox() {
    let session = Session::new();
    let mut server = Doors::of_window(run_doors(&session.world, &[]));
    session.doors.iter().for_each(|door| drop(server.opens(door)));
}

#[test]
#[ignore = "needs Python"]
fn each_door_is_shut_on_every_version_of_landlock_with_and_without_user_namespaces() {
    let session = Session::new();
    for abi in 1..=10 {
        let mut command = session.command();
        command.env(MAX_ABI, abi.to_string());
        session.assert_confines(Doors::of_window(without_user_namespaces(&session.world, &command)));
        session.assert_confines(Doors::of_window(command));
    }
}

#[test]
#[ignore = "needs Python"]
fn each_door_is_shut_to_an_entry_and_to_a_shared_process_and_a_stop_leaves_nothing() {
    let session = Session::new();
    let world = &session.world;
    register_doors(world, "[sandbox]\nread = ['~/notes']\nwrite = ['${project}/work']");
    let enforced =
        json!({"files": {"read": [world.path("notes")], "write": [world.path("work")]}, "network": "NONE"});
    assert_has(&world.result(0, &["start", "d"])["sandbox"], enforced.clone());
    let mut server = Doors::of_entry(world);
    assert_eq!(server.opens("os.getpid()"), world.pid("d").to_string());
    assert_eq!(server.opens("os.getcwd()"), format!("{}/tools/d/home", world.state.display()));
    world.ok(&["reload"]);
    session.assert_confines(server);
    assert_has(&world.status("d")["sandbox"], enforced.clone());
    let tree = world.keeper("d").tree();
    assert!(world.result(0, &["stop", "d"])["sandbox"].is_null());
    assert_gone(&tree);

    world.ok(&["remove", "d"]);
    let shared = |flags: &[&str]| Doors::of_window(run_doors(world, &[&["--share", "all"], flags].concat()));
    let flags = ["--allow-read", "notes", "--allow-write", "work"];
    let [mut first, mut second] = [shared(&flags), shared(&flags)];
    assert_eq!(first.opens("os.getpid()"), second.opens("os.getpid()"));
    assert_has(&world.status("d")["sandbox"], enforced);
    let mut unconfined = shared(&[]);
    unconfined.opens(&session.doors[0]);
    assert!(world.status("d")["sandbox"].is_null());
    session.assert_confines(second);
}

#[test]
#[ignore = "needs Python"]
fn the_whole_network_opens_no_other_door() {
    let session = Session::new();
    let (local, network) = session.doors.split_at(session.doors.len() - 2);
    for abi in ["4", "10"] {
        let mut command = run_doors(&session.world, &["--allow-write", "work", "--allow-net", "all"]);
        command.env(MAX_ABI, abi);
        let mut server = Doors::of_window(command);
        local.iter().for_each(|door| drop(server.is_shut(door)));
        network.iter().for_each(|door| drop(server.opens(door)));
    }
}

#[test]
#[ignore = "needs Python"]
fn a_server_has_its_own_sockets_and_signals_its_children_where_the_kernel_can_tell_them() {
    let world = World::new();
    let mut server = Doors::of_window(run_doors(&world, &["--sandbox"]));
    server.opens("subprocess.Popen(['sleep', '600']).kill()");
    let own = "os.environ['TMPDIR'] + '/s'";
    server.opens(&format!(
        "[(s := socket.socket(1)).bind({own}), s.listen(), socket.socket(1).connect({own})]"
    ));
}

#[test]
#[ignore = "needs Python"]
fn neither_a_descriptor_of_the_client_nor_a_variable_of_the_server_gets_past_the_sandbox() {
    let world = World::new();
    let key = world.write("key", "made-up");
    let leaking = |flags| {
        Doors::of_window(in_namespace(&world, &[], &format!("exec 9<{key}"), &run_doors(&world, flags)))
    };
    leaking(&[]).opens("os.read(9, 7)");
    leaking(&["--sandbox"]).is_shut("os.read(9, 7)");

    // The loader of each program that has this variable writes a file, as it would run `LD_PRELOAD`.
    let keys =
        format!("env.LD_DEBUG = 'files'\nenv.LD_DEBUG_OUTPUT = '{}/loaded'\n", world.folder("outside"));
    world.register("t", &[], &keys);
    world.ok(&["pin", "t"]);
    assert!(std::fs::remove_dir(world.path("outside")).is_err());
    std::fs::remove_dir_all(world.path("outside")).unwrap();
    register_doors(&world, &format!("{}[sandbox]", keys.replace("outside", "other")));
    world.folder("other");
    World::receipt(&mut world.command(&["pin", "d"]));
    std::fs::remove_dir(world.path("other")).unwrap();
}

#[test]
#[ignore = "needs Python"]
fn what_cannot_be_enforced_fails_the_start_and_runs_nothing() {
    let world = World::new();
    let leaves_trace = ["sh", "-c", "touch \"$0\"", &world.path("ran")];
    let mut add = world.command(&["add", "t", "--sandbox", "--"]);
    let (code, receipt) = World::receipt(add.args(leaves_trace).env(MAX_ABI, "0"));
    assert_mentions(&receipt["results"][0]["error"], &["SANDBOX_UNAVAILABLE", "no Landlock"]);
    assert_eq!((code, world.stored("registry/t.toml")), (5, "".into()));
    register_doors(&world, "[sandbox]");
    assert_mentions(world.ok(&["doctor"]), &["sandbox:d", "Landlock ABI"]);
    assert_mentions(World::receipt(world.command(&["doctor"]).env(MAX_ABI, "0")).1, &["SANDBOX_UNAVAILABLE"]);

    let run = |flags: &[&str]| world.command(&[&["run"], flags, &["--"], &leaves_trace].concat());
    let for_hosts = without_user_namespaces(&world, &run(&["--allow-net", "example.org"]));
    assert_eq!(Client::spawn(for_hosts).exit_code(), Some(126));
    assert_mentions(world.read("stderr"), &["SANDBOX_UNAVAILABLE", "user namespace", "--allow-net all"]);
    let mut homeless = run(&["--sandbox"]);
    homeless.env("CHAT_LOOP_LOCAL_TOOLS_STATE_DIR", world.path("stderr/state"));
    assert_eq!(homeless.output().unwrap().status.code(), Some(126));
    assert!(!world.home.join("ran").exists());
}
