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
    /// The subject of each command that has its turn or waits for it, oldest first.
    queue: watch::Sender<Vec<Rc<Subject>>>,
    interruptible: RefCell<Vec<Weak<Interruptible>>>,
}

/// The turn ends when this is dropped.
pub struct Turn<'a> {
    turns: &'a Turns,
    subject: Rc<Subject>,
}

/// Work on a server that a later command may stop, disable or remove.
pub struct Interruptible {
    server: ServerId,
    is_interrupted: Cell<bool>,
}

impl Turns {
    /// Waits for every earlier command that has this subject.
    pub async fn take(&self, subject: Subject) -> Turn<'_> {
        let turn = Turn { turns: self, subject: Rc::new(subject) };
        self.queue.send_modify(|queue| queue.push(turn.subject.clone()));
        let is_due = |queue: &Vec<Rc<Subject>>| {
            let oldest = queue.iter().find(|other| **other == turn.subject);
            oldest.is_some_and(|oldest| Rc::ptr_eq(oldest, &turn.subject))
        };
        if !is_due(&self.queue.borrow()) {
            let _ = self.queue.subscribe().wait_for(is_due).await;
        }
        turn
    }

    pub async fn take_server(&self, server: &ServerId) -> Turn<'_> {
        self.take(Subject::Server(server.clone())).await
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
        self.turns.queue.send_modify(|queue| queue.retain(|other| !Rc::ptr_eq(other, &self.subject)));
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

    fn server(name: &str) -> Subject {
        Subject::Server(name.parse().unwrap())
    }

    #[test]
    fn a_command_waits_only_for_earlier_ones_with_its_subject() {
        let turns = Turns::default();
        let first = turns.take(server("a")).now_or_never().unwrap();
        let mut second = pin!(turns.take(server("a")));
        let mut last = pin!(turns.take(server("a")));
        assert!(second.as_mut().now_or_never().is_none() && last.as_mut().now_or_never().is_none());
        assert!(turns.take(server("b")).now_or_never().is_some());
        drop(first);
        assert!(last.as_mut().now_or_never().is_none());
        assert!(second.now_or_never().is_some());
        assert!(last.now_or_never().is_some());
    }

    #[test]
    fn a_command_that_gives_up_its_wait_holds_nobody_up() {
        let turns = Turns::default();
        let first = turns.take(server("a")).now_or_never().unwrap();
        assert!(turns.take(server("a")).now_or_never().is_none());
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
