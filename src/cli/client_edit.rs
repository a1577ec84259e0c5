//! What `install` and `uninstall` share: the flags that name a client's file, and the result in their
//! receipts.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use crate::clients::client::Client;
use crate::clients::config::Config;
use crate::fault::{Fault, Result};
use crate::receipt::{Answer, Receipt, Row};

#[derive(clap::Args)]
pub struct Target {
    /// Whose configuration to edit
    pub client: Client,
    /// Edit this file of the client's, such as a project's, in place of its user-level one
    #[arg(long, value_name = "F")]
    file: Option<PathBuf>,
    /// Say what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[schemars(rename = "InstallOutcome")]
pub enum Outcome {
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

impl<D: Serialize> Row for Edited<D> {
    fn error(&self) -> Option<&Fault> {
        self.error.as_ref()
    }
}

impl Target {
    pub fn config(&self) -> Result<Config> {
        self.file
            .as_ref()
            .map_or_else(|| Config::of(self.client), |file| Config::named(file, Some(self.client)))
    }

    pub fn report(
        &self,
        receipt: Receipt,
        config: &Config,
        outcome: Outcome,
        details: impl Serialize,
    ) -> Answer {
        let client = self.client;
        let file = config.path.display().to_string();
        receipt.with_rows(vec![Edited { client, file, outcome, details, error: None }])
    }
}
