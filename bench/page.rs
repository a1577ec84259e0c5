//! How long the web page waits for its data, with many servers and a full audit log.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Stdio;
use std::time::{Instant, SystemTime};

use serde_json::{Value, json};

use super::memory::Memory;
use super::report::Target::{AtMost, Reported};
use super::report::{Report, median};
use super::site::Site;

const SERVERS: usize = 200;
const CALLS: usize = 100_000;

/// The answer, and the milliseconds that it took.
fn ask(url: &str, request: &Value) -> (Value, f64) {
    let (address, token) = url.trim_start_matches("http://").split_once("/#token=").unwrap();
    let (began, body) = (Instant::now(), request.to_string());
    let head = format!("POST /api HTTP/1.0\r\nhost: {address}\r\nauthorization: Bearer {token}\r\n");
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(format!("{head}content-length: {}\r\n\r\n{body}", body.len()).as_bytes()).unwrap();
    let (response, took) = (std::io::read_to_string(stream).unwrap(), began.elapsed());
    (serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap(), took.as_secs_f64() * 1e3)
}

pub fn measure(program: &Path, report: &mut Report) {
    let site = Site::new(program);
    site.run(&["status"]);
    let entry =
        format!("command = {}\nargs = ['echo', 'handshake']", json!(std::env::current_exe().unwrap()));
    (0..SERVERS).for_each(|n| _ = site.store(&format!("registry/s{n}.toml"), &entry));
    (0..SERVERS).for_each(|n| _ = site.run(&["start", &format!("s{n}")]));
    let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
    let line = |n| {
        let (tool, name) = (format!("s{}", n % SERVERS), format!("tool_{}", n % 23));
        let call = json!({"time": time, "pid": 1, "tool": tool, "method": "tools/call", "name": name, "micros": n % 9973, "outcome": "OK"});
        format!("{call}\n")
    };
    site.store("audit.jsonl", &String::from_iter((0..CALLS).map(line)));

    let mut ui = site.command(&["ui", "--no-open"]).stdout(Stdio::piped()).spawn().unwrap();
    let said = BufReader::new(ui.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let url = serde_json::from_str::<Value>(&said).unwrap()["url"].as_str().unwrap().to_owned();
    let calls = |text| json!({"command": "calls", "tool": "", "client": "", "text": text, "failed": false, "seconds": 3600});
    let (first, took) = ask(&url, &calls(""));
    assert_eq!(first["summary"]["calls"], CALLS);
    report.amount("Page, 200 running servers and 100,000 calls: the first answer, ms", took, AtMost(1000.0));
    for (what, request) in
        [("the servers", json!({"command": "ps"})), ("the calls", calls("")), ("a filter", calls("l_7"))]
    {
        report.amount(
            &format!("… then {what}, ms"),
            median((0..15).map(|_| ask(&url, &request).1)),
            AtMost(200.0),
        );
    }
    report.amount("… private, MB", Memory::of(ui.id().into()).private, Reported);
    ui.kill().and_then(|()| ui.wait()).unwrap();
}
