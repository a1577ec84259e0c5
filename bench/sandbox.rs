//! The same servers with and without a sandbox, under one supervisor.

use std::path::Path;
use std::time::Instant;

use super::calls::{latency, rounds};
use super::client::Client;
use super::report::Report;
use super::report::Target::AtMost;
use super::servers::servers;
use super::site::Site;

/// The id that a server is registered under, what the report calls it, and its flags. A host needs the proxy.
const SANDBOXES: [(&str, &str, &[&str]); 2] =
    [("closed", "no network", &["--sandbox"]), ("host", "one host", &["--allow-net", "example.org"])];
const PLAIN: &str = "plain";

pub fn measure(program: &Path, report: &mut Report) {
    for server in servers().iter().filter(|server| ["memory", "time"].contains(&server.id)) {
        let site = site_with(program, &server.command_line());
        let start = |id| {
            let began = Instant::now();
            site.run(&["start", id]);
            let seconds = began.elapsed().as_secs_f64();
            site.run(&["stop", id]);
            seconds
        };
        for (id, what, _) in SANDBOXES {
            let pairs = rounds(|| (start(id), start(PLAIN)), 1e3);
            report.ratio(&format!("Sandbox, {what}: start of `{}`, ms", server.id), &pairs, AtMost(1.1));
        }
    }

    // The echo server does the least work of any, so it shows the most of a sandbox.
    let echo = [std::env::current_exe().unwrap().to_str().unwrap(), "echo", "handshake"].map(String::from);
    let site = site_with(program, &echo);
    site.run(&["start"]);
    let mut client = Client::launch(site.command(&["mcp"]), false).0;
    let mut call = |id| latency(&mut client, &format!("{id}__echo"), "hi", 2000);
    for (id, what, _) in SANDBOXES {
        report.ratio(
            &format!("Sandbox, {what}: call p50, µs"),
            &rounds(|| (call(id), call(PLAIN)), 1e6),
            AtMost(1.05),
        );
    }
}

fn site_with(program: &Path, command: &[String]) -> Site {
    let site = Site::new(program);
    let command = Vec::from_iter(command.iter().map(String::as_str));
    for (id, flags) in SANDBOXES.map(|(id, _, flags)| (id, flags)).into_iter().chain([(PLAIN, &[][..])]) {
        site.run(&[&["add", id], flags, &["--"], &command].concat());
    }
    site
}
