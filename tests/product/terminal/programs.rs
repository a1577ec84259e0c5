//! The output of real programs is what tmux shows for it. The session's pane gets the same bytes, so both come from one
//! run.

use std::path::Path;

use serde_json::{Value, json};

use super::Terminal;
use crate::harness::outside::installed;
use crate::harness::{assert_has, assert_mentions};

/// A text's lines as tmux reports them, without blanks at their ends.
fn trimmed(text: &str) -> Vec<&str> {
    text.trim_end().lines().map(str::trim_end).collect()
}

/// Checks that `output` is what the screen shows between the command and `prompt`.
#[track_caller]
fn assert_shown(terminal: &mut Terminal, output: &str, prompt: &str) {
    let screen = terminal.call("screen", json!({}))["screen"].take();
    let shown = screen.as_str().unwrap().strip_prefix("$ . ./script\n").unwrap_or_else(|| panic!("{screen}"));
    assert_eq!(trimmed(output), trimmed(shown.strip_suffix(prompt).unwrap()));
}

fn start_script(terminal: &mut Terminal, script: &str) -> Value {
    let programs =
        [installed("terminal/bin"), Path::new(env!("CARGO")).with_file_name("").display().to_string()];
    terminal.world.write("script", format!("PATH={}:$PATH\n{script}", programs.join(":")));
    terminal.call("run", json!({"command": ". ./script", "waitMs": 600_000}))
}

#[track_caller]
fn assert_as_in_tmux(terminal: &mut Terminal, script: &str, parts: &[&str]) {
    let result = start_script(terminal, script);
    let output = result["output"].as_str().unwrap();
    assert_eq!(result["status"], "exited", "{output}");
    assert_mentions(output, parts);
    terminal.await_prompt();
    assert_shown(terminal, output, "$");
}

#[test]
#[ignore = "needs tmux and pytest"]
fn pytest() {
    let mut terminal = Terminal::start();
    let tests =
        "import time\ntime.sleep(0.6)\ndef test_good(): pass\ndef test_bad():\n    assert [1, 2] == [1, 3]\n";
    terminal.world.write("test_it.py", tests);
    assert_as_in_tmux(&mut terminal, "pytest test_it.py", &["\ncollected 2 items", "1 failed, 1 passed"]);
}

#[test]
#[ignore = "needs tmux and pytest"]
fn the_line_after_a_pytest_that_is_cancelled_does_not_run() {
    let mut terminal = Terminal::start();
    terminal
        .world
        .write("test_it.py", "import time\ndef test_slow():\n    print('ready')\n    time.sleep(999)\n");
    let command = format!("{} -s test_it.py\ntouch deployed", installed("terminal/bin/pytest"));
    terminal.call("open", json!({}));
    let running = terminal.begin("run", json!({"command": command}));
    assert_eq!(terminal.call("read", json!({"until": "ready"}))["matched"], true);
    terminal.client.notify("cancelled", json!({"requestId": running}));
    let result = terminal.call("read", json!({}));
    assert_has(&result, json!({"status": "interrupted", "exitCode": 130}));
    assert_mentions(&result["output"], &["KeyboardInterrupt"]);
    terminal.assert_prints("test ! -e deployed", "");
}

#[test]
#[ignore = "needs tmux"]
fn cargo() {
    let mut terminal = Terminal::start();
    terminal.world.write("app/Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n");
    terminal
        .world
        .write("app/build.rs", "fn main() { std::thread::sleep(std::time::Duration::from_secs(1)) }");
    terminal.world.write("app/src/main.rs", "fn main() { let unused = 1; }");
    let script = "cd app; CARGO_TERM_PROGRESS_WHEN=always CARGO_TERM_PROGRESS_WIDTH=80 cargo build --offline";
    assert_as_in_tmux(&mut terminal, script, &["unused variable", "Finished"]);
}

