//! `run` with a private process, against one byte copier in front of the same server.

use std::path::Path;

use super::calls::rounds;
use super::contenders::Contender;
use super::race::DISCIPLINES;
use super::report::Report;
use super::report::Target::{AtLeast, AtMost, Reported};
use super::windows;

pub fn measure(program: &Path, report: &mut Report) {
    echo(program, report);
    windows::measure(program, report);
}

fn echo(program: &Path, report: &mut Report) {
    let [p50, rate, large, launch] = &DISCIPLINES;
    let [copier, run, launcher] =
        [Contender::copier, Contender::run, Contender::launcher].map(|new| new(program));
    let mut copied = copier.launch().0;

    let launches =
        [(&run, "Run, from the record", AtMost(3.0)), (&launcher, "… behind the launcher", Reported)];
    for (who, what, target) in launches {
        // The first use makes the record.
        drop(who.launch());
        let mut client = who.launch().0;
        assert!(!who.runs_the_server(), "{} did not list the tools from its record", who.name);
        let pairs = rounds(|| ((launch.run)(who, &mut client), (launch.run)(&copier, &mut copied)), 1.0);
        report.ratio(&format!("{what}: {}", launch.name), &pairs, target);
    }

    let mut client = run.launch().0;
    for (discipline, target) in [(p50, AtMost(1.3)), (rate, AtLeast(0.7)), (large, AtMost(2.0))] {
        let pairs =
            rounds(|| ((discipline.run)(&run, &mut client), (discipline.run)(&copier, &mut copied)), 1.0);
        report.ratio(&format!("Run, against one copier: {}", discipline.name), &pairs, target);
        if discipline.name == rate.name {
            run.memory(&client)[0].report(report, "Run", 1.0);
        }
    }
}
