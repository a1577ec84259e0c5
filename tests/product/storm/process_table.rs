//! Every process of one installation, however it has been orphaned.

use procfs::process::{FDTarget, Process, all_processes};

use crate::harness::World;
use crate::harness::processes::Known;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Supervisor,
    Gateway,
    HttpGateway,
    Window,
    Keeper,
    /// The keeper of a window's own process.
    PrivateKeeper,
    Server,
    Descendant,
    /// A command, or a server on its way through `sh`.
    Other,
}

/// Ordered by role, then by age.
pub fn take(world: &World) -> Vec<(Role, Known)> {
    let member = |process: Process| {
        // The identity is read first, and the open `process` fails once that has gone.
        let known = Known::of(process.pid)?;
        is_in(world, &process)
            .then_some((role(&process.cmdline().ok()?, process.cwd().ok()? == world.home), known))
    };
    let mut members: Vec<_> = all_processes().unwrap().flatten().filter_map(member).collect();
    members.sort_by_key(|(role, known)| (*role, known.pid));
    members
}

pub fn with_role(world: &World, role: Role) -> Vec<Known> {
    take(world).into_iter().filter(|member| member.0 == role).map(|member| member.1).collect()
}

/// A keeper has no environment, but holds its server's folder open or runs in its window's directory.
fn is_in(world: &World, process: &Process) -> bool {
    let Ok(environment) = process.environ() else { return false };
    let is_stored = |target| matches!(target, FDTarget::Path(path) if path.starts_with(&world.state));
    environment.values().any(|value| *value == world.home || *value == world.state)
        || environment.is_empty()
            && (process.cwd().is_ok_and(|cwd| cwd == world.home)
                || process.fd().into_iter().flatten().flatten().any(|fd| is_stored(fd.target)))
}

fn role(args: &[String], is_at_home: bool) -> Role {
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [_, "supervise", ..] => Role::Supervisor,
        [_, "mcp"] => Role::Gateway,
        [_, "mcp", "--http", ..] => Role::HttpGateway,
        [_, "run", ..] => Role::Window,
        [_, "keep"] if is_at_home => Role::PrivateKeeper,
        [_, "keep"] => Role::Keeper,
        [_, _, "linger", _] => Role::Descendant,
        [program, ..] if program.ends_with("storm-server") => Role::Server,
        _ => Role::Other,
    }
}

pub fn zombies_of(parent: Known) -> usize {
    let all = all_processes().unwrap().flatten().filter_map(|process| process.stat().ok());
    all.filter(|stat| stat.ppid == parent.pid && stat.state == 'Z').count()
}
