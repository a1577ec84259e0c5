//! Remembers the status of recent commands, so that a command that is delivered twice runs only once.

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use tokio::sync::Mutex;

use super::reply::Reply;

const MAX_COMMANDS: usize = 4096;
const MAX_STORED_REPLY: usize = 16 << 10;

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
    statuses: HashMap<Rc<str>, Rc<Mutex<Status>>>,
    oldest_first: VecDeque<Rc<str>>,
}

impl History {
    /// Returns the status of a command. A delivery holds the status's lock while it runs, so a second
    /// delivery waits for the outcome of the first.
    pub fn status(&mut self, id: &str) -> Rc<Mutex<Status>> {
        if let Some(status) = self.statuses.get(id) {
            return status.clone();
        }
        if self.statuses.len() >= MAX_COMMANDS {
            // A command whose status is still shared is running, and must not be forgotten.
            let ended = self.oldest_first.iter().position(|id| Rc::strong_count(&self.statuses[id]) == 1);
            if let Some(oldest) = ended.and_then(|at| self.oldest_first.remove(at)) {
                self.statuses.remove(&oldest);
            }
        }
        let id = Rc::<str>::from(id);
        self.oldest_first.push_back(id.clone());
        self.statuses.entry(id).or_default().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_still_runs_is_never_forgotten() {
        let mut history = History::default();
        let running = history.status("slow");
        for number in 0..2 * MAX_COMMANDS {
            history.status(&number.to_string());
        }
        assert!(Rc::ptr_eq(&running, &history.status("slow")));
        assert_eq!(history.statuses.len(), MAX_COMMANDS);
    }
}
