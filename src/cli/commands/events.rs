//! `events`: prints the supervisor's event log, or the audit log of calls.

use crate::cli::log_view::{Follow, LabelledFile, LogLine};
use crate::cli::text;
use crate::state_dir::StateDir;

#[derive(clap::Args)]
pub struct Events {
    /// Print the audit record of each call instead
    #[arg(long)]
    calls: bool,
    #[command(flatten)]
    follow: Follow,
}

impl Events {
    pub async fn run(self, state: &StateDir, as_text: bool) {
        let path = if self.calls { state.audit() } else { state.events() };
        let show = |line: LogLine| if as_text { text::event(&line.text) } else { line.text };
        self.follow.print(|| vec![LabelledFile { label: String::new(), path: path.clone() }], show).await;
    }
}
