//! What must hold in every round.

use std::panic;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Invariant {
    /// Each request of a live client gets a reply, unless the client cancels it.
    CallEnds,
    CallEndsOnce,
    /// So do the call's progress and its questions.
    CallEndsAtItsClient,
    CallRunsOnce,
    RefusedCallHasNotRun,
    /// A call fails or times out only after a fault that can have that effect.
    FailureHasCause,
    OneProcessPerInstance,
    WaiterGetsOneReply,
    /// Once the faults and calls have ended, no core has work, a timer or a process left.
    AllComesToRest,
    NothingPanics,
}

#[derive(Debug, PartialEq)]
pub struct Violation {
    pub invariant: Invariant,
    pub detail: String,
}

impl Invariant {
    /// Ends the round. Unlike a panic, this prints nothing.
    pub fn broken(self, detail: impl Into<String>) -> ! {
        panic::resume_unwind(Box::new(Violation { invariant: self, detail: detail.into() }))
    }
}
