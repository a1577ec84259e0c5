//! What a process costs in memory, in megabytes.
//!
//! Most of what is resident is mapped code, which all processes of a program share and the kernel can drop at any time.
//! So the targets are for private memory.

use super::report::{Report, Target};
use super::site::proc_field;

#[derive(Clone, Copy)]
pub struct Memory {
    /// Its anonymous pages: heap, stacks and relocated data. One more such process would cost this much.
    pub private: f64,
    /// All its pages, each divided by the number of processes that map it.
    pub proportional: f64,
}

impl Memory {
    pub fn of(pid: u64) -> Self {
        let [private, proportional] = ["Anonymous", "Pss"].map(|name| megabytes(pid, "smaps_rollup", name));
        Self { private, proportional }
    }

    pub fn report(self, report: &mut Report, what: &str, max_private: f64) {
        report.amount(&format!("{what}: private, MB"), self.private, Target::AtMost(max_private));
        report.amount("… and proportional, MB", self.proportional, Target::Reported);
    }
}

/// For a limit on growth, to which mapped code makes no difference.
pub fn resident(pid: u64) -> f64 {
    megabytes(pid, "status", "VmRSS")
}

pub fn peak_resident(pid: u64) -> f64 {
    megabytes(pid, "status", "VmHWM")
}

fn megabytes(pid: u64, file: &str, name: &str) -> f64 {
    proc_field(pid, file, name) * 1024.0 / 1e6
}
