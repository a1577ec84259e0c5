//! A server that costs almost nothing, and the least that a process in a call's path can cost.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::process::{Command, Stdio};

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::workload::TOOLS;

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    id: &'a RawValue,
    method: &'a str,
    #[serde(borrow, default)]
    params: Params<'a>,
}

#[derive(Default, Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    arguments: Option<Arguments<'a>>,
}

#[derive(Deserialize)]
struct Arguments<'a> {
    #[serde(borrow)]
    text: &'a RawValue,
}

/// With a file, it lists the tools in that in place of its own.
pub fn echo(stateless: bool, tools: Option<&str>) {
    let own = json!(TOOLS.map(|name| json!({"name": name, "inputSchema": {"type": "object"}})));
    let tools = tools.map_or(own.to_string(), |file| std::fs::read_to_string(file).unwrap());
    let mut input = BufReader::with_capacity(1 << 16, io::stdin().lock());
    let mut output = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let kind = if stateless { r#""resultType":"complete","# } else { "" };
    let mut line = String::new();
    while input.read_line(&mut line).is_ok_and(|len| len > 0) {
        if let Ok(Request { id, method, params }) = serde_json::from_str(&line) {
            let outcome = match (method, params.arguments, stateless) {
                ("tools/call", Some(Arguments { text }), _) => {
                    format!(r#""result":{{{kind}"content":[{{"type":"text","text":{text}}}]}}"#)
                }
                ("tools/list", ..) => {
                    format!(r#""result":{{"tools":{tools}}}"#)
                }
                ("initialize", _, false) => {
                    r#""result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"echo","version":"1"}}"#.into()
                }
                ("server/discover", _, true) => {
                    r#""result":{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}"#.into()
                }
                _ => r#""error":{"code":-32601,"message":"Method not found"}"#.into(),
            };
            let _ = writeln!(output, r#"{{"jsonrpc":"2.0","id":{id},{outcome}}}"#);
        }
        if input.buffer().is_empty() && output.flush().is_err() {
            return;
        }
        line.clear();
    }
}

pub fn copy(command: &[&str]) {
    fn pump(mut from: impl Read, mut to: impl Write) {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(len @ 1..) = from.read(&mut buffer)
            && to.write_all(&buffer[..len]).and_then(|()| to.flush()).is_ok()
        {}
    }
    let mut child = Command::new(command[0])
        .args(&command[1..])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (to_child, from_child) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    std::thread::spawn(|| pump(io::stdin().lock(), to_child));
    pump(from_child, io::stdout().lock());
    child.wait().unwrap();
}
