//! Five windows of a client that has five real servers: after `setup`, against before it.
//!
//! Memory is the sum of proportional set sizes, so a page that processes share is counted once on both sides.

use std::path::Path;
use std::process::Stdio;

use super::client::Client;
use super::memory::Memory;
use super::report::Report;
use super::report::Target::AtMost;
use super::servers::{Server, servers};
use super::site::Site;

const ROUNDS: usize = 3;

/// A window: a connection to each server.
fn open(site: &Site, lines: &[Vec<String>]) -> Vec<Client> {
    let connect = |line: &Vec<String>| {
        let mut command = site.program(&line[0]);
        command.args(&line[1..]).stderr(Stdio::null());
        Client::launch(command, false).0
    };
    lines.iter().map(connect).collect()
}

/// The megabytes of all processes while no server is called, and once each window has called a different one.
fn memory(site: &Site, servers: &[Server], lines: &[Vec<String>]) -> [f64; 2] {
    let total = || site.processes().iter().map(|process| Memory::of(process.pid as u64).proportional).sum();
    let mut windows: Vec<_> = servers.iter().map(|_| open(site, lines)).collect();
    let uncalled = total();
    for (at, (server, window)) in servers.iter().zip(&mut windows).enumerate() {
        server.use_through(&mut window[at], "");
    }
    [uncalled, total()]
}

pub fn measure(program: &Path, report: &mut Report) {
    let (plain, moved_in, servers) = (Site::new(program), Site::new(program), servers());
    let before = servers.each_ref().map(Server::command_line);
    let entries: Vec<_> = servers.iter().map(|server| server.id).zip(before.clone()).collect();
    let after = moved_in.set_up(&entries);
    // The first use makes the records.
    drop(open(&moved_in, &after));

    let round = |_| (memory(&moved_in, &servers, &after), memory(&plain, &servers, &before));
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    for (at, what, limit) in [(0, "none is called", 0.06), (1, "each window has called one", 0.3)] {
        let pairs: Vec<_> = rounds.iter().map(|(ours, direct)| (ours[at], direct[at])).collect();
        report.ratio(&format!("Five windows, five servers, {what}: memory, MB"), &pairs, AtMost(limit));
    }
}
