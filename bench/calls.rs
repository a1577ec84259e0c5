//! Calls to the echo server, and what it costs to bridge them between the eras.

use std::path::Path;

use super::client::Client;
use super::memory::Memory;
use super::report::Report;
use super::report::Target::AtMost;
use super::site::{self, Site};
use super::workload::Workload;

pub const ROUNDS: usize = 15;

pub fn latency(client: &mut Client, tool: &str, text: &str, count: usize) -> f64 {
    Workload::repeating(client, tool, text).latency(client, count)
}

pub fn rounds(mut pair: impl FnMut() -> (f64, f64), scale: f64) -> Vec<(f64, f64)> {
    (0..ROUNDS).map(|_| pair()).map(|(ours, base)| (ours * scale, base * scale)).collect()
}

pub fn measure(program: &Path, report: &mut Report) {
    let (site, bench) = (Site::new(program), std::env::current_exe().unwrap());
    let bench = bench.to_str().unwrap();
    site.run(&["add", "handshake", "--", bench, "echo", "handshake"]);
    site.run(&["add", "stateless", "--", bench, "echo", "stateless"]);
    site.run(&["start", "stateless"]);
    let started = site.run(&["start", "handshake"]);
    let [mut handshake, mut stateless] =
        [false, true].map(|era| Client::launch(site.command(&["mcp"]), era).0);
    let (old, new) = ("handshake__echo", "stateless__echo");

    for (what, client, bridged, same) in
        [("Handshake", &mut handshake, new, old), ("Stateless", &mut stateless, old, new)]
    {
        let p50 = rounds(|| (latency(client, bridged, "hi", 2000), latency(client, same, "hi", 2000)), 1e6);
        report.ratio(&format!("{what} client: bridged against same-era p50, µs"), &p50, AtMost(1.15));
    }

    let keeper = site::parent(started["results"][0]["pid"].as_u64().unwrap());
    report.amount("Keeper private, MB", Memory::of(keeper).private, AtMost(1.0));
}
