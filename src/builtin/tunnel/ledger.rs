//! What has become of recent commands, so that one which is delivered twice runs once.

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use tokio::sync::Mutex;

use super::reply::Reply;

const MAX_REMEMBERED: usize = 4096;
const MAX_KEPT_REPLY: usize = 16 << 10;

#[derive(Default)]
pub enum Fate {
    #[default]
    New,
    /// It may have run, and there is no reply to give.
    Begun,
    /// The service has not taken this reply, and may ask again.
    Answered(Reply),
    Delivered,
}

impl Fate {
    pub fn answered(reply: &Reply) -> Self {
        let is_small = reply.message().is_none_or(|line| line.len() <= MAX_KEPT_REPLY);
        if is_small { Self::Answered(reply.clone()) } else { Self::Begun }
    }
}

#[derive(Default)]
pub struct Ledger {
    fates: HashMap<Rc<str>, Rc<Mutex<Fate>>>,
    oldest_first: VecDeque<Rc<str>>,
}

impl Ledger {
    /// Each delivery holds the lock while it works, so a second one waits to see what came of the first.
    pub fn fate(&mut self, id: &str) -> Rc<Mutex<Fate>> {
        if let Some(fate) = self.fates.get(id) {
            return fate.clone();
        }
        if self.fates.len() >= MAX_REMEMBERED {
            let ended = self.oldest_first.iter().position(|id| Rc::strong_count(&self.fates[id]) == 1);
            ended.and_then(|at| self.oldest_first.remove(at)).and_then(|id| self.fates.remove(&id));
        }
        let id = Rc::<str>::from(id);
        self.oldest_first.push_back(id.clone());
        self.fates.entry(id).or_default().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_still_runs_is_never_forgotten() {
        let mut ledger = Ledger::default();
        let running = ledger.fate("slow");
        (0..2 * MAX_REMEMBERED).for_each(|number| drop(ledger.fate(&number.to_string())));
        assert!(Rc::ptr_eq(&running, &ledger.fate("slow")));
        assert_eq!(ledger.fates.len(), MAX_REMEMBERED);
    }
}
