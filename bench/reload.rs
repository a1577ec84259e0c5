//! How long `reload` holds up the calls of ten clients to twenty tools, beside the time of a `status` command.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::calls::{ROUNDS, latency};
use super::client::Client;
use super::report::Target::{AtMost, Reported};
use super::report::{Report, median};
use super::site::Site;

const TOOLS: usize = 20;
const CLIENTS: usize = 10;
/// Between two calls of one client. Without it the clients would wait for the core, and not for the supervisor.
const PAUSE: Duration = Duration::from_millis(2);
/// How long after a receipt a slow call still counts against that reload.
const AFTERMATH: Duration = Duration::from_millis(300);

pub fn measure(program: &Path, report: &mut Report) {
    let (site, bench) = (Site::new(program), std::env::current_exe().unwrap());
    let ids = Vec::from_iter((0..TOOLS).map(|number| format!("e{number}")));
    for id in &ids {
        site.run(&["add", id, "--", bench.to_str().unwrap(), "echo", "handshake"]);
        site.run(&["start", id]);
    }
    let tools = Vec::from_iter(ids.iter().map(|id| format!("{id}__echo")));
    let mut clients =
        Vec::from_iter((0..CLIENTS).map(|at| Client::launch(site.command(&["mcp"]), at % 2 == 1).0));
    for client in &mut clients {
        tools.iter().for_each(|tool| _ = latency(client, tool, "hi", 1));
    }

    let processes = pids(&site.run(&["status"]));
    let (mut statuses, mut commands, mut longest, mut usual) = (vec![], vec![], vec![], vec![]);
    for _ in 0..ROUNDS {
        statuses.push(median((0..5).map(|_| millis(|| drop(site.run(&["status"]))))));
        usual.push(longest_call(&mut clients, &tools, || {}));
        longest.push(longest_call(&mut clients, &tools, || commands.push(millis(|| reload(&site)))));
    }
    assert_eq!(pids(&site.run(&["status"])), processes, "a process was replaced");

    let (status, worst) = (median(statuses), longest.iter().copied().fold(0.0, f64::max));
    report.ratio("Longest call during any reload against `status`, ms", &[(worst, status)], AtMost(20.0));
    report.ratio("The same in the median reload, ms", &[(median(longest), status)], Reported);
    report.ratio("The same with no reload, ms", &[(median(usual), status)], Reported);
    report.ratio("The `reload` command against `status`, ms", &[(median(commands), status)], Reported);
}

fn reload(site: &Site) {
    let receipt = site.run(&["reload"]);
    let reloaded = receipt["results"].as_array().unwrap().iter().filter(|it| it["outcome"] == "RELOADED");
    assert_eq!(reloaded.count(), TOOLS, "{receipt}");
}

fn pids(status: &Value) -> Vec<Option<u64>> {
    let servers = status["results"].as_array().unwrap().iter().map(|result| &result["pid"]);
    servers.chain([&status["managerPid"]]).map(Value::as_u64).collect()
}

fn millis(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1e3
}

/// In milliseconds, while each client calls one tool after another and `event` happens.
fn longest_call(clients: &mut [Client], tools: &[String], event: impl FnOnce()) -> f64 {
    struct SetOnDrop<'a>(&'a AtomicBool);
    impl Drop for SetOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let (nanos, is_over) = (&AtomicU64::new(0), &AtomicBool::new(false));
    thread::scope(|scope| {
        let _also_on_a_panic = SetOnDrop(is_over);
        for (at, client) in clients.iter_mut().enumerate() {
            scope.spawn(move || {
                for tool in tools.iter().cycle().skip(at * 2).take_while(|_| !is_over.load(Relaxed)) {
                    nanos.fetch_max((latency(client, tool, "hi", 1) * 1e9) as u64, Relaxed);
                    thread::sleep(PAUSE);
                }
            });
        }
        thread::sleep(PAUSE * 10);
        event();
        thread::sleep(AFTERMATH);
    });
    nanos.load(Relaxed) as f64 / 1e6
}
