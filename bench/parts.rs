//! Measures the gateway beside the floor: two processes that only copy bytes, in front of the same server.
//!
//! The contenders take turns over several rounds on one core, and each figure is the median over the rounds.
//! `bench PROGRAM [PART…]` runs it; `bench echo`, `bench flooder` and `bench copy CMD…` are its own children.

mod calls;
mod chart;
mod claude;
mod client;
mod contenders;
mod daily;
mod dropin;
#[path = "../tests/flood.rs"]
mod flood;
mod floods;
mod floor;
mod http;
mod memory;
mod page;
mod race;
mod reload;
mod report;
mod sandbox;
mod scale;
mod servers;
mod site;
mod terminal;
mod traces;
mod tunnel;
mod windows;
mod workload;

use std::path::Path;
use std::process::ExitCode;

type Measure = fn(&Path, &mut report::Report);

const PARTS: [(&str, Measure); 14] = [
    ("calls", race::measure),
    ("bridge", calls::measure),
    ("terminal", terminal::measure),
    ("claude", claude::measure),
    ("http", http::measure),
    ("tunnel", tunnel::measure),
    ("daily", daily::measure),
    ("dropin", dropin::measure),
    ("sandbox", sandbox::measure),
    ("scale", scale::measure),
    ("reload", reload::measure),
    ("flood", floods::measure),
    ("traces", traces::measure),
    ("page", page::measure),
];

pub fn main() -> ExitCode {
    let args: Vec<_> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["echo", era, tools @ ..] => floor::echo(*era == "stateless", tools.first().copied()),
        ["flooder"] => floods::serve(),
        ["copy", command @ ..] => floor::copy(command),
        [program, names @ ..] => {
            site::pin_to_one_core();
            let mut report = report::Report::default();
            for (_, measure) in PARTS.iter().filter(|(name, _)| names.is_empty() || names.contains(name)) {
                measure(program.as_ref(), &mut report);
            }
            return report.print();
        }
        _ => eprintln!("usage: bench PATH-OF-chatloop-tools [PART...]"),
    }
    ExitCode::SUCCESS
}
