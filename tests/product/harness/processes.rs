//! Processes by identity, so that a test can never signal one that is not its own.

use std::process::Child;

use procfs::process::{Process, Stat, StatFlags, all_processes};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use serde_json::Value;

use super::World;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Known {
    pub pid: i32,
    parent: i32,
    started: u64,
}

fn living(pid: i32) -> Option<Stat> {
    Process::new(pid).and_then(|process| process.stat()).ok().filter(|stat| !matches!(stat.state, 'Z' | 'X'))
}

impl Known {
    pub fn of(pid: i32) -> Option<Self> {
        living(pid).map(|stat| Self { pid, parent: stat.ppid, started: stat.starttime })
    }

    /// It must not have ended.
    pub fn child(child: &Child) -> Self {
        Self::of(child.id().cast_signed()).unwrap()
    }

    fn stat(self) -> Option<Stat> {
        living(self.pid).filter(|stat| stat.starttime == self.started)
    }

    pub fn is_alive(self) -> bool {
        self.stat().is_some()
    }

    pub fn runs(self, program: &str) -> bool {
        self.stat().is_some_and(|stat| stat.comm == program)
    }

    pub fn signal(self, signal: Signal) {
        let pidfd = pidfd_open(Pid::from_raw(self.pid).unwrap(), PidfdFlags::empty()).unwrap();
        assert!(self.is_alive());
        pidfd_send_signal(pidfd, signal).unwrap();
    }

    pub fn signal_if_alive(self, signal: Signal) {
        if let Ok(pidfd) = pidfd_open(Pid::from_raw(self.pid).unwrap(), PidfdFlags::empty())
            && self.is_alive()
        {
            let _ = pidfd_send_signal(pidfd, signal);
        }
    }

    pub fn kill(self) {
        self.signal(Signal::KILL);
        super::eventually("it has died", || !self.is_alive());
    }

    /// It and its descendants, by generation and then by age. Pids wrap around, so they give no order.
    pub fn tree(self) -> Vec<Self> {
        let mut everyone: Vec<_> =
            all_processes().unwrap().flatten().filter_map(|process| Self::of(process.pid)).collect();
        everyone.sort_by_key(|process| process.started);
        let mut tree = vec![self];
        for at in 0.. {
            let Some(&Self { pid, .. }) = tree.get(at) else { break };
            tree.extend(everyone.iter().filter(|process| process.parent == pid));
        }
        tree
    }

    pub fn peak_mib(self) -> u64 {
        Process::new(self.pid).unwrap().status().unwrap().vmhwm.unwrap() >> 10
    }

    /// How often it has gone to sleep, which it does after each thing that it does.
    pub fn naps(self) -> u64 {
        let threads = Process::new(self.pid).unwrap().tasks().unwrap();
        threads.flatten().filter_map(|thread| thread.status().ok()?.voluntary_ctxt_switches).sum()
    }
}

impl World {
    /// A process whose environment shows that it belongs to this world.
    #[track_caller]
    pub fn process(&self, pid: i32) -> Known {
        let (known, process) = (Known::of(pid).expect("it has ended"), Process::new(pid).unwrap());
        // In the middle of an `exec`, a process shows no environment.
        super::eventually(&format!("{pid} is ours"), || {
            process.environ().is_ok_and(|env| env.values().any(|it| *it == self.home || *it == self.state))
        });
        known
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
    let can_run = |stat: &Stat| stat.flags & StatFlags::PF_EXITING.bits() == 0;
    let living = tree.iter().filter_map(|process| process.stat()).filter(can_run);
    let left: Vec<_> = living.map(|stat| (stat.pid, stat.comm, stat.state)).collect();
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
