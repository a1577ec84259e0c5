//! Reads log files for a person: the last lines first, then the lines that are added. `logs`, `events` and
//! `top` share this module.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::control::window;
use crate::log_tail::Tail;
use crate::server_id::ServerId;
use crate::state_dir::{self, StateDir};
use crate::{log_time, visible};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub struct LabelledFile {
    /// The text that is put before each line of the file.
    pub label: String,
    pub path: PathBuf,
}

/// The log of each process that a server has or had. The file that was written last comes last.
pub fn files_of(state: &StateDir, id: &ServerId) -> Vec<LabelledFile> {
    if window::is_meant(state, id) {
        return vec![LabelledFile { label: String::new(), path: state_dir::log_in(&state.run_dir(id)) }];
    }
    let instances = state.instances(id);
    let folders = state_dir::names_in(&instances).map(|key| (format!("[{key}] "), instances.join(key)));
    let folders = folders.chain([(String::new(), state.server_dir(id))]);
    let mut files: Vec<_> =
        folders.map(|(label, folder)| LabelledFile { label, path: state_dir::log_in(&folder) }).collect();
    files.sort_by_cached_key(|file| file.path.metadata().and_then(|metadata| metadata.modified()).ok());
    files
}

pub struct LogLine {
    /// To the second. `None` if the log does not say.
    pub time: Option<SystemTime>,
    /// With its label, and its invisible characters escaped.
    pub text: String,
}

/// Reads several logs as one. It remembers by label how far it has read each, and the last time there.
#[derive(Default)]
pub struct LogReader(BTreeMap<String, (Tail, Option<SystemTime>)>);

impl LogReader {
    /// The last `count` of the lines that are new in `files`.
    pub fn read(&mut self, files: Vec<LabelledFile>, count: usize) -> Vec<LogLine> {
        let mut lines = VecDeque::new();
        self.0.retain(|label, _| files.iter().any(|file| file.label == *label));
        for LabelledFile { label, path } in files {
            let (tail, time) = self.0.entry(label.clone()).or_insert_with(|| (Tail::new(path), None));
            tail.read(|line| match log_time::parse(line) {
                Some(marked) => *time = Some(marked),
                None => {
                    lines.push_back((*time, [&label, line].concat()));
                    lines.drain(..lines.len().saturating_sub(count));
                }
            });
        }
        lines.into_iter().map(|(time, text)| LogLine { time, text: visible::escape(&text) }).collect()
    }
}

#[derive(clap::Args)]
pub struct Follow {
    /// Go on printing what is added
    #[arg(short, long)]
    follow: bool,
    /// How many of the last lines to begin with
    #[arg(short = 'n', long, value_name = "N", default_value_t = 200)]
    lines: usize,
}

impl Follow {
    /// Prints the logs as the flags ask, each line as `show` makes it. `files` is called for each poll, since a server
    /// may gain an instance.
    pub async fn print(self, files: impl Fn() -> Vec<LabelledFile>, show: impl Fn(LogLine) -> String) {
        let mut reader = LogReader::default();
        let mut count = self.lines;
        loop {
            for line in reader.read(files(), count) {
                if writeln!(io::stdout(), "{}", show(line)).is_err() {
                    return;
                }
            }
            if !self.follow {
                return;
            }
            count = usize::MAX;
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}
