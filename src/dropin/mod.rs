//! `run`: stands in for one stdio server in one client. Such a process is a *window*.
//!
//! The [`proxy`] decides when the server runs and what each side is told, and the [`driver`] carries that out. The
//! server is a [`private`] process of the window or, on request, a [`shared`] one of the supervisor. Commands reach a
//! window through [`orders`].

mod driver;
mod effects;
mod event;
mod framer;
mod launch;
mod link;
mod log;
mod name;
mod orders;
mod private;
mod proxy;
mod secrets;
mod setup;
mod shared;
mod store;

use tokio::sync::mpsc;
use tokio::task::spawn_local;

use self::driver::Driver;
use self::effects::Effects;
use self::event::Event;
pub use self::setup::Options;
use self::setup::Setup;
use crate::audit::Tap;
use crate::fault::{Fault, Result};
use crate::io::{Reader, Writer, stdio};
use crate::mcp::MAX_MESSAGE;
use crate::process::signals::Signals;

/// Serves the client on the standard streams, and returns the status to exit with. An error means that nothing has been
/// read or started, and that the server can still be run directly.
pub async fn serve(options: &Options, tap: Option<Tap>) -> Result<u8> {
    let setup = Setup::new(options)?;
    let (events, received) = mpsc::unbounded_channel();
    let mut signals = Signals::listen();
    let _socket = orders::listen(&setup.state, &setup.id, events.clone())?;
    let unusable = |error| Fault::io("use", "the standard streams".as_ref(), error);
    let (input, output, mut guard) = stdio::borrow().map_err(unusable)?;
    let input = Reader::new(input, MAX_MESSAGE).map_err(unusable)?;
    let effects = Effects::new(setup, Writer::new(output).map_err(unusable)?, events.clone(), tap);
    spawn_local(async move { while events.send(Event::Signal(signals.which().await)).is_ok() {} });
    // A task of its own, because each wake of the main future costs a system call.
    let code =
        spawn_local(Driver::new(input, effects, received).run()).await.expect("a panic ends the process");
    let _ = guard.flush().await;
    Ok(code)
}
