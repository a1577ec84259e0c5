//! `install` and `uninstall`: their flags and their receipts. The editing is in [`crate::clients`].

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use crate::clients::client::Client;
use crate::clients::config::Config;
use crate::clients::install::View;
use crate::clients::record::Record;
use crate::config::profile::ProfileName;
use crate::fault::{Fault, Result};
use crate::receipt::{Answer, Receipt, Row};
use crate::state_dir::StateDir;

#[derive(clap::Args)]
struct Target {
    /// Whose configuration to edit
    client: Client,
    /// Edit this file of the client's, such as a project's, in place of its user-level one
    #[arg(long, value_name = "F")]
    file: Option<PathBuf>,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub struct Install {
    #[command(flatten)]
    target: Target,
    /// The profile that the client gets [default: the one that it has, or else a new one of its name]
    #[arg(long, value_name = "P", value_parser = profile_name)]
    profile: Option<ProfileName>,
}

fn profile_name(text: &str) -> Result<ProfileName, String> {
    text.parse().map_err(|fault: Fault| fault.hint)
}

#[derive(clap::Args)]
pub struct Uninstall {
    #[command(flatten)]
    target: Target,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[schemars(rename = "InstallOutcome")]
enum Outcome {
    Installed,
    WouldInstall,
    Uninstalled,
    WouldUninstall,
    Unchanged,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{D}Result")]
pub struct Edited<D> {
    client: Client,
    file: String,
    outcome: Outcome,
    #[serde(flatten)]
    details: D,
    /// Always null: what fails is the whole command.
    error: Option<Fault>,
}

#[derive(Serialize, JsonSchema)]
pub struct Uninstallation {
    /// The file is the original, byte for byte.
    exact: bool,
    /// The servers that have come back.
    restored: Vec<String>,
    /// Those that have not, since the file has one of that name again.
    superseded: Vec<String>,
}

impl<D: Serialize> Row for Edited<D> {
    fn error(&self) -> Option<&Fault> {
        self.error.as_ref()
    }
}

impl Target {
    fn config(&self) -> Result<Config> {
        self.file
            .as_ref()
            .map_or_else(|| Config::of(self.client), |file| Config::named(file, Some(self.client)))
    }

    fn report(&self, receipt: Receipt, config: &Config, outcome: Outcome, details: impl Serialize) -> Answer {
        let (client, file) = (self.client, config.path.display().to_string());
        receipt.with_rows(vec![Edited { client, file, outcome, details, error: None }])
    }
}

impl Install {
    /// `receipt` is this command's, with nothing observed yet.
    pub fn run(self, receipt: Receipt) -> Result<Answer> {
        let (state, target) = (StateDir::open()?, self.target);
        let config = target.config()?;
        let record = Record::open(&state, target.client, &config)?;
        let view = View::new(&state, target.client, &config, self.profile)?;
        let installation = view.plan()?;
        if !target.dry_run {
            view.carry_out(&installation, &record)?;
        }
        let outcome = match (installation.changes_file(), target.dry_run) {
            (false, _) => Outcome::Unchanged,
            (true, true) => Outcome::WouldInstall,
            (true, false) => Outcome::Installed,
        };
        Ok(target.report(receipt, &config, outcome, installation))
    }
}

impl Uninstall {
    /// `receipt` is this command's, with nothing observed yet.
    pub fn run(self, receipt: Receipt) -> Result<Answer> {
        let (state, target) = (StateDir::open()?, self.target);
        let config = target.config()?;
        let record = Record::open(&state, target.client, &config)?;
        let undoing = record.undoing()?;
        let outcome = match (record.is_changed_by(&undoing), target.dry_run) {
            (false, _) => Outcome::Unchanged,
            (true, true) => Outcome::WouldUninstall,
            (true, false) => Outcome::Uninstalled,
        };
        if !target.dry_run {
            record.uninstall(&undoing)?;
        }
        let details = Uninstallation {
            exact: undoing.is_exact,
            restored: undoing.restored,
            superseded: undoing.superseded,
        };
        Ok(target.report(receipt, &config, outcome, details))
    }
}
