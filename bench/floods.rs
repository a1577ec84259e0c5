//! What one tool's flood does to the calls of another, and to memory.

use std::io::{self, BufRead};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::calls::latency;
use super::client::Client;
use super::flood::{Flood, Kind};
use super::memory;
use super::report::Target::{AtMost, Reported};
use super::report::{Report, median};
use super::site::{self, Site};

const ROUNDS: usize = 5;
const CALLS: usize = 1000;
/// Between two calls. Calls that followed each other at once would nearly all fall between two stalls.
const PAUSE: Duration = Duration::from_micros(500);
/// A series of calls that is starved ends after this, with the calls that it has made.
const SERIES_LIMIT: Duration = Duration::from_secs(10);
/// How long a flood lasts before memory is compared.
const FLOOD_TIME: Duration = Duration::from_secs(5);
/// How long the supervisor then has to give memory back.
const RECOVERY_TIME: Duration = Duration::from_secs(5);
const BEGIN_LIMIT: Duration = Duration::from_secs(30);

/// What the client of a flood does while it lasts.
#[derive(Clone, Copy, PartialEq)]
enum Reader {
    Reads,
    Pauses,
    /// Its gateway is stopped, so what it is sent piles up in the supervisor.
    Freezes,
}

pub fn measure(program: &Path, report: &mut Report) {
    for kind in Kind::ALL {
        delays(program, kind, report);
    }
    for (what, kind, reader) in [
        ("noise", Kind::Noise, Reader::Reads),
        ("progress to a client that pauses", Kind::Progress, Reader::Pauses),
        ("progress to a gateway that freezes", Kind::Progress, Reader::Freezes),
        ("pings from a server that never reads", Kind::Pings, Reader::Reads),
    ] {
        memory(program, what, kind, reader, report);
    }
}

fn delays(program: &Path, kind: Kind, report: &mut Report) {
    let (mut p99, mut longest, mut rates) = (vec![], vec![], vec![]);
    for _ in 0..ROUNDS {
        let mut scene = Scene::new(program);
        let [calm_p99, calm_longest] = series(&mut scene.quiet);
        let began = Instant::now();
        let ([flooded_p99, flooded_longest], lines) = scene.flood(kind, Reader::Reads, series);
        p99.push((flooded_p99, calm_p99));
        longest.push((flooded_longest, calm_longest));
        rates.push(lines / began.elapsed().as_secs_f64());
    }
    report.ratio(&format!("Flood of {kind:?}: another tool's p99 against a calm, µs"), &p99, AtMost(10.0));
    report.ratio(&format!("Flood of {kind:?}: its longest call, µs"), &longest, Reported);
    report.amount(&format!("Flood of {kind:?}: lines a second"), median(rates), Reported);
}

/// The p99 and the longest of a series of calls, in microseconds.
fn series(client: &mut Client) -> [f64; 2] {
    let began = Instant::now();
    let time = |_| {
        thread::sleep(PAUSE);
        latency(client, "quiet__echo", "hi", 1) * 1e6
    };
    let mut times = Vec::from_iter((0..CALLS).take_while(|_| began.elapsed() < SERIES_LIMIT).map(time));
    times.sort_by(f64::total_cmp);
    [times[times.len() * 99 / 100], times[times.len() - 1]]
}

fn memory(program: &Path, what: &str, kind: Kind, reader: Reader, report: &mut Report) {
    let mut scene = Scene::new(program);
    series(&mut scene.quiet);
    let pids = [scene.supervisor, scene.flooded.child.id().into()];
    let before = pids.map(memory::resident);
    scene.flood(kind, reader, |_| thread::sleep(FLOOD_TIME));
    thread::sleep(RECOVERY_TIME);
    let [supervisor, gateway] = [0, 1].map(|at| [(memory::resident(pids[at]), before[at])]);
    report.ratio(&format!("Supervisor after and before {what}, MB"), &supervisor, AtMost(1.2));
    report.amount(
        &format!("Supervisor's peak in {what}, MB"),
        memory::peak_resident(scene.supervisor),
        Reported,
    );
    report.ratio(&format!("Gateway after and before {what}, MB"), &gateway, Reported);
}

