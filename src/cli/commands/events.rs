//! `events`: prints the supervisor's event log, or the audit log of calls.

use crate::cli::log_view::{Follow, LabelledFile};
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
    pub async fn run(self, state: &StateDir) {
        let path = if self.calls { state.audit() } else { state.events() };
        self.follow.print(|| vec![LabelledFile { label: String::new(), path: path.clone() }]).await;
    }
}
