//! `logs` and `events`.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use crate::cli::render::harmless;
use crate::config::store;
use crate::fault::Result;
use crate::log_tail::Tail;
use crate::server_id::ServerId;
use crate::state_dir::{self, StateDir};

const POLL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Follow {
    /// Go on printing what is added
    #[arg(short, long)]
    follow: bool,
    /// How many of the last lines to begin with
    #[arg(short = 'n', long, value_name = "N", default_value_t = 200)]
    lines: usize,
}

/// Several logs as one, each with what its lines begin with.
#[derive(Default)]
pub struct Logs(BTreeMap<String, Tail>);

impl Logs {
    /// The last `count` of the lines that are new in `files`, safe to show.
    pub fn read(&mut self, files: Vec<(String, PathBuf)>, count: usize) -> VecDeque<String> {
        let mut lines = VecDeque::new();
        self.0.retain(|label, _| files.iter().any(|(listed, _)| listed == label));
        for (label, path) in files {
            self.0.entry(label.clone()).or_insert_with(|| Tail::new(path)).read(|line| {
                lines.push_back(format!("{label}{}", harmless(line)));
                lines.drain(..lines.len().saturating_sub(count));
            });
        }
        lines
    }
}

/// The log of each process that a tool has or had, the one that was written last at the end.
pub fn files_of(state: &StateDir, id: &ServerId) -> Vec<(String, PathBuf)> {
    let instances = state.instances(id);
    let folders = state_dir::names_in(&instances).map(|key| (format!("[{key}] "), instances.join(key)));
    let folders = folders.chain([(String::new(), state.tool(id))]);
    let mut files: Vec<_> = folders.map(|(label, folder)| (label, state_dir::log_in(&folder))).collect();
    files.sort_by_cached_key(|(_, path)| path.metadata().and_then(|file| file.modified()).ok());
    files
}

impl Follow {
    pub async fn logs(self, state: &StateDir, id: &ServerId) -> Result<()> {
        if !store::ids(state).contains(id) {
            return Err(store::unknown(state, id));
        }
        self.print(|| files_of(state, id)).await;
        Ok(())
    }

    pub async fn events(self, state: &StateDir, of_calls: bool) {
        self.print(|| vec![(String::new(), if of_calls { state.audit() } else { state.events() })]).await;
    }

    async fn print(self, files: impl Fn() -> Vec<(String, PathBuf)>) {
        let (mut logs, mut count) = (Logs::default(), self.lines);
        while logs.read(files(), count).iter().all(|line| writeln!(io::stdout(), "{line}").is_ok())
            && self.follow
        {
            count = usize::MAX;
            tokio::time::sleep(POLL).await;
        }
    }
}
