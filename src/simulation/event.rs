//! All that can be scheduled. Clients and their gateways share a number, and so do runs and their processes. No number
//! is reused, so an event for something that has gone finds nothing.

use std::time::Duration;

use super::registry::Place;
use crate::fault::Fault;
use crate::mcp::revision::Era;
use crate::supervisor::lifecycle::WaiterId;

pub type PipeId = usize;
pub type Pid = u32;
/// Numbers the calls of all clients. A call has its number as its argument, and its result repeats it.
pub type CallNumber = usize;

#[derive(Debug)]
pub enum Event {
    /// Some of a pipe's bytes reach its reader.
    Deliver(PipeId),
    GatewayTimer(usize),
    Attach(Attempt),
    Attached(Attempt, Attachment),
    Command(usize, Command),
    /// These die with the supervisor.
    Instance(Place, Message),
    Spawn {
        pid: Pid,
        place: Place,
        stdin: PipeId,
        stdout: PipeId,
    },
    Process(Pid, ProcessEvent),
}

/// A gateway's request for a connection.
#[derive(Clone, Copy, Debug)]
pub struct Attempt {
    pub client: usize,
    pub server: usize,
    pub is_passive: bool,
    /// Counts from 1.
    pub number: usize,
}

#[derive(Debug)]
pub enum Attachment {
    Connected(Era, Link),
    Refused(Box<Fault>),
    /// The process or the supervisor ended just then.
    Lost,
}

/// A connection between a gateway and a mux.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    pub to_mux: PipeId,
    pub to_gateway: PipeId,
}

/// What a user runs for a server.
#[derive(Clone, Copy, Debug)]
pub enum Command {
    Start,
    Stop,
    Restart,
    Inspect,
}

#[derive(Debug)]
pub enum Message {
    Request(WaiterId, Request),
    PlanMade(WaiterId),
    /// The second step of an attach, for the process that was ready in the first.
    Join(WaiterId, Pid),
    Edited(Duration),
    Drift(bool),
    Timer,
    Spawned(Pid),
    Ready,
    Exiting,
    Ended(Cause),
    Run(Pid, RunEvent),
}

#[derive(Clone, Copy, Debug)]
pub enum Request {
    Attach { may_start: bool },
    Start { dependent: Option<Place> },
    Restart,
    Inspect,
    Stop,
    Release(Place),
}

/// Why a run ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Stopped,
    Inspected,
    NeverReady,
    Crashed,
}

#[derive(Clone, Copy, Debug)]
pub enum RunEvent {
    TryLock,
    NeedFailed,
    StartTimeout,
    Stop,
    Exited,
    /// The rest of the process tree has gone too.
    Gone,
}

#[derive(Clone, Copy, Debug)]
pub enum ProcessEvent {
    Work(CallNumber),
    /// The keeper begins to stop the process.
    Terminate,
    Exit,
}
