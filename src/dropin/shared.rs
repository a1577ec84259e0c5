//! One life of a shared process, as a window sees it: a connection to the supervisor, which owns the process.

use std::io;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::timeout;

use super::event::{self, Event};
use super::framer::Framer;
use super::launch::{Facts, Launch};
use super::link::Link;
use super::log::Copier;
use super::setup::Setup;
use crate::control::frame::Ending;
use crate::control::protocol::{Reply, Request, Sharing};
use crate::control::window::DIRECTORY;
use crate::control::{client, upgrade};
use crate::fault::{Code, Result};
use crate::hasher;
use crate::io::Writer;
use crate::os;
use crate::process::{Stop, out_of_resources};

/// Clients give a server 10 s or more to start, and a private process needs the rest of that.
const JOIN_TIMEOUT: Duration = Duration::from_secs(5);

/// Returns when the window has left the process. An error means that it has not joined one.
pub async fn live(
    setup: &Setup,
    launch: &Launch,
    facts: &Facts,
    events: &event::Sender,
    stop: &mut oneshot::Receiver<Stop>,
) -> Result<()> {
    let too_slow = |_| Code::Timeout.fault("the supervisor has not answered", "See `chatloop-tools doctor`.");
    let (copier, stderr) = stderr_pipe().map_err(out_of_resources)?;
    tokio::select! {
        joined = timeout(JOIN_TIMEOUT, join(setup, launch, facts, stderr)) => {
            let _ = events.send(Event::Started(joined.map_err(too_slow)??.into()));
            let _ = stop.await;
        }
        _ = &mut *stop => {}
    }
    // If the process has ended, its link knows better.
    let _ = events.send(Event::Exited(Ending {
        how: "was disconnected".into(),
        code: 0,
        last_output: String::new(),
    }));
    copier.finish().await;
    Ok(())
}

/// The supervisor writes the log, so this pipe leads only to the client.
fn stderr_pipe() -> io::Result<(Copier, Writer)> {
    let (reader, writer) = io::pipe()?;
    Ok((Copier::spawn(reader.into(), None)?, Writer::new(writer.into())?))
}

async fn join(setup: &Setup, launch: &Launch, facts: &Facts, stderr: Writer) -> Result<Link> {
    let is_anywhere = !facts.contains_key(DIRECTORY);
    let sharing = Sharing {
        id: setup.id.clone(),
        key: hasher::short(setup.hasher.hash_facts("share", facts)),
        spec: launch.shared_spec(facts),
        secrets: launch.secrets(),
        confinement: os::confinement(),
    };
    let mut supervisor = client::connect_or_start(&setup.state).await?;
    match supervisor.ask(Request::Share(sharing.into()), drop).await? {
        Reply::Shared { pid, is_first } => {
            Ok(Link::shared(pid, is_first, supervisor.connection, Framer::new(is_anywhere), stderr))
        }
        _ => Err(upgrade::incompatible(&supervisor.greeting.version, "another")),
    }
}
