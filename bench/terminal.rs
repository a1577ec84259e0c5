//! What the built-in `terminal` costs.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Instant;

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use serde_json::{Value, json};

use super::calls::rounds;
use super::client::Client;
use super::memory::Memory;
use super::report::Target::{AtLeast, AtMost};
use super::report::{Report, median};
use super::site::Site;

const SESSIONS: usize = 50;
/// Five floods of this size make a gigabyte.
const FLOOD: u64 = 200_000_000;
const DISK_CAP_MIB: f64 = 16.0;

fn run(client: &mut Client, session: &str, command: &str) -> Value {
    let arguments = json!({"session": session, "command": command, "waitMs": 600_000});
    client.send("tools/call", &client.params(json!({"name": "terminal__run", "arguments": arguments})));
    let result = client.receive().0["structuredContent"].take();
    assert_eq!(result["exitCode"], 0, "{:.300}", result.to_string());
    result
}

/// The process that holds the session, which is its shell's parent.
fn host(client: &mut Client, session: &str) -> u64 {
    run(client, session, "echo $PPID")["output"].as_str().unwrap().trim().parse().unwrap()
}

/// The median time of running `bash -c true`.
fn spawn(mut once: impl FnMut() -> ExitStatus) -> f64 {
    median((0..200).map(|_| {
        let began = Instant::now();
        assert!(once().success());
        began.elapsed().as_secs_f64()
    }))
}

fn flood_rate(began: Instant) -> f64 {
    FLOOD as f64 / 1e6 / began.elapsed().as_secs_f64()
}

/// The rate at which a flood is read from a pseudo-terminal and thrown away.
fn drain_bare_terminal(bash: &Path, flood: &str) -> f64 {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let mut master = File::from(openpt(flags).unwrap());
    unlockpt(&master).unwrap();
    let slave = ioctl_tiocgptpeer(&master, flags).unwrap();
    let began = Instant::now();
    let mut writer = Command::new(bash).args(["-c", flood]).stdout(slave).spawn().unwrap();
    let (mut buffer, mut total) = (vec![0; 64 << 10], 0);
    // The read fails once the last writer has gone.
    while let Ok(len @ 1..) = master.read(&mut buffer) {
        total += len as u64;
    }
    assert!(writer.wait().unwrap().success() && total > FLOOD);
    flood_rate(began)
}

/// The files that a process has open and that have no name.
fn unnamed_mib(pid: u64) -> f64 {
    let files = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flat_map(|fd| fs::metadata(fd?.path()));
    files.filter(|file| file.is_file() && file.nlink() == 0).map(|file| file.len() as f64).sum::<f64>()
        / 1048576.0
}

pub fn measure(program: &Path, report: &mut Report) {
    let site = Site::new(program);
    site.run(&["start", "terminal"]);
    let pid = |id| site.run(&["status", id])["results"][0]["pid"].as_u64().unwrap();
    let (server, tmux) = (pid("terminal"), pid("terminal-tmux"));
    let mut client = Client::launch(site.command(&["mcp"]), false).0;

    let params =
        client.params(json!({"name": "terminal__run", "arguments": {"session": "0", "command": "true"}}));
    let bash = which::which("bash").unwrap();
    let succeeds = |result: &Value| result["structuredContent"]["exitCode"] == 0;
    let bash_true = || {
        let mut command = Command::new(&bash);
        command.args(["-c", "true"]).env_clear();
        command
    };
    let bare = || bash_true().status().unwrap();
    let p50 = rounds(|| (client.latency(&params, 200, succeeds), spawn(bare)), 1e3);
    report.ratio("Terminal: `run` of `true` against spawning `bash -c true`, ms", &p50, AtMost(1.0));
    // A client's own shell tool does this: bash loads the locale, and the client reads two pipes.
    let captured = || bash_true().env("LANG", "C.UTF-8").output().unwrap().status;
    let p50 = rounds(|| (client.latency(&params, 200, succeeds), spawn(captured)), 1e3);
    report.ratio(
        "Terminal: the same, against a spawn with a locale and captured output, ms",
        &p50,
        AtMost(1.0),
    );

    let hosts: Vec<_> = (0..SESSIONS).map(|session| host(&mut client, &session.to_string())).collect();
    Memory::of(server).report(report, "Terminal server with 50 sessions", 4.0);
    let private = median(hosts.into_iter().map(|pid| Memory::of(pid).private));
    report.amount("Terminal host private, for each session, MB", private, AtMost(1.0));

    let (flood, mut offset) = (format!("yes {} | head -c {FLOOD}", "x".repeat(79)), 0);
    let rates = [(); 5].map(|()| {
        let began = Instant::now();
        let end = run(&mut client, "flood", &flood)["nextOffset"].as_u64().unwrap();
        assert_eq!(end - std::mem::replace(&mut offset, end), FLOOD);
        (flood_rate(began), drain_bare_terminal(&bash, &flood))
    });
    report.ratio(
        "Terminal: lines of 80 bytes against draining a bare pseudo-terminal, MB/s",
        &rates,
        AtLeast(0.5),
    );
    let flooded = host(&mut client, "flood");
    let private = [server, tmux, flooded].map(|pid| Memory::of(pid).private).iter().sum();
    report.amount("Terminal server, tmux and host after 1 GB: private, MB", private, AtMost(10.0));
    report.amount("Terminal disk after 1 GB, MiB", unnamed_mib(flooded), AtMost(DISK_CAP_MIB));
}
