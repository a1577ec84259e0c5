//! What the process functions of every system must do.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, getpid};

use crate::os::{self, Process, ProcessId, posix};

fn sleeper(prepare: fn(&mut Command)) -> (Child, Process) {
    let mut command = Command::new("sleep");
    prepare(&mut command);
    let child = command.arg("60").spawn().unwrap();
    let process = os::process(Pid::from_child(&child)).unwrap().unwrap();
    (child, process)
}

#[test]
fn a_child_is_listed_with_its_relatives_until_it_has_exited() {
    let (mut child, Process { id, parent, group, session, .. }) = sleeper(|it| _ = it.process_group(0));
    let own = os::process(getpid()).unwrap().unwrap();
    assert_eq!((parent, group, session), (Some(getpid()), Some(id.pid), own.session));
    assert!(own.id.birth <= id.birth);
    assert!(os::age(id.pid).unwrap().as_secs() < 60);
    assert!(os::memory(getpid()).unwrap() > 1 << 20);
    let is_listed = || os::processes().unwrap().iter().any(|process| process.id == id);
    assert!(is_listed());
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(!is_listed());
}

#[test]
fn a_child_in_a_new_session_leads_it() {
    let (mut child, Process { id, session, .. }) = sleeper(posix::in_new_session);
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(session, Some(id.pid));
}

#[test]
fn a_signal_does_not_reach_another_process_with_the_same_pid() {
    let (mut child, Process { id, .. }) = sleeper(|_| ());
    os::signal(ProcessId { birth: id.birth - 1, ..id }, Signal::KILL);
    os::signal(id, Signal::TERM);
    assert_eq!(child.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
}

#[test]
fn an_environment_has_every_variable_and_no_argument() {
    let environment = os::environment(getpid()).unwrap();
    let has = |word: &[u8]| environment.split(|&byte| byte == 0).any(|entry| entry == word);
    for (name, value) in std::env::vars_os() {
        assert!(has(&[name.as_encoded_bytes(), value.as_encoded_bytes()].join(&b'=')), "{name:?}");
    }
    assert!(!std::env::args().any(|argument| has(argument.as_bytes())));
}
