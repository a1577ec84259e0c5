//! `--format`: whether a command that has both reports in text or with a receipt.

use std::io::{self, IsTerminal};

use clap::ValueEnum;

use super::render;
use crate::fault::Result;
use crate::receipt::{Answer, Finish, Receipt};
use crate::visible;

const VARIABLE: &str = "CHAT_LOOP_FORMAT";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct FormatFlag {
    /// How to report [default: CHAT_LOOP_FORMAT, or else text on a terminal and json elsewhere]
    #[arg(long, global = true)]
    format: Option<Format>,
}

impl FormatFlag {
    pub fn chosen(&self) -> Format {
        let by_variable = || Format::from_str(&std::env::var(VARIABLE).ok()?, true).ok();
        let by_default = if io::stdout().is_terminal() { Format::Text } else { Format::Json };
        self.format.or_else(by_variable).unwrap_or(by_default)
    }

    /// Ends a command that has made both reports: a receipt, and a text. `receipt` takes the place of both for a fault.
    pub fn finish(&self, receipt: Receipt, report: Result<(Answer, String)>) -> Result<Finish> {
        let (answer, text) = report.unwrap_or_else(|fault| (receipt.with_error(fault), String::new()));
        if self.chosen() == Format::Json {
            return Ok(Finish::Report(answer));
        }
        render::print_document(&visible::escape(&text))?;
        render::print_errors(&answer);
        Ok(Finish::Exit(answer.exit_code))
    }
}
