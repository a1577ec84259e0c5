//! `setup`: puts `run` before the stdio servers of every client, or takes it away again. The editing is in
//! [`crate::clients::setup`].

mod advice;
mod checks;
mod installed;
mod job;
mod refusal;
mod results;

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::ValueEnum;
use serde_json::json;

pub use self::checks::checks;
use self::job::Job;
use self::results::Outcome;
pub use self::results::SetupResult;
use crate::cli::format::{self, Format};
use crate::cli::{prompt, render, text};
use crate::clients::file;
use crate::clients::setup::decision::Request;
use crate::clients::setup::record::Record;
use crate::clients::setup::{launcher, target};
use crate::config::entry::Share;
use crate::config::store;
use crate::fault::{Code, Result};
use crate::receipt::{Answer, Receipt};
use crate::state_dir::StateDir;

#[derive(clap::Args)]
pub struct Setup {
    /// A client, such as claude-code, codex or cursor, or a file with servers [default: every client found]
    #[arg(value_name = "CLIENT|FILE")]
    targets: Vec<PathBuf>,
    /// Let the windows of a project share one process of this server; with =all, every window; with =client,
    /// none
    #[arg(long, value_name = "NAME[=project|all]", value_parser = parse_share, conflicts_with = "undo")]
    share: Vec<(String, Share)>,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Change the files without asking
    #[arg(long, short)]
    yes: bool,
    /// Give each server its own command back
    #[arg(long)]
    undo: bool,
}

fn parse_share(text: &str) -> Result<(String, Share), &'static str> {
    let (name, scope) = text.rsplit_once('=').unwrap_or((text, "project"));
    let share = Share::from_str(scope, true).map_err(|_| "after `=` comes project, all or client")?;
    Ok((name.to_owned(), share))
}

impl Setup {
    /// `receipt` is this command's receipt, with no results yet.
    pub async fn run(self, receipt: Receipt) -> Result<Answer> {
        let state = StateDir::open()?;
        let may_ask = !self.yes && !self.dry_run && prompt::can_ask();
        let results = self.work(&state, may_ask).await?;
        if may_ask && !self.undo && format::is_for_person() {
            offer_text(&state);
        }
        let advice = advice::advice(&results, self.undo);
        Ok(receipt.with_rows(results).advising(&advice))
    }

    async fn work(&self, state: &StateDir, may_ask: bool) -> Result<Vec<SetupResult>> {
        let _lock = file::lock(state, "setup")?;
        let mut record = Record::load(state)?;
        let shares = self.share.iter().cloned().collect();
        let request = Request { is_undo: self.undo, shares, launcher: launcher::path()? };
        let mut jobs = Vec::new();
        for target in target::find(&self.targets, &record.files())? {
            let mut job = Job::new(state, target, &request, &record).await;
            job.uninstalls = self.wants_uninstall(&job, may_ask);
            jobs.push(job);
        }
        let forecast: Vec<_> = jobs.iter().flat_map(|job| job.forecast(&request, &record)).collect();
        self.check_names(&forecast)?;
        if self.dry_run {
            return Ok(forecast);
        }
        if may_ask && forecast.iter().any(SetupResult::is_pending) {
            text::print_setup_plan(&json!(forecast));
            if !prompt::confirm("Change these files?", true) {
                return Err(Code::Denied.fault("nothing was changed", "Answer `y`, or pass `--yes`."));
            }
        }
        // The question may have taken long, so each file is read again.
        Ok(jobs.iter().flat_map(|job| job.carry_out(state, &request, &mut record)).collect())
    }

    /// `uninstall` renames tools, so it needs a yes. A dry run on a terminal shows what a yes would do.
    fn wants_uninstall(&self, job: &Job, may_ask: bool) -> bool {
        if self.undo || job.installed.is_none() || job.refusal.is_some() {
            return false;
        }
        let file = job.target.path.display();
        let question =
            format!("`install` put the gateway in place of the servers in {file}. Uninstall it first?");
        if may_ask { prompt::confirm(&question, true) } else { self.yes || prompt::can_ask() }
    }

    /// Refuses a request that names what is not there, before anything is changed.
    fn check_names(&self, forecast: &[SetupResult]) -> Result<()> {
        if forecast.is_empty() && !self.undo && !self.targets.is_empty() {
            let named: Vec<_> = self.targets.iter().map(|word| word.to_string_lossy()).collect();
            let message = format!("no MCP servers were found for {}", named.join(", "));
            return Err(Code::InvalidArgument.fault(message, "Name the file in which the client has them."));
        }
        let stdio = forecast.iter().filter(|result| result.outcome != Outcome::Remote);
        let mut names: Vec<_> = stdio.filter_map(|result| result.name.as_deref()).collect();
        let Some((unknown, _)) = self.share.iter().find(|(name, _)| !names.contains(&name.as_str())) else {
            return Ok(());
        };
        // The server may well be in a file that cannot be read.
        if let Some(fault) = forecast.iter().find_map(|result| result.error.clone()) {
            return Err(fault);
        }
        names.sort_unstable();
        names.dedup();
        let hint = match names.join(", ").as_str() {
            "" => "Name the file that has it, since no stdio server was found.".into(),
            names => format!("Give `--share` one of the names that were found: {names}."),
        };
        Err(Code::InvalidArgument.fault(format!("no stdio server is named `{unknown}`"), hint))
    }
}

/// What `setup` would do to every client, if it were to leave an installed gateway alone. This takes no lock, so it
/// never keeps `setup` from running.
pub async fn survey(state: &StateDir) -> Result<Vec<SetupResult>> {
    let record = Record::load(state)?;
    let request = Request { is_undo: false, shares: BTreeMap::new(), launcher: launcher::path()? };
    let mut results = Vec::new();
    for target in target::find(&[], &record.files())? {
        results.extend(Job::new(state, target, &request, &record).await.forecast(&request, &record));
    }
    Ok(results)
}

/// Asks once. The clients' files are changed by now, so a failure here does not fail the command.
fn offer_text(state: &StateDir) {
    let question = "Have `status`, `doctor` and the rest answer in words on a terminal?";
    if store::load_settings(state).is_ok_and(|settings| settings.format.is_none())
        && let Some(wants_text) = prompt::decide(question, true)
        && let Err(fault) = store::set_format(state, if wants_text { Format::Text } else { Format::Json })
    {
        render::print_note(&fault.to_string());
    }
}
