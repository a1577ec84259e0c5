//! The server of the fault storm: `storm-server FOLDER ID ERA [alone]`.
//!
//! It adds the number of each call that it runs to `FOLDER/ran`, before it answers. If it is to be `alone` and finds
//! another copy of itself, it says so in `FOLDER/twins`. It has one descendant, in a session of its own. Its tool
//! `flood` floods beside its other calls, except that it reads nothing while it floods pings.

#[allow(dead_code, reason = "some of it serves the clients")]
mod flood;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;

use self::flood::{Flood, Kind};

const TOOLS: &str = r#""tools":[{"name":"work","inputSchema":{"type":"object"}},{"name":"flood","inputSchema":{"type":"object"}}]"#;

#[derive(Deserialize)]
struct Request<'a> {
    id: u64,
    method: &'a str,
    #[serde(borrow)]
    params: Params<'a>,
}

#[derive(Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
    name: Option<&'a str>,
    #[serde(default, rename = "_meta")]
    meta: Meta,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Meta {
    progress_token: Option<u64>,
}

#[derive(Deserialize)]
struct Call<'a> {
    number: u64,
    padding: &'a str,
    /// How long it takes.
    millis: u64,
}

fn main() {
    let args: Vec<_> = std::env::args().collect();
    let (folder, id) = (Path::new(&args[1]), &args[2]);
    if id == "linger" {
        // A private server has no tag, and may be killed at once. Without adoption, Linux would lose its daemon.
        if !(cfg!(portable) && ["private", "eager", "shared"].contains(&args[3].as_str())) {
            rustix::process::setsid().unwrap();
        }
        return outlast(folder);
    }
    #[cfg(target_os = "linux")]
    if args.iter().any(|arg| arg == "alone") {
        report_twins(folder, &args[..3]);
    }
    #[expect(clippy::zombie_processes, reason = "it is meant to be left behind")]
    Command::new(&args[0]).arg(folder).args(["linger", id]).spawn().unwrap();
    serve(folder, id, args[3] == "stateless");
    if id == "stubborn" {
        outlast(folder);
    }
}

/// Only the end of the storm ends it, so that one which fails leaves nothing behind.
fn outlast(folder: &Path) {
    while folder.exists() {
        thread::sleep(Duration::from_secs(1));
    }
}

fn append_to(folder: &Path, name: &str) -> File {
    File::options().append(true).create(true).open(folder.join(name)).unwrap()
}

/// A process that has exited has no arguments any more. The storm runs only on Linux.
#[cfg(target_os = "linux")]
fn report_twins(folder: &Path, ours: &[String]) {
    for other in procfs::process::all_processes().unwrap().flatten() {
        if other.pid.cast_unsigned() != std::process::id()
            && other.cmdline().is_ok_and(|args| args.starts_with(ours))
        {
            let report = format!("{} started beside pid {}\n", ours[2], other.pid);
            append_to(folder, "twins").write_all(report.as_bytes()).unwrap();
        }
    }
}

fn serve(folder: &Path, server: &str, stateless: bool) {
    let (mut ran, kind) =
        (append_to(folder, "ran"), if stateless { r#""resultType":"complete","# } else { "" });
    for line in BufReader::with_capacity(1 << 16, io::stdin()).lines().map_while(Result::ok) {
        let Ok(Request { id, method, params }) = serde_json::from_str(&line) else { continue };
        let reply = |members: &str| format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{{kind}{members}}}}}"#);
        match (method, params.arguments.map(RawValue::get), stateless) {
            ("tools/call", Some(arguments), _) if params.name == Some("flood") => {
                let flood: Flood = serde_json::from_str(arguments).unwrap();
                let (is_deaf, flag) = (flood.kind == Kind::Pings, flood.flag.clone());
                let (token, reply) = (params.meta.progress_token.unwrap(), reply(r#""content":[]"#));
                thread::spawn(move || {
                    flood.pour(&token.to_string());
                    send(reply);
                });
                while is_deaf && flag.exists() {
                    thread::sleep(Duration::from_millis(5));
                }
            }
            ("tools/call", Some(arguments), _) => {
                let Call { number, padding, millis } = serde_json::from_str(arguments).unwrap();
                ran.write_all(&number.to_le_bytes()).unwrap();
                if let Some(token) = params.meta.progress_token {
                    let params = format!(r#"{{"progressToken":{token},"progress":1,"message":"{number}"}}"#);
                    send(format!(
                        r#"{{"jsonrpc":"2.0","method":"notifications/progress","params":{params}}}"#
                    ));
                }
                let reply =
                    reply(&format!(r#""content":[{{"type":"text","text":"{server} {number} {padding}"}}]"#));
                if millis == 0 {
                    send(reply);
                } else {
                    thread::spawn(move || {
                        thread::sleep(Duration::from_millis(millis));
                        send(reply);
                    });
                }
            }
            ("tools/list", ..) => send(reply(TOOLS)),
            ("initialize", _, false) => {
                send(reply(r#""protocolVersion":"2025-11-25","capabilities":{"tools":{}}"#))
            }
            ("server/discover", _, true) => {
                send(reply(r#""supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}"#))
            }
            _ => send(format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":-32601,"message":"no"}}}}"#)),
        }
    }
}

fn send(line: String) {
    let _ = io::stdout().write_all((line + "\n").as_bytes());
}
