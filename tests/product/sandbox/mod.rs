//! Sandboxes, tried by a server that attempts whatever a test tells it to, and by real ones.

// These two try Linux's own calls, and need its namespaces.
#[cfg(target_os = "linux")]
mod doors;
mod grants;
#[cfg(target_os = "linux")]
mod hosts;
mod real;
mod runners;

use std::fs::File;
use std::process::Command;

use serde_json::json;

use crate::harness::outside::script;
use crate::harness::{Client, Era, World};

/// `run` for `doors.py`, named `d`. Its standard error goes to the file `stderr`.
fn run_doors(world: &World, flags: &[&str]) -> Command {
    let mut command = world.command(&["run", "--name", "d", "--eager"]);
    command.args(flags).arg("--").args(script("doors.py"));
    command.stderr(File::create(world.path("stderr")).unwrap());
    command
}

/// Writes an entry for `doors.py`, named `d`.
fn register_doors(world: &World, keys: &str) {
    let command = script("doors.py");
    world.register_command("d", &command[0], &[&command[1]], keys);
}

struct Doors {
    client: Client,
    tool: &'static str,
}

impl Doors {
    fn of_window(command: Command) -> Self {
        Self { client: Client::spawn(command).introduced(Era::Handshake, json!({})), tool: "try" }
    }

    fn of_entry(world: &World) -> Self {
        Self { client: world.client(), tool: "d__try" }
    }

    /// The value of the expression `door`.
    #[track_caller]
    fn opens(&mut self, door: &str) -> String {
        let said = self.client.text(self.tool, json!({"door": door}));
        said.strip_prefix("open: ").unwrap_or_else(|| panic!("{door}\n{said}")).into()
    }

    /// The system's error for the expression `door`.
    #[track_caller]
    fn is_shut(&mut self, door: &str) -> String {
        let said = self.client.text(self.tool, json!({"door": door}));
        said.strip_prefix("shut: ").unwrap_or_else(|| panic!("{door}\n{said}")).into()
    }
}

/// `command`, run by the shell line `prelude` in a user namespace with further namespaces of the kinds in `flags`.
#[cfg(target_os = "linux")]
fn in_namespace(world: &World, flags: &[&str], prelude: &str, command: &Command) -> Command {
    let mut outer = world.program("unshare");
    outer.arg("--map-root-user").args(flags).args(["sh", "-c", &format!("{prelude} && exec \"$@\""), "sh"]);
    outer.arg(command.get_program()).args(command.get_args());
    outer.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    outer.stderr(File::create(world.path("stderr")).unwrap());
    outer
}

#[cfg(target_os = "linux")]
fn without_user_namespaces(world: &World, command: &Command) -> Command {
    in_namespace(world, &[], "echo 0 > /proc/sys/user/max_user_namespaces", command)
}
