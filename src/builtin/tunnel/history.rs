//! Remembers the status of recent commands, so that a command that is delivered twice runs only once.
//!
//! A command that is done holds no allocation of its own. Thousands of small ones, each between the buffers of its time,
//! would keep five times their size from being used again.

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use sha2::{Digest, Sha256};
use tokio::sync::Mutex;

use super::reply::Reply;

const MAX_COMMANDS: usize = 4096;
const MAX_STORED_REPLY: usize = 16 << 10;

/// A hash of a command's id.
type Key = [u8; 16];

#[derive(Default)]
pub enum Status {
    #[default]
    New,
    /// The command may have run, and no reply is stored.
    Started,
    /// The service has not accepted this reply yet, and may deliver the command again.
    Answered(Reply),
    Delivered,
}

impl Status {
    pub fn answered(reply: &Reply) -> Self {
        let is_small = reply.message().is_none_or(|line| line.len() <= MAX_STORED_REPLY);
        if is_small { Self::Answered(reply.clone()) } else { Self::Started }
    }
}

#[derive(Default)]
pub struct History {
    /// `None` for a command that is done.
    statuses: HashMap<Key, Option<Rc<Mutex<Status>>>>,
    oldest_first: VecDeque<Key>,
}

fn key_of(id: &str) -> Key {
    *Sha256::digest(id).first_chunk().expect("SHA-256 has 32 bytes")
}

impl History {
    /// Returns the status of a command, unless it is done. A delivery holds the status's lock while it runs, so a second
    /// delivery waits for the outcome of the first.
    pub fn status(&mut self, id: &str) -> Option<Rc<Mutex<Status>>> {
        let key = key_of(id);
        if let Some(status) = self.statuses.get(&key) {
            return status.clone();
        }
        if self.statuses.len() >= MAX_COMMANDS {
            // A command whose status is still shared is running, and must not be forgotten.
            let has_ended = |key| self.statuses[key].as_ref().is_none_or(|it| Rc::strong_count(it) == 1);
            let ended = self.oldest_first.iter().position(has_ended);
            if let Some(oldest) = ended.and_then(|at| self.oldest_first.remove(at)) {
                self.statuses.remove(&oldest);
            }
        }
        self.oldest_first.push_back(key);
        self.statuses.entry(key).or_insert(Some(Rc::default())).clone()
    }

    /// Call when the service has accepted the command's reply.
    pub fn mark_done(&mut self, id: &str) {
        self.statuses.entry(key_of(id)).and_modify(|status| *status = None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_still_runs_is_never_forgotten() {
        let mut history = History::default();
        let running = history.status("slow").unwrap();
        for number in 0..2 * MAX_COMMANDS {
            history.status(&number.to_string());
        }
        assert!(Rc::ptr_eq(&running, &history.status("slow").unwrap()));
        assert_eq!(history.statuses.len(), MAX_COMMANDS);
    }

    #[test]
    fn a_command_that_is_done_is_remembered_without_its_status() {
        let mut history = History::default();
        let status = Rc::downgrade(&history.status("one").unwrap());
        history.mark_done("one");
        assert!(status.upgrade().is_none() && history.status("one").is_none());
        assert!(history.status("two").is_some());
    }
}
