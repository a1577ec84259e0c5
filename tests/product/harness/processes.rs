//! Processes by identity, so that a test can never signal one that is not its own.

use std::process::Child;

use rustix::process::{Pid, Signal};
use serde_json::Value;

use super::World;
use super::system::{self, Program, Stat};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Known {
    pub pid: i32,
    parent: i32,
    started: u64,
}

impl Known {
    pub fn of(pid: i32) -> Option<Self> {
        system::stat(pid).map(|stat| Self { pid, parent: stat.parent, started: stat.started })
    }

    /// By age.
    pub fn all() -> Vec<Self> {
        let mut all = Vec::from_iter(system::pids().into_iter().filter_map(Self::of));
        all.sort_by_key(|process| process.started);
        all
    }

    /// It must not have ended.
    pub fn child(child: &Child) -> Self {
        Self::of(child.id().cast_signed()).unwrap()
    }

    fn stat(self) -> Option<Stat> {
        system::stat(self.pid).filter(|stat| stat.started == self.started)
    }

    pub fn is_alive(self) -> bool {
        self.stat().is_some()
    }

    pub fn runs(self, program: &str) -> bool {
        self.stat().is_some_and(|stat| stat.name == program)
    }

    pub fn is_in_group(self, group: i32) -> bool {
        self.stat().is_some_and(|stat| stat.group == group)
    }

    pub fn leads_session(self) -> bool {
        self.stat().is_some_and(|stat| stat.session == self.pid)
    }

    pub fn program(self) -> Program {
        system::program(self.pid)
    }

    fn try_signal(self, signal: Signal) -> bool {
        system::signal(Pid::from_raw(self.pid).unwrap(), signal, || self.is_alive())
    }

    pub fn signal(self, signal: Signal) {
        assert!(self.try_signal(signal), "{self:?} has ended");
    }

    pub fn signal_if_alive(self, signal: Signal) {
        self.try_signal(signal);
    }

    pub fn kill(self) {
        self.signal(Signal::KILL);
        super::eventually("it has died", || !self.is_alive());
    }

    /// It and its descendants, by generation and then by age. Pids wrap around, so they give no order.
    pub fn tree(self) -> Vec<Self> {
        let everyone = Self::all();
        let mut tree = vec![self];
        for at in 0.. {
            let Some(&Self { pid, .. }) = tree.get(at) else { break };
            tree.extend(everyone.iter().filter(|process| process.parent == pid));
        }
        tree
    }

    pub fn peak_mib(self) -> u64 {
        system::peak_bytes(self.pid) >> 20
    }

    /// How often it has gone to sleep, which it does after each thing that it does.
    pub fn naps(self) -> u64 {
        system::naps(self.pid)
    }
}

impl World {
    /// A process whose environment or directory shows that it belongs to this world.
    #[track_caller]
    pub fn process(&self, pid: i32) -> Known {
        let known = Known::of(pid).expect("it has ended");
        // In the middle of an `exec`, a process shows no environment.
        super::eventually(&format!("{pid} is ours"), || self.owns(known));
        known
    }

    pub fn owns(&self, process: Known) -> bool {
        let program = process.program();
        program.cwd.starts_with(&self.home) || program.has_value(&self.home) || program.has_value(&self.state)
    }

    /// A process by the pid that a receipt or a result has given.
    #[track_caller]
    pub fn process_in(&self, pid: &Value) -> Known {
        self.process(pid.as_i64().expect("it is no pid") as i32)
    }

    /// The server's own process.
    #[track_caller]
    pub fn server(&self, id: &str) -> Known {
        self.process(self.pid(id))
    }

    pub fn supervisor(&self) -> Known {
        self.process(self.manager_pid().unwrap())
    }

    pub fn keeper(&self, id: &str) -> Known {
        let keeper = Known::of(self.server(id).parent).unwrap();
        assert_eq!(keeper.parent, self.supervisor().pid);
        keeper
    }
}

/// One that the kernel is taking apart has gone: it runs no more code, and only its parent could wait for it.
#[track_caller]
pub fn assert_gone(tree: &[Known]) {
    let living = tree.iter().filter_map(|process| Some((process.pid, process.stat()?)));
    let left: Vec<_> =
        living.filter(|(_, stat)| !stat.is_exiting).map(|(pid, stat)| (pid, stat.name)).collect();
    assert!(left.is_empty(), "left behind: {left:?}");
}

/// Waits for it to exit.
#[track_caller]
pub fn exit_code(child: &mut Child) -> Option<i32> {
    super::eventually("it has exited", || child.try_wait().unwrap().is_some());
    child.wait().unwrap().code()
}

#[track_caller]
pub fn await_gone(tree: &[Known]) {
    super::eventually("the tree has gone", || !tree.iter().any(|process| process.is_alive()));
}
