//! Decides which processes belong to a tree, from one list of all processes after another. It does no I/O.
//!
//! A process belongs if it did in the last list, or if a member is its parent or leads its group or session. Each of
//! these is a proof: a pid is not reused while a group or session has it, and only descendants inherit those.

use std::collections::HashSet;
use std::mem;

use rustix::process::Pid;

use crate::os::{Process, ProcessId};

#[derive(Default)]
pub struct Tree {
    /// Processes that count as members even after their exit, and are never listed. Nobody else can have their pids:
    /// each is this process, or a child that it has not reaped.
    roots: Vec<Pid>,
    members: Vec<Process>,
    /// The members and roots that lived at the last update, and those that have been introduced since.
    known: HashSet<ProcessId>,
}

impl Tree {
    pub fn add_root(&mut self, root: Pid) {
        self.roots.push(root);
    }

    pub fn remove_root(&mut self, root: Pid) {
        self.roots.retain(|&other| other != root);
    }

    /// Makes a process known, so that it and its children are found even if it exits before the next update.
    pub fn introduce(&mut self, id: ProcessId) {
        self.known.insert(id);
    }

    /// Whether an update could find a member by descent.
    pub fn has_leads(&self) -> bool {
        !self.roots.is_empty() || !self.known.is_empty()
    }

    pub fn roots(&self) -> &[Pid] {
        &self.roots
    }

    /// The members that lived at the last [`Self::update`].
    pub fn members(&self) -> &[Process] {
        &self.members
    }

    /// The members that a subreaper would have adopted: those whose parent is neither a member nor a root.
    pub fn orphans(&self) -> impl Iterator<Item = &Process> {
        let living: HashSet<_> =
            self.members.iter().map(|member| member.id.pid).chain(self.roots.iter().copied()).collect();
        self.members.iter().filter(move |member| member.parent.is_none_or(|it| !living.contains(&it)))
    }

    /// `tagged` are known to belong for another reason. Returns whether a member is new.
    pub fn update(&mut self, mut others: Vec<Process>, tagged: &[ProcessId]) -> bool {
        let known = mem::take(&mut self.known);
        let births: HashSet<_> = known.iter().map(|id| id.birth).collect();
        let living_roots = others.extract_if(.., |process| self.roots.contains(&process.id.pid));
        self.known.extend(living_roots.map(|root| root.id));
        let belongs = |process: &mut Process| {
            known.contains(&process.id)
                || tagged.contains(&process.id)
                || process.parent_birth.is_some_and(|parent| births.contains(&parent))
                || self.roots.iter().any(|&root| stems_from(process, root))
        };
        let mut members = Vec::from_iter(others.extract_if(.., belongs));
        let mut searched = 0;
        while let Some(ProcessId { pid, birth }) = members.get(searched).map(|member| member.id) {
            // A list is not made in an instant, so an older process may name an earlier owner of the pid.
            let descends = |process: &mut Process| {
                (stems_from(process, pid) && process.id.birth >= birth) || process.parent_birth == Some(birth)
            };
            members.extend(others.extract_if(.., descends));
            searched += 1;
        }
        self.known.extend(members.iter().map(|member| member.id));
        self.members = members;
        self.members.iter().any(|member| !known.contains(&member.id))
    }
}

fn stems_from(process: &Process, pid: Pid) -> bool {
    [process.parent, process.group, process.session].contains(&Some(pid))
}

#[cfg(test)]
mod tests {
    use super::*;

    const INIT: i32 = 1;
    const ROOT: i32 = 10;

    fn pid(number: i32) -> Pid {
        Pid::from_raw(number).unwrap()
    }

    /// It was born in the order of its pid, and leads a session of its own.
    fn process(number: i32, parent: i32) -> Process {
        Process {
            id: ProcessId { pid: pid(number), birth: number as u64 },
            name: String::new(),
            parent: Some(pid(parent)),
            group: Some(pid(number)),
            session: Some(pid(number)),
            parent_birth: None,
        }
    }

    fn tree_after(lists: &[&[Process]]) -> Tree {
        let mut tree = Tree::default();
        tree.add_root(pid(ROOT));
        for list in lists {
            tree.update(list.to_vec(), &[]);
        }
        tree
    }

    fn pids<'a>(processes: impl IntoIterator<Item = &'a Process>) -> Vec<i32> {
        let mut pids = Vec::from_iter(processes.into_iter().map(|process| process.id.pid.as_raw_pid()));
        pids.sort();
        pids
    }

    #[test]
    fn descendants_belong_in_any_order_and_neither_the_root_nor_its_sibling_does() {
        let list = [process(13, 12), process(12, 11), process(11, ROOT), process(ROOT, 5), process(14, 5)];
        assert_eq!(pids(tree_after(&[&list]).members()), [11, 12, 13]);
    }

    #[test]
    fn a_member_stays_one_when_its_parent_has_gone_and_is_then_an_orphan() {
        let before = [process(11, ROOT), process(12, 11), process(14, ROOT)];
        let tree = tree_after(&[&before, &[process(12, INIT), process(13, 12), process(14, ROOT)]]);
        assert_eq!((pids(tree.members()), pids(tree.orphans())), (vec![12, 13, 14], vec![12]));
    }

    #[test]
    fn an_orphan_that_was_never_seen_is_known_by_its_group_its_session_or_its_first_parent() {
        let list = [
            process(12, ROOT),
            Process { group: Some(pid(12)), ..process(21, INIT) },
            Process { session: Some(pid(ROOT)), ..process(22, INIT) },
            Process { parent_birth: Some(11), ..process(23, INIT) },
            Process { parent_birth: Some(23), ..process(24, INIT) },
            process(25, INIT),
        ];
        assert_eq!(pids(tree_after(&[&[process(11, ROOT)], &list]).members()), [12, 21, 22, 23, 24]);
    }

    #[test]
    fn the_orphan_of_a_root_that_has_exited_is_known_by_its_first_parent() {
        let orphan = Process { parent_birth: Some(ROOT as u64), ..process(21, INIT) };
        assert_eq!(pids(tree_after(&[&[process(ROOT, 5)], std::slice::from_ref(&orphan)]).members()), [21]);

        let mut tree = tree_after(&[]);
        tree.introduce(process(ROOT, 5).id);
        tree.update(vec![orphan], &[]);
        assert_eq!(pids(tree.members()), [21]);
    }

    #[test]
    fn a_stranger_with_the_pid_of_a_member_that_has_gone_does_not_belong_and_nor_does_its_group() {
        let stranger = Process { id: ProcessId { pid: pid(11), birth: 99 }, ..process(11, INIT) };
        let in_its_group = Process { group: Some(pid(11)), ..process(100, INIT) };
        for later in [&[stranger, in_its_group.clone()][..], &[in_its_group]] {
            assert!(tree_after(&[&[process(11, ROOT)], later]).members().is_empty());
        }
    }

    #[test]
    fn a_process_that_is_older_than_a_member_is_not_its_child() {
        assert_eq!(pids(tree_after(&[&[process(11, ROOT), process(7, 11)]]).members()), [11]);
    }

    #[test]
    fn a_tagged_process_brings_its_descendants_but_not_the_session_that_it_is_in() {
        let in_session = |number, parent| Process { session: Some(pid(INIT)), ..process(number, parent) };
        let list = vec![in_session(INIT, 2), in_session(20, INIT), in_session(21, 20), in_session(22, INIT)];
        let mut tree = Tree::default();
        assert!(tree.update(list.clone(), &[list[1].id]));
        assert!(!tree.update(list, &[]));
        assert_eq!(pids(tree.members()), [20, 21]);
    }
}