#[test]
#[ignore = "needs tmux and npm"]
fn npm() {
    let mut terminal = Terminal::start();
    terminal
        .world
        .write("lib/package.json", r#"{"name":"lib","version":"1.0.0","scripts":{"install":"sleep 1"}}"#);
    terminal.world.write("app/package.json", "{}");
    let script = "cd app; npm install --offline --no-audit --no-update-notifier --progress ../lib";
    assert_as_in_tmux(&mut terminal, script, &["added 1 package"]);
}

#[test]
#[ignore = "needs tmux and python3"]
fn pip() {
    let mut terminal = Terminal::start();
    let download = r#"
import http.server, os, subprocess, threading, time, zipfile
with zipfile.ZipFile("big-1-py3-none-any.whl", "w") as wheel:
    wheel.writestr("big-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: big\nVersion: 1\n")
    wheel.writestr("big-1.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    wheel.writestr("data", os.urandom(2_000_000))
class Slow(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_): pass
    def copyfile(self, source, output):
        while output.write(source.read(200_000)): time.sleep(0.1)
server = http.server.HTTPServer(("127.0.0.1", 0), Slow)
threading.Thread(target=server.serve_forever, daemon=True).start()
url = f"http://127.0.0.1:{server.server_port}/big-1-py3-none-any.whl"
subprocess.run(["pip", "download", "--no-index", "--disable-pip-version-check", "--dest", "saved", url])
"#;
    terminal.world.write("download.py", download);
    assert_as_in_tmux(&mut terminal, "python download.py", &["2.0/2.0 MB", "Successfully downloaded big"]);
}

#[test]
#[ignore = "needs tmux and rich"]
fn rich() {
    let mut terminal = Terminal::start();
    let bars = r#"
from rich.progress import Progress
with Progress(expand=True) as progress:
    tasks = [progress.add_task(name, total=30) for name in ("fetch", "構築", "test")]
    for step in range(30):
        for task in tasks: progress.update(task, advance=1, refresh=True)
        if step % 10 == 0: progress.console.print(f"step {step}")
"#;
    terminal.world.write("bars.py", bars);
    assert_as_in_tmux(
        &mut terminal,
        "echo before; python bars.py",
        &["before\nstep 0\nstep 10\nstep 20\nfetch"],
    );
}

/// Sends each of `inputs` to a REPL, and returns all that the calls have returned.
fn converse(terminal: &mut Terminal, repl: &str, inputs: &[(&str, &str)]) -> String {
    let mut output = start_script(terminal, repl)["output"].as_str().unwrap().to_owned();
    for (text, until) in inputs {
        let result = terminal.call("send", json!({"text": text, "until": until}));
        assert_eq!(result["matched"], true, "{result}");
        output += result["output"].as_str().unwrap();
    }
    assert_shown(terminal, &output, "");
    output
}

#[test]
#[ignore = "needs tmux and Python 3.13"]
fn the_python_repl() {
    let function = "def f(x):\n    if x:\n        return 'yes'\n\n    return 'no'\n";
    let inputs = [("6 * 7\n", "^42\n>>> "), (function, ">>> \\z"), ("f(0) + f(1)\n", "^'noyes'\n>>> ")];
    let output =
        converse(&mut Terminal::start(), &format!("{} -q", installed("python313/bin/python3.13")), &inputs);
    assert!(output.starts_with(">>> 6 * 7\n42\n>>> def f(x):\n") && !output.contains("Error"), "{output}");
}

#[test]
#[ignore = "needs tmux and node"]
fn the_node_repl() {
    let inputs = [
        ("6 * 7\n", "^42\n> "),
        ("function f(x) {\n  return x + 1\n}\n", "^undefined\n> "),
        ("f(2)\n", "^3\n> "),
    ];
    converse(&mut Terminal::start(), "node", &inputs);
}

#[test]
#[ignore = "needs tmux and vim"]
fn vim_returns_its_screen_and_leaves_none_of_it() {
    let mut terminal = Terminal::start();
    terminal.world.write("x", "first\n");
    let opened = terminal.run("vim -u NONE x");
    let screen = terminal.call("screen", json!({}))["screen"].take();
    assert_eq!(opened["output"].as_str().unwrap().trim_end(), screen);
    assert!(screen.as_str().unwrap().starts_with("first\n~\n~\n"), "{screen}");
    let typed = terminal.call("send", json!({"text": "osecond\n  third"}));
    assert!(typed["output"].as_str().unwrap().starts_with("first\nsecond\n  third\n~\n"), "{typed}");
    let left = terminal.call("send", json!({"text": "\x1b:wq\n", "until": "never"}));
    assert_has(&left, json!({"status": "exited", "exitCode": 0, "output": ""}));
}
