//! What the reports of a server's windows say together.

use std::collections::BTreeSet;

use super::window::{DIRECTORY, Report, Window};
use crate::config::entry::Share;
use crate::fault::{Code, Fault};
use crate::grants::Grants;
use crate::receipt::State;
use crate::server_id::ServerId;

/// The state that says most about a server with these windows.
pub fn state(windows: &[Window]) -> State {
    windows.iter().map(Window::state).max().unwrap_or(State::Stopped)
}

pub fn pids(windows: &[Window]) -> BTreeSet<u32> {
    windows.iter().filter_map(Window::pid).collect()
}

/// What the sandboxes of the running processes grant; `None` if one has no sandbox.
pub fn grants(windows: &[Window]) -> Option<Grants> {
    let running = reports(windows).filter(|report| report.state == State::Running);
    Grants::of_all(running.map(|report| report.grants.as_ref()))
}

/// That a window is silent, or else why the server of one has failed.
pub fn fault(id: &ServerId, windows: &[Window]) -> Option<Fault> {
    let silent = windows.iter().find(|window| window.report.is_none()).map(|window| {
        let hint = "Its client may be suspended. The first number in that name is the pid of its `run`.";
        Code::Timeout.fault(format!("{} of {id} does not answer", window.key), hint)
    });
    silent.or_else(|| reports(windows).find_map(|report| report.error.clone()))
}

/// Names what keeps windows from one process although they may share one.
pub fn why_apart(id: &ServerId, windows: &[Window]) -> Option<String> {
    let sharing = || reports(windows).filter(|report| report.share != Share::Client);
    let mut names = BTreeSet::new();
    for one in sharing() {
        names.extend(one.has_other_roots.then(|| "the client's roots".to_owned()));
        for other in sharing().filter(|other| other.facts.get(DIRECTORY) == one.facts.get(DIRECTORY)) {
            let differing = one.facts.iter().filter(|(name, hash)| other.facts.get(*name) != Some(hash));
            names.extend(differing.map(|(name, _)| name.replace('=', "the ")));
        }
    }
    let names = Vec::from_iter(names).join(", ");
    (!names.is_empty())
        .then(|| format!("Windows of {id} do not share a process, since they differ in {names}."))
}

/// Points out private processes that were started alike.
pub fn sharing_advice(id: &ServerId, windows: &[Window]) -> Option<String> {
    let private = || reports(windows).filter(|report| report.share == Share::Client && report.pid.is_some());
    let copies = private().map(|one| private().filter(|other| other.facts == one.facts).count()).max()?;
    (copies > 1).then(|| {
        format!(
            "{copies} identical copies of {id} run. If their windows may share its state, \
             `chatloop-tools setup --share {id}` makes them one."
        )
    })
}

pub fn reports(windows: &[Window]) -> impl Iterator<Item = &Report> {
    windows.iter().filter_map(|window| window.report.as_ref())
}