/// Two tools, each with a client. The flooding server and its client run on the other cores, so that the measured
/// calls wait for the supervisor and not for a core.
struct Scene {
    quiet: Client,
    flooded: Client,
    supervisor: u64,
    site: Site,
}

impl Scene {
    fn new(program: &Path) -> Self {
        let (site, bench) = (Site::new(program), std::env::current_exe().unwrap());
        site.run(&["add", "quiet", "--", bench.to_str().unwrap(), "echo", "handshake"]);
        site.run(&["add", "loud", "--", bench.to_str().unwrap(), "flooder"]);
        site.run(&["start", "quiet"]);
        let started = site.run(&["start", "loud"]);
        let [mut quiet, flooded] = [(); 2].map(|()| Client::launch(site.command(&["mcp"]), false).0);
        site::move_to_other_cores(started["results"][0]["pid"].as_u64());
        site::move_to_other_cores(Some(flooded.child.id().into()));
        latency(&mut quiet, "quiet__echo", "hi", 100);
        Self { quiet, flooded, supervisor: started["managerPid"].as_u64().unwrap(), site }
    }

    /// Does `work` during a flood. Returns once the flood's client has caught up, with the number of its lines.
    fn flood<T>(&mut self, kind: Kind, reader: Reader, work: impl FnOnce(&mut Client) -> T) -> (T, f64) {
        let Self { quiet, flooded, site, .. } = self;
        let flood = Flood { kind, flag: site.home().join("flooding") };
        fs::write(&flood.flag, "").unwrap();
        let call = json!({"name": "loud__flood", "arguments": flood, "_meta": {"progressToken": 1}});
        flooded.send("tools/call", &call.to_string());
        let gateway = Pid::from_child(&flooded.child);
        let mut catch_up = Some(|| {
            site::move_to_other_cores(None);
            flooded.receive().0
        });
        thread::scope(|scope| {
            let ending = Ending { flood: &flood, gateway };
            let reading = catch_up.take_if(|_| reader == Reader::Reads).map(|it| scope.spawn(it));
            let began = Instant::now();
            while !flood.is_under_way() {
                assert!(began.elapsed() < BEGIN_LIMIT, "the flood of {kind:?} has not begun");
                thread::sleep(Duration::from_millis(1));
            }
            if reader == Reader::Freezes {
                kill_process(gateway, Signal::STOP).unwrap();
            }
            let done = work(quiet);
            drop(ending);
            let result = reading.or_else(|| catch_up.map(|it| scope.spawn(it))).unwrap().join().unwrap();
            let lines = result["content"][0]["text"].as_str().and_then(|lines| lines.parse().ok());
            (done, lines.unwrap_or_else(|| panic!("the flood of {kind:?} ended with {result}")))
        })
    }
}

/// Ends a flood, also on a panic.
struct Ending<'a> {
    flood: &'a Flood,
    /// A child that has not been waited for.
    gateway: Pid,
}

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.flood.flag);
        let _ = kill_process(self.gateway, Signal::CONT);
    }
}

/// The server with the tool `flood`. It reads nothing during a flood, and after one of pings never again.
pub fn serve() {
    for line in io::stdin().lock().lines().map_while(Result::ok) {
        let request: Value = serde_json::from_str(&line).unwrap();
        let (Some(id), Some(method)) = (request.get("id"), request["method"].as_str()) else { continue };
        let flood = serde_json::from_value::<Flood>(request["params"]["arguments"].clone()).ok();
        let (key, outcome) = match (method, &flood) {
            ("initialize", _) => {
                ("result", json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}))
            }
            ("tools/list", _) => {
                ("result", json!({"tools": [{"name": "flood", "inputSchema": {"type": "object"}}]}))
            }
            ("tools/call", Some(flood)) => {
                let lines = flood.pour(&request["params"]["_meta"]["progressToken"].to_string());
                ("result", json!({"content": [{"type": "text", "text": lines.to_string()}]}))
            }
            _ => ("error", json!({"code": -32601, "message": "Method not found"})),
        };
        println!("{}", json!({"jsonrpc": "2.0", "id": id, key: outcome}));
        while flood.as_ref().is_some_and(|flood| flood.kind == Kind::Pings) {
            thread::park();
        }
    }
}
