//! `reload`: has the supervisor hand its tools over to this program.

use crate::cli::render::Progress;
use crate::control::client::{self, Found};
use crate::control::protocol::{Reply, Request};
use crate::control::upgrade;
use crate::fault::{Fault, Result};
use crate::os::exe;
use crate::receipt::{Answer, Receipt};
use crate::state_dir::StateDir;

/// `receipt` is this command's receipt, with no results yet.
pub async fn run(receipt: Receipt) -> Result<Answer> {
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
