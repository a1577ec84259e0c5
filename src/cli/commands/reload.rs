//! `reload`: has the supervisor hand its tools over to this program.

use serde_json::Value;

use crate::cli::format::{Format, FormatFlag};
use crate::cli::render::{self, Progress};
use crate::control::client::{self, Found};
use crate::control::protocol::{Reply, Request};
use crate::control::upgrade;
use crate::fault::{Fault, Result};
use crate::os::exe;
use crate::receipt::{Answer, Finish, Receipt};
use crate::state_dir::StateDir;
use crate::visible;

#[derive(clap::Args)]
pub struct Reload {
    #[command(flatten)]
    format: FormatFlag,
}

impl Reload {
    /// `receipt` is this command's receipt, with no results yet.
    pub async fn run(self, receipt: Receipt) -> Result<Finish> {
        let answer = reload(receipt.clone()).await.unwrap_or_else(|fault| receipt.with_error(fault));
        if self.format.chosen() == Format::Json {
            return Ok(Finish::Report(answer));
        }
        match answer.exit_code {
            0 => render::print_document(&in_words(&answer))?,
            _ => drop(render::print_errors(&answer)),
        }
        Ok(Finish::Exit(answer.exit_code))
    }
}

async fn reload(receipt: Receipt) -> Result<Answer> {
    let Found::Supervisor(mut supervisor) = client::find(&StateDir::open()?).await? else {
        return Ok(receipt.with_results(Vec::new()));
    };
    upgrade::check_reload(&supervisor.greeting)?;
    // Not the supervisor's own path: a package manager may put each release in a folder of its own.
    let program = exe::installed_path().map_err(|error| Fault::io("find", "this program".as_ref(), error))?;
    let progress = Progress::new();
    match supervisor.ask(Request::Reload { program: program.into() }, |on| progress.show(&on)).await? {
        Reply::Done(answer) => Ok(answer),
        _ => Err(upgrade::incompatible(&supervisor.greeting.version, "another")),
    }
}

fn in_words(answer: &Answer) -> String {
    let receipt: Value = serde_json::from_str(&answer.line).unwrap_or_default();
    let Some(pid) = receipt["managerPid"].as_u64() else {
        return "No supervisor runs, so there is nothing to reload.\n".into();
    };
    let results = || receipt["results"].as_array().into_iter().flatten();
    let tools = Vec::from_iter(results().filter_map(|result| result["toolId"].as_str())).join(", ");
    let mut lines = vec![format!("The supervisor (pid {pid}) has been reloaded.")];
    lines.extend((!tools.is_empty()).then(|| format!("Still running: {tools}.")));
    let notes = results().filter_map(|result| result["notes"].as_array()).flatten();
    lines.extend(notes.filter_map(Value::as_str).map(visible::escape));
    lines.join("\n") + "\n"
}
