//! The front end that replaces the npm package nx-ce 0.1, with that package's commands, frames and state
//! files.

mod frames;
pub mod instance;
pub mod query;
pub mod serve;

use std::path::PathBuf;

use super::driver::launch::{self, Options};
use super::schema::Schema;
use super::setup::{self, Flags, Setup};
use crate::fault::Result;

/// What `query` and `serve` both take.
#[derive(clap::Args)]
struct Choices {
    /// Where Claude works [default: here]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// In place of Claude Code's own
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    system_prompt: Option<String>,
    /// The only skills that Claude may use
    #[arg(long, value_name = "a,b|all", value_delimiter = ',')]
    skill: Option<Vec<String>>,
    /// A JSON Schema that the answer must fit. It is then given as `parsedOutput`
    #[arg(long, value_name = "JSON")]
    schema: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

impl Choices {
    fn resolve(self) -> Result<(Setup, Options)> {
        let setup = Setup::new(self.flags)?;
        let here = std::env::current_dir().unwrap_or_default();
        let options = Options {
            system_prompt: self.system_prompt,
            skills: self.skill.and_then(launch::skills),
            schema: self.schema.as_deref().map(Schema::parse).transpose()?,
            ..Options::new(&setup, setup::working_directory(&here, self.cwd.as_deref())?)
        };
        Ok((setup, options))
    }
}
