//! `reload` changes the supervisor's program, and nothing else.

use std::process::Stdio;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{change_build, gateway, installed, upgrade};
use crate::harness::processes::{Known, assert_gone, await_gone};
use crate::harness::system::descriptors;
use crate::harness::{
    Client, Era, PROGRAM, World, assert_has, assert_mentions, eventually, example, text_of,
};

pub const SECRET: &str = "made-up-key-0123456789";
const LARGE: usize = 1 << 20;

/// A supervisor in the middle of all that it can be in the middle of.
pub struct Scene {
    asked: Client,
    question: Value,
    waiting: Client,
    subscriber: Client,
    frozen: Client,
    window: Client,
    calls: [u64; 4],
    pub processes: Vec<Known>,
    pub world: World,
}

impl Scene {
    /// `unread` is the size of a result that a frozen gateway has yet to read.
    pub fn new(server: Era, unread: usize) -> Self {
        let world = World::new();
        world.register("t", &[server.setting(), "offers=all"], "env.API_KEY = '${KEY}'");
        world.register("asking", &[], "share = 'client'");
        world.register_command(
            "plain",
            "sh",
            &["-c", "echo up at here; exec sleep 300"],
            r"ready.log = 'at (\S+)'",
        );
        assert_eq!(World::receipt(world.command(&["start"]).env("KEY", SECRET)).0, 0);
        let gate = json!({"gate": world.path("gate"), "text": "waited"});

        let mut asked = world.client_with(Era::Handshake, json!({"elicitation": {}}));
        let ask = asked
            .begin("asking__ask", json!({"method": "elicitation/create", "params": {"message": "Sure?"}}));
        let question = asked.hear("elicitation/create");

        let [mut waiting, mut subscriber, mut frozen] = [(); 3].map(|()| world.client());
        let wait = waiting.begin("t__wait", gate.clone());
        subscriber.result("resources/subscribe", json!({"uri": "test://t/own"}));
        let line = r#"{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"$PAD"}]}}"#;
        let large =
            frozen.begin("t__raw", json!({"line": line, "bytes": unread, "gate": world.path("frozen")}));
        world.await_journal("t", "tools/call", 2);
        Known::child(&frozen.child).signal(Signal::STOP);
        world.write("frozen", "");
        world.await_journal("t", "written", 1);

        let journal = format!("journal={}", world.path("shared.journal"));
        let run = world.command(&[
            "run",
            "--name",
            "shared",
            "--share",
            "all",
            "--",
            &example("test-server"),
            &journal,
        ]);
        let mut window = Client::spawn(run).introduced(Era::Handshake, json!({}));
        let shared = window.begin("wait", gate);
        world.await_journal("shared", "tools/call", 1);

        let processes = world.supervisor().tree();
        Self {
            asked,
            question,
            waiting,
            subscriber,
            frozen,
            window,
            calls: [ask, wait, large, shared],
            processes,
            world,
        }
    }

    /// Lets all that is under way come to its end.
    pub fn assert_goes_on(mut self, unread: usize) {
        let ([ask, wait, large, shared], world) = (self.calls, &self.world);
        assert_eq!(world.supervisor().tree(), self.processes);
        assert_has(&world.status("plain"), json!({"after": "RUNNING", "url": "here"}));
        self.asked.answer(&self.question, json!({"action": "decline"}));
        assert_mentions(text_of(&self.asked.response(ask)), &["decline"]);
        world.write("gate", "");
        assert_eq!(text_of(&self.waiting.response(wait)), "waited");
        assert_eq!(text_of(&self.window.response(shared)), "waited");
        Known::child(&self.frozen.child).signal(Signal::CONT);
        assert!(text_of(&self.frozen.response(large)) == "x".repeat(unread));
        assert_eq!(self.waiting.text("t__touch", json!({})), "test://t/own");
        self.subscriber.hear("notifications/resources/updated");
        let heard =
            [("t", "tools/call"), ("t", "test://t/own"), ("shared", "tools/call"), ("asking", "tools/call")];
        assert_eq!(heard.map(|(id, part)| world.journal(id, part).len()), [3, 1, 1, 1]);

        world.client().assert_echoes("asking");
        world.ok(&["shutdown"]);
        assert_gone(&self.processes[1..]);
    }
}

#[test]
fn calls_questions_subscriptions_and_unread_results_outlast_reloads() {
    for server in Era::BOTH {
        let scene = Scene::new(server, LARGE);
        for _ in 0..2 {
            let reloaded =
                |id| json!({"toolId": id, "outcome": "RELOADED", "before": "RUNNING", "after": "RUNNING"});
            let results = ["asking", "plain", "t"].map(reloaded);
            let expected =
                json!({"action": "reload", "managerPid": scene.processes[0].pid, "results": results});
            assert_has(&scene.world.ok(&["reload"]), expected);
        }
        let holders = scene.world.program("grep").args(["-rlD", "skip", SECRET, "."]).output().unwrap();
        assert_eq!((holders.status.code(), holders.stdout), (Some(1), Vec::new()));
        scene.assert_goes_on(LARGE);
    }
}

