//! A user's HOME, and the processes that have been started in it.

use std::ops::Deref;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;

use crate::harness::processes::{Known, await_gone};
use crate::harness::{PROGRAM, World, files};

/// Whatever still runs in it is killed when it is dropped.
pub struct Account(World);

impl Deref for Account {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

impl Account {
    /// The state is in its default place, so no variable has to name it.
    pub fn new() -> Self {
        let world = World::with_state_in(".chat-loop/local-tools");
        world.folder("tmp");
        Self(world)
    }

    /// A program in a project's folder. Its stderr goes to the file `stderr`: a process that it left behind
    /// would hold a pipe open.
    pub fn in_project(&self, project: &str, program: &str) -> Command {
        let mut command = self.program(program);
        command.env_remove("CHAT_LOOP_LOCAL_TOOLS_STATE_DIR");
        command.current_dir(self.path(project)).env("PWD", self.path(project));
        // Codex takes a HOME below the temporary directory for a mistake, and then behaves differently.
        command.env("TMPDIR", self.path("tmp")).stderr(std::fs::File::create(self.path("stderr")).unwrap());
        command
    }

    /// Every process with this HOME, or with its working directory there.
    pub fn processes(&self) -> Vec<Known> {
        Known::all().into_iter().filter(|&process| self.owns(process)).collect()
    }

    /// The command lines of the processes that are not the product's own.
    pub fn other_programs(&self) -> Vec<String> {
        self.processes().into_iter().filter(|&process| !is_ours(process)).filter_map(command_line).collect()
    }

    #[track_caller]
    pub fn await_no_process(&self) {
        crate::harness::eventually("no process is left", || self.processes().is_empty());
    }

    #[track_caller]
    pub fn assert_not_stored(&self, secret: &str) {
        for file in files::under(&self.state) {
            assert!(!self.stored(&file).contains(secret), "{file} holds {secret}");
        }
    }

    pub fn kill_all(&self) {
        let left = self.processes();
        left.iter().for_each(|process| process.signal_if_alive(Signal::KILL));
        await_gone(&left);
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let running: Vec<_> = self.processes().into_iter().filter_map(command_line).collect();
            eprintln!("running: {running:#?}\nstderr: {:.6000}", self.read("stderr"));
        }
        self.kill_all();
    }
}

/// Whether it is `run`, a keeper or the supervisor.
pub fn is_ours(process: Known) -> bool {
    process.program().file.parent() == Path::new(PROGRAM).parent()
}

fn command_line(process: Known) -> Option<String> {
    let line = format!("{:.200}", process.program().args.join(" "));
    process.is_alive().then_some(line)
}
