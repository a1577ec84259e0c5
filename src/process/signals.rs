//! Listens for the signals that ask this process to exit.

use std::future::poll_fn;
use std::task::Poll;

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::os::posix;

pub struct Signals(Vec<Signal>);

impl Signals {
    /// Catches TERM, INT and HUP from now on, for [`Self::next`] to report. Under `nohup`, HUP stays ignored.
    pub fn listen() -> Self {
        let hangup = (!posix::is_ignored(rustix::process::Signal::HUP)).then(SignalKind::hangup);
        let kinds = [SignalKind::terminate(), SignalKind::interrupt()].into_iter().chain(hangup);
        Self(kinds.map(|kind| signal(kind).expect("these signals can be handled")).collect())
    }

    /// Waits for one of the signals. Cancel safe.
    pub async fn next(&mut self) {
        poll_fn(|context| match self.0.iter_mut().any(|signal| signal.poll_recv(context).is_ready()) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        })
        .await;
    }
}
