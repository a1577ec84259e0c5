//! Five clients using five real servers: through the gateway, against each client starting its own.
//!
//! Memory is the sum of proportional set sizes, so a page that processes share is counted once on both sides.

use std::path::Path;
use std::time::Instant;

use serde_json::{Value, json};

use super::client::Client;
use super::memory::Memory;
use super::report::Report;
use super::report::Target::AtMost;
use super::servers::{Server, servers};
use super::site::{self, Site};

const CLIENTS: usize = 5;
const ROUNDS: usize = 3;

/// The megabytes of all processes, and the seconds that the last client took to have its tools.
fn shared(site: &Site, servers: &[Server]) -> (f64, f64) {
    let join = |_| {
        let (mut client, seconds) = Client::launch(site.command(&["mcp", "--profile", "cursor"]), false);
        servers.iter().for_each(|server| server.use_through(&mut client, &format!("{}__", server.id)));
        (client, seconds)
    };
    let clients: Vec<_> = (0..CLIENTS).map(join).collect();
    let status = site.run(&["status"]);
    let tools: Vec<_> =
        status["results"].as_array().unwrap().iter().filter_map(|tool| tool["pid"].as_u64()).collect();
    assert_eq!(tools.len(), servers.len());
    let keepers = tools.iter().map(|&tool| site::parent(tool));
    let gateways = clients.iter().map(|(client, _)| client.child.id().into());
    let all = keepers.chain(gateways).chain(status["managerPid"].as_u64()).chain(tools.clone());
    let figures = (all.map(|pid| Memory::of(pid).proportional).sum(), clients[CLIENTS - 1].1);
    drop(clients);
    site.run(&["shutdown"]);
    figures
}

/// The same, where each client starts all of its servers at once.
fn separate(servers: &[Server]) -> (f64, f64) {
    let join = |_| {
        let began = Instant::now();
        let mut own: Vec<_> = std::thread::scope(|scope| {
            let launches: Vec<_> = servers.iter().map(|server| scope.spawn(|| server.launch())).collect();
            launches.into_iter().map(|launch| launch.join().unwrap()).collect()
        });
        let seconds = began.elapsed().as_secs_f64();
        servers.iter().zip(&mut own).for_each(|(server, client)| server.use_through(client, ""));
        (own, seconds)
    };
    let clients: Vec<_> = (0..CLIENTS).map(join).collect();
    let all = clients.iter().flat_map(|(own, _)| own).map(|client| client.child.id().into());
    (all.map(|pid| Memory::of(pid).proportional).sum(), clients[CLIENTS - 1].1)
}

pub fn measure(program: &Path, report: &mut Report) {
    let (site, servers) = (Site::new(program), servers());
    let configured =
        |server: &Server| (server.id.into(), json!({"command": server.path(), "args": server.args}));
    let config = json!({"mcpServers": Value::Object(servers.iter().map(configured).collect())});
    site.run(&["status"]);
    let file = site.store("mcp.json", &config.to_string());
    site.run(&["import", file.to_str().unwrap()]);
    site.run(&["install", "cursor"]);

    let rounds: Vec<_> = (0..ROUNDS).map(|_| (shared(&site, &servers), separate(&servers))).collect();
    let memory: Vec<_> = rounds.iter().map(|(ours, base)| (ours.0, base.0)).collect();
    report.ratio("Five clients, five servers: memory, MB", &memory, AtMost(0.3));
    let time: Vec<_> = rounds.iter().map(|(ours, base)| (ours.1 * 1e3, base.1 * 1e3)).collect();
    report.ratio("Five clients, five servers: a new client's tool list, ms", &time, AtMost(0.01));
}
