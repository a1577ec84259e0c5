//! Those who wait for a reply of an instance.

use std::collections::BTreeMap;
use std::mem;

use super::event::{Attempt, Pid};
use super::invariant::Invariant;
use super::registry::Place;
use crate::supervisor::lifecycle::WaiterId;

#[derive(Debug)]
pub enum Asker {
    Command,
    Gateway(Attempt),
    /// A run that waits for the server that it needs.
    Run(Place, Pid),
    /// An instance that releases the server that it has needed, and then replies to these waiters.
    Release(Vec<WaiterId>),
}

#[derive(Default)]
pub struct Waiters {
    open: BTreeMap<WaiterId, Asker>,
    last_id: WaiterId,
}

impl Waiters {
    pub fn add(&mut self, asker: Asker) -> WaiterId {
        self.last_id += 1;
        self.open.insert(self.last_id, asker);
        self.last_id
    }

    pub fn answer(&mut self, id: WaiterId) -> Asker {
        let asker = self.open.remove(&id);
        asker.unwrap_or_else(|| {
            Invariant::WaiterGetsOneReply.broken(format!("waiter {id} got a second reply"))
        })
    }

    /// For when the supervisor has died.
    pub fn drain(&mut self) -> impl Iterator<Item = Asker> + use<> {
        mem::take(&mut self.open).into_values()
    }

    pub fn check_answered(&self) {
        if let Some((id, asker)) = self.open.first_key_value() {
            Invariant::WaiterGetsOneReply.broken(format!("waiter {id}, {asker:?}, got no reply"));
        }
    }
}