#[test]
fn every_call_of_a_stream_runs_and_is_answered_once() {
    let world = World::running(&[]);
    let is_done = AtomicBool::new(false);
    let stream = |mut client: Client| {
        let mut count = 0;
        while !is_done.load(Relaxed) {
            let texts = [1, 100_000, 10].map(|len| format!("{count} {}", "x".repeat(len)));
            let calls = texts.each_ref().map(|text| client.begin("t__echo", json!({"text": text})));
            assert!(calls.iter().zip(&texts).all(|(&call, text)| text_of(&client.response(call)) == text));
            count += calls.len();
        }
        assert!(client.passed_over.is_empty());
        count
    };
    let sent: usize = std::thread::scope(|scope| {
        let streams =
            Era::BOTH.map(|era| world.client_of(era)).map(|client| scope.spawn(move || stream(client)));
        let codes =
            Vec::from_iter((0..10).map(|_| world.command(&["reload"]).output().unwrap().status.code()));
        is_done.store(true, Relaxed);
        assert_eq!(codes, [Some(0); 10]);
        streams.into_iter().map(|stream| stream.join().unwrap()).sum()
    });
    assert_eq!(world.journal("t", "tools/call").len(), sent);
}

#[test]
#[ignore = "needs tmux"]
fn after_an_upgrade_the_new_program_runs_and_the_old_shell_too() {
    let world = World::with_builtins();
    world.install_programs();
    World::receipt(&mut installed(&world, &["start", "terminal"]));
    let mut client = gateway(&world);
    client.call("terminal__run", json!({"command": "kept=in-the-shell"}));
    let (supervisor, terminal) = (world.supervisor(), world.pid("terminal"));

    for name in ["bin/chatloop-tools", "bin/chatloop-relay"] {
        change_build(&world, name);
    }
    #[cfg(target_os = "linux")]
    assert!(super::is_old(supervisor.pid));
    let text = String::from_utf8(installed(&world, &["reload", "--format", "text"]).output().unwrap().stdout)
        .unwrap();
    assert_mentions(
        text,
        &[
            "has been reloaded",
            "terminal is still running",
            "terminal-tmux is still running",
            "`chatloop-tools restart terminal` renews",
        ],
    );
    #[cfg(target_os = "linux")]
    assert!(!super::is_old(supervisor.pid));
    assert_eq!((world.supervisor(), world.pid("terminal")), (supervisor, terminal));
    assert_eq!(world.ok(&["status"]).get("advice"), None);
    assert_mentions(client.call("terminal__run", json!({"command": "echo $kept"})), &["in-the-shell"]);

    upgrade(&world);
    assert_eq!(world.ok(&["reload"])["results"][0].get("notes"), None);
}

#[test]
fn a_reload_waits_for_a_start_and_a_second_one_is_busy() {
    let world = World::running(&[]);
    world.register("u", &[&format!("gate={}", world.path("gate"))], "");
    let spawn = |args: &[&str]| world.command(args).stdout(Stdio::piped()).spawn().unwrap();
    let start = spawn(&["start", "u"]);
    world.await_journal("u", "started", 1);
    let mut reloads = [spawn(&["reload"]), spawn(&["reload"])];
    eventually("one is refused", || reloads.iter_mut().any(|reload| reload.try_wait().unwrap().is_some()));
    world.client().assert_echoes("t");
    world.write("gate", "");
    let printed =
        |command: std::process::Child| String::from_utf8(command.wait_with_output().unwrap().stdout).unwrap();
    assert_mentions(printed(start), &[r#""outcome":"STARTED""#]);
    let receipts = reloads.map(printed).concat();
    assert_mentions(&receipts, &["BUSY", "another reload"]);
    assert_eq!(receipts.matches("RELOADED").count(), 2);
}

#[test]
fn a_process_from_before_a_reload_is_restarted_stopped_when_idle_and_ended_with_the_supervisor() {
    let world = World::running(&["stubborn=yes"]);
    world.register("crashing", &[], "");
    world.register("idle", &[], "start = 'on-demand'");
    ["crashing", "idle"].iter().for_each(|id| drop(world.ok(&["start", id])));
    world.client().text("crashing__shout", json!({"text": "early words", "bytes": 1}));
    eventually("they are logged", || world.stored("tools/crashing/tool.log").contains("early words"));
    world.ok(&["reload"]);

    let crashed = world.pid("crashing");
    let response = world.client().call("crashing__crash", json!({}));
    assert_mentions(response, &["UNKNOWN_RESULT", "status 7", "early words", "last words"]);
    world.ok(&["reload"]);
    world.await_successor("crashing", crashed);
    world.ok(&["set", "idle", "idle_stop", "1s"]);
    world.await_state("idle", "STOPPED");

    let tree = world.supervisor().tree();
    tree[0].kill();
    await_gone(&tree);
}

#[test]
fn reloads_leave_no_descriptor_behind_and_later_servers_get_what_earlier_ones_got() {
    let world = World::new();
    world.register_command(
        "t",
        "sh",
        &["-c", &format!("ulimit -Sn >limit; exec {}", example("test-server"))],
        "",
    );
    World::receipt(world.program("sh").args(["-c", r#"ulimit -Sn 300; exec "$0" start t"#, PROGRAM]));
    let inheritance = || format!("{} {}", world.read("limit").trim(), descriptors(world.pid("t")));
    let (supervisor, inherited) = (world.supervisor(), inheritance());
    let before = descriptors(supervisor.pid);
    (0..10).for_each(|_| drop(world.ok(&["reload"])));
    // The file watch may have been opened since.
    eventually("it has no more than before", || descriptors(supervisor.pid) <= before + 3);
    world.ok(&["restart", "t"]);
    assert_eq!([inheritance(), inherited], ["300 3"; 2]);
}

#[test]
fn without_a_supervisor_there_is_nothing_to_reload() {
    let world = World::new();
    assert_has(&world.ok(&["reload"]), json!({"managerPid": null, "results": []}));
    assert_mentions(world.printed(&["reload", "--format", "text"]), &["nothing to reload"]);
    assert_eq!(world.manager_pid(), None);
}
