//! An MCP server that misbehaves on request. It handles messages as text, so tests can check bytes.
//!
//! It is set up by `KEY=VALUE` arguments:
//!
//! | Argument | Effect |
//! |---|---|
//! | `era=stateless` | speaks 2026-07-28 and refuses `initialize` |
//! | `probe=exit`, `ignore`, `wedge`, `late` | what it does on `server/discover` |
//! | `journal=FILE` | appends `started PID` and every line that it reads |
//! | `tools=FILE` | lists these definitions too, one a line, with its pid for `$PID` |
//! | `late=FILE` | lists these in place of those of `tools` from 1 s after its start, and announces that |
//! | `views=FILE` | lists these too, for a client that declares MCP Apps |
//! | `ttl=MS` | gives its tools this `ttlMs` |
//! | `instructions=FILE` | has these instructions |
//! | `hold=METHOD`, `until=FILE` | answers this method only once the file exists |
//! | `serial=yes` | reads nothing during a call |
//! | `roots=yes` | asks for roots a moment after the handshake, if it may, and `whoami` tells them |
//! | `gate=FILE` | reads nothing until the file exists |
//! | `offers=all` | has prompts, resources, completion and logging too |
//! | `version=V` | has this version in its `serverInfo` |
//! | `pages=yes`, `pages=loop` | lists one tool a page; never stops doing so |
//! | `noise=yes` | prints rubbish and notifications around its messages |
//! | `stubborn=yes` | outlives its input, and has descendants in sessions of their own |

mod protocol;
mod tools;

use std::collections::HashMap;
use std::io::{self, BufRead, Write};
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

fn setting(key: &str) -> Option<&'static str> {
    static SETTINGS: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
        std::env::args()
            .filter_map(|arg| arg.split_once('=').map(|(key, value)| (key.into(), value.into())))
            .collect()
    });
    SETTINGS.get(key).map(String::as_str)
}

fn main() {
    if let Some(depth) = setting("linger") {
        rustix::process::setsid().unwrap();
        leave_descendants(depth.parse().unwrap());
        sleep_for_good();
    }
    journal(&format!("started {}", std::process::id()));
    if setting("stubborn").is_some() {
        leave_descendants(2);
    }
    if setting("noise").is_some() {
        write(b"Welcome!\r\n\xff\xfe\n{\"level\":\"info\",\"id\":1}\n");
        write(b"{\"jsonrpc\":\"2.0\",\"method\":\"notifications/message\",\"params\":{\"level\":\"info\",\"data\":\"up\"}}\n");
    }
    setting("gate").into_iter().for_each(await_file);
    if setting("late").is_some() {
        std::thread::spawn(protocol::finish_loading);
    }
    for line in io::stdin().lock().lines().map_while(Result::ok) {
        journal(&line);
        protocol::read(line);
    }
    if setting("stubborn").is_some() {
        sleep_for_good();
    }
}

/// Starts a chain of processes that hold our stdout, the last one with an empty environment.
#[expect(clippy::zombie_processes, reason = "they are meant to be left behind")]
fn leave_descendants(depth: u32) {
    if depth > 0 {
        let mut command = Command::new(std::env::current_exe().unwrap());
        if depth == 1 {
            command.env_clear();
        }
        command.arg(format!("linger={}", depth - 1)).spawn().unwrap();
    }
}

/// Long enough for any test, and yet it leaves nothing behind for good when one fails.
fn sleep_for_good() -> ! {
    std::thread::sleep(Duration::from_secs(300));
    std::process::exit(1)
}

fn await_file(path: &str) {
    while !Path::new(path).exists() {
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn journal(line: &str) {
    if let Some(path) = setting("journal") {
        let mut file = std::fs::File::options().append(true).create(true).open(path).unwrap();
        let line: String = line.chars().take(4096).chain(['\n']).collect();
        file.write_all(line.as_bytes()).unwrap();
    }
}

fn write(bytes: &[u8]) {
    let mut stdout = io::stdout().lock();
    let _ = stdout.write_all(bytes).and_then(|()| stdout.flush());
}

fn send(message: impl std::fmt::Display) {
    let (before, after) = if setting("noise").is_some() { ("working {50%}... ", "\r\n") } else { ("", "\n") };
    write(format!("{before}{message}{after}").as_bytes());
}
