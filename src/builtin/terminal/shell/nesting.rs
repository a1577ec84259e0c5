//! The shells around a nested shell, such as that of `sudo -i`, which takes the session's commands until it exits.

use super::framing::{Address, Dialect};

const MAX_DEPTH: usize = 16;

/// A shell that waits for the command which started a nested shell.
pub struct Outer {
    /// The address of that command.
    pub address: Address,
    pub dialect: Dialect,
    pub cwd: Option<String>,
}

#[derive(Default)]
pub struct Nesting {
    outer: Vec<Outer>,
    /// Whether a nested shell has gone and no caller has been told. The next command may have been meant for that
    /// shell, as another user or on another machine, and must not run.
    pub has_untold_exit: bool,
}

impl Nesting {
    pub fn is_nested(&self) -> bool {
        !self.outer.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.outer.len() < MAX_DEPTH
    }

    pub fn enter(&mut self, outer: Outer) {
        self.outer.push(outer);
    }

    /// The depth of the outer shell whose marker has this number.
    pub fn depth_of(&self, number: u64) -> Option<usize> {
        self.outer.iter().position(|outer| outer.address.number == number)
    }

    /// Forgets the shells inside the one at `depth`, and returns that one if there were any.
    pub fn return_to(&mut self, depth: usize) -> Option<Outer> {
        self.outer.drain(depth..).next()
    }
}
