//! What traces cost a gateway: with a collector that takes them, and with one that never answers.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;

use super::calls::rounds;
use super::client::Client;
use super::memory::Memory;
use super::report::Report;
use super::report::Target::{AtMost, Reported};
use super::site::{self, Site};
use super::workload::Workload;

/// Reads one export, and accepts it.
fn accept(stream: TcpStream) -> Option<()> {
    let mut stream = BufReader::new(stream);
    let head =
        Vec::from_iter(stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let len = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?;
    stream.read_exact(&mut vec![0; len]).ok()?;
    stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").ok()
}

pub fn measure(program: &Path, report: &mut Report) {
    let (site, bench) = (Site::new(program), std::env::current_exe().unwrap());
    site.run(&["add", "e", "--", bench.to_str().unwrap(), "echo", "handshake"]);
    site.run(&["start", "e"]);
    let launch = |collector: &TcpListener| {
        let mut gateway = site.command(&["mcp"]);
        gateway.env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", collector.local_addr().unwrap()));
        gateway.env("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000");
        Client::launch(gateway, false).0
    };
    let [working, silent] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let mut off = launch(&working);
    site.store("settings.toml", "traces = true");
    let [mut on, mut unheard] = [&working, &silent].map(launch);
    std::thread::spawn(move || {
        site::move_to_other_cores(None);
        working.incoming().flatten().for_each(|stream| _ = accept(stream));
    });

    let calls = Workload::varied(&off, "e__");
    let p50 = |client: &mut Client| calls.latency(client, 2000);
    report.ratio("Traces on against off: p50, µs", &rounds(|| (p50(&mut on), p50(&mut off)), 1e6), Reported);
    let silent_p50 = rounds(|| (p50(&mut unheard), p50(&mut on)), 1e6);
    report.ratio("… a silent collector against a working one: p50, µs", &silent_p50, AtMost(1.1));
    let rate = |client: &mut Client| calls.throughput(client, 20_000);
    report.ratio(
        "… on against off: calls a second",
        &rounds(|| (rate(&mut on), rate(&mut off)), 1.0),
        Reported,
    );
    let private = |client: &Client| Memory::of(client.child.id().into()).private;
    report.ratio("… on against off: private after that, MB", &[(private(&on), private(&off))], Reported);
    report.amount("… and with the silent collector, MB", private(&unheard), Reported);
}
