//! The contenders take turns at the same calls, first on one core and then on all.

use std::path::Path;

use super::calls::ROUNDS;
use super::chart;
use super::client::Client;
use super::contenders::Contender;
use super::memory::Memory;
use super::report::Target::{self, AtLeast, AtMost};
use super::report::{Report, figure, median};
use super::site;
use super::workload::Workload;

pub struct Discipline {
    pub name: &'static str,
    /// Ours against the floor, on one core.
    target: Target,
    pub run: fn(&Contender, &mut Client) -> f64,
}

pub const DISCIPLINES: [Discipline; 4] = [
    Discipline {
        name: "Call p50, µs",
        target: AtMost(1.25),
        run: |who, client| 1e6 * Workload::varied(client, who.prefix).latency(client, 2000 / who.handicap),
    },
    Discipline {
        name: "Calls a second, 32 in flight",
        target: AtLeast(0.85),
        run: |who, client| Workload::varied(client, who.prefix).throughput(client, 30_000 / who.handicap),
    },
    Discipline {
        name: "1 MiB echo, ms",
        target: AtMost(1.6),
        run: |who, client| 1e3 * Workload::of_one_mib(client, who.prefix).latency(client, 9),
    },
    Discipline {
        name: "Launch to tool list, ms",
        target: AtMost(3.0),
        run: |who, _| 1e3 * median((0..5_usize.div_ceil(who.handicap)).map(|_| who.launch().1)),
    },
];

/// What one contender did. The floor is the first of a race, and ours the second.
struct Score {
    name: &'static str,
    /// For each discipline, each round.
    rounds: Vec<Vec<f64>>,
    /// After the small calls.
    memory: Vec<Memory>,
}

impl Score {
    fn against(&self, floor: &Self, discipline: usize) -> Vec<(f64, f64)> {
        self.rounds[discipline].iter().copied().zip(floor.rounds[discipline].iter().copied()).collect()
    }

    /// Its median, and the median of its ratios to the floor.
    fn standing(&self, floor: &Self, discipline: usize) -> (f64, f64) {
        let pairs = self.against(floor, discipline);
        (median(pairs.iter().map(|pair| pair.0)), median(pairs.iter().map(|(own, floor)| own / floor)))
    }
}

fn race(program: &Path, rounds: usize) -> Vec<Score> {
    let contenders =
        [Contender::floor, Contender::ours, Contender::rmcp_mux, Contender::fastmcp].map(|new| new(program));
    let mut clients = contenders.each_ref().map(|who| who.launch().0);
    let mut scores =
        contenders.each_ref().map(|who| Score { name: who.name, rounds: Vec::new(), memory: Vec::new() });
    for (at, discipline) in DISCIPLINES.iter().enumerate() {
        scores.iter_mut().for_each(|score| score.rounds.push(Vec::new()));
        for _ in 0..rounds {
            for ((who, client), score) in contenders.iter().zip(&mut clients).zip(&mut scores) {
                score.rounds[at].push((discipline.run)(who, client));
                if at == 1 {
                    score.memory = who.memory(client);
                }
            }
        }
    }
    scores.into()
}

pub fn measure(program: &Path, report: &mut Report) {
    let (pinned, unpinned) = (race(program, ROUNDS), site::on_all_cores(|| race(program, 7)));
    let (floor, ours) = (&pinned[0], &pinned[1]);
    for (at, discipline) in DISCIPLINES.iter().enumerate() {
        report.ratio(discipline.name, &ours.against(floor, at), discipline.target);
    }
    ours.memory[0].report(report, "Gateway", 1.0);
    ours.memory[1].report(report, "Supervisor", 4.0);

    let names = DISCIPLINES.map(|discipline| discipline.name).join(" | ");
    let rows = [("One core", &pinned), ("Unpinned", &unpinned)].map(|(cores, scores)| {
        scores.iter().map(|score| format!("| {cores} | {} |\n", row(score, &scores[0]))).collect::<String>()
    });
    report.append(format!("| | | {names} | Private, MB |\n|{}\n{}", "---|".repeat(7), rows.concat()));

    let panel = |at: usize| {
        (DISCIPLINES[at].name, pinned.iter().map(|score| (score.name, score.standing(floor, at).0)).collect())
    };
    let path = program.with_file_name("performance.svg");
    std::fs::write(&path, chart::draw(&[0, 1, 2].map(panel), ours.name)).unwrap();
    report.append(format!("The chart is {}.", path.display()));
}

fn row(score: &Score, floor: &Score) -> String {
    let cell = |at| match score.standing(floor, at) {
        (own, _) if score.name == floor.name => figure(own),
        (own, ratio) => format!("{} ({} ×)", figure(own), figure(ratio)),
    };
    let cells: Vec<_> = (0..DISCIPLINES.len()).map(cell).collect();
    format!(
        "{} | {} | {}",
        score.name,
        cells.join(" | "),
        figure(score.memory.iter().map(|it| it.private).sum())
    )
}
