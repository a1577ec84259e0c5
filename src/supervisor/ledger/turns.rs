//! Orders the commands that overlap, so that each receipt is true.
//!
//! A command that ends a server holds that server's turn from its first look to its receipt. A command that waits for a
//! process to come up must not keep a `stop` waiting, so it only begins in its turn, and can then be interrupted.
//! `status` needs no turn.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use tokio::sync::watch;

use crate::fault::{Code, Result};
use crate::server_id::ServerId;

/// What only one command at a time may work on.
#[derive(PartialEq)]
pub enum Subject {
    Server(ServerId),
    /// The check of whether a server has been updated.
    Update(ServerId),
    /// The start of a server in its windows.
    Windows(ServerId),
    /// A `--request-id`.
    Request(String),
}

#[derive(Default)]
pub struct Turns {
    /// The subjects of each command that has its turn or waits for it, oldest first.
    queue: watch::Sender<Vec<Rc<[Subject]>>>,
    interruptible: RefCell<Vec<Weak<Interruptible>>>,
}

/// The turn ends when this is dropped.
pub struct Turn<'a> {
    turns: &'a Turns,
    subjects: Rc<[Subject]>,
}

/// Work on a server that a later command may stop, disable or remove.
pub struct Interruptible {
    server: ServerId,
    is_interrupted: Cell<bool>,
}

impl Turns {
    /// Waits for every earlier command that has one of these subjects.
    pub async fn take(&self, subjects: impl IntoIterator<Item = Subject>) -> Turn<'_> {
        let turn = Turn { turns: self, subjects: subjects.into_iter().collect() };
        self.queue.send_modify(|queue| queue.push(turn.subjects.clone()));
        let is_due = |queue: &Vec<Rc<[Subject]>>| {
            let earlier = queue.iter().take_while(|other| !Rc::ptr_eq(other, &turn.subjects));
            !earlier.flat_map(|other| other.iter()).any(|subject| turn.subjects.contains(subject))
        };
        if !is_due(&self.queue.borrow()) {
            let _ = self.queue.subscribe().wait_for(is_due).await;
        }
        turn
    }

    pub async fn take_server(&self, server: &ServerId) -> Turn<'_> {
        self.take([Subject::Server(server.clone())]).await
    }

    /// Waits for the server's turn and passes it on. No later command acts before the caller next waits.
    pub async fn begin(&self, server: &ServerId) -> Rc<Interruptible> {
        let _turn = self.take_server(server).await;
        let work = Rc::new(Interruptible { server: server.clone(), is_interrupted: Cell::new(false) });
        let mut known = self.interruptible.borrow_mut();
        known.retain(|work| work.strong_count() > 0);
        known.push(Rc::downgrade(&work));
        work
    }

    /// Interrupts all work on the server that has begun.
    pub fn interrupt(&self, server: &ServerId) {
        for work in self.interruptible.borrow().iter().filter_map(Weak::upgrade) {
            work.is_interrupted.update(|was| was || work.server == *server);
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.turns.queue.send_modify(|queue| queue.retain(|other| !Rc::ptr_eq(other, &self.subjects)));
    }
}

impl Interruptible {
    /// To be called after each wait, before anything is written, started or reported as done.
    pub fn check(&self) -> Result<()> {
        if !self.is_interrupted.get() {
            return Ok(());
        }
        let message = format!("{} was stopped by another command before this one was done", self.server);
        Err(Code::StartFailed.fault(message, "Run this command again if you still want it."))
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    fn servers<const N: usize>(names: [&str; N]) -> [Subject; N] {
        names.map(|name| Subject::Server(name.parse().unwrap()))
    }

    #[test]
    fn a_command_waits_only_for_earlier_ones_with_one_of_its_subjects() {
        let turns = Turns::default();
        let first = turns.take(servers(["a"])).now_or_never().unwrap();
        let mut both = pin!(turns.take(servers(["a", "b"])));
        let mut last = pin!(turns.take(servers(["b"])));
        assert!(both.as_mut().now_or_never().is_none() && last.as_mut().now_or_never().is_none());
        assert!(turns.take(servers(["c"])).now_or_never().is_some());
        drop(first);
        assert!(last.as_mut().now_or_never().is_none());
        assert!(both.now_or_never().is_some());
        assert!(last.now_or_never().is_some());
    }

    #[test]
    fn a_command_that_gives_up_its_wait_holds_nobody_up() {
        let turns = Turns::default();
        let first = turns.take(servers(["a"])).now_or_never().unwrap();
        assert!(turns.take(servers(["a"])).now_or_never().is_none());
        drop(first);
        assert!(turns.queue.borrow().is_empty());
    }

    #[test]
    fn an_interruption_reaches_only_the_work_that_has_begun_on_its_server() {
        let turns = Turns::default();
        let begin = |name: &str| turns.begin(&name.parse().unwrap()).now_or_never().unwrap();
        let (earlier, other) = (begin("a"), begin("b"));
        turns.interrupt(&"a".parse().unwrap());
        assert_eq!([earlier, other, begin("a")].map(|work| work.check().is_ok()), [false, true, true]);
    }
}
