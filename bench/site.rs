//! A throw-away installation of the program, and its processes.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use procfs::process::{Process, all_processes};
use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use serde_json::{Value, json};
use tempfile::TempDir;

static ALL_CORES: LazyLock<CpuSet> = LazyLock::new(|| sched_getaffinity(None).unwrap());

/// Children inherit it. Unpinned, waking another core costs more than the work that is measured.
pub fn pin_to_one_core() {
    LazyLock::force(&ALL_CORES);
    let mut core = CpuSet::new();
    core.set(sched_getcpu());
    sched_setaffinity(None, &core).unwrap();
}

pub fn on_all_cores<T>(work: impl FnOnce() -> T) -> T {
    sched_setaffinity(None, &ALL_CORES).unwrap();
    let result = work();
    pin_to_one_core();
    result
}

/// Takes a process's main thread, or else this thread, off the core that is being measured, if there is another.
pub fn move_to_other_cores(pid: Option<u64>) {
    let (mut others, measured) = (*ALL_CORES, sched_getaffinity(None).unwrap());
    (0..CpuSet::MAX_CPU).filter(|&core| measured.is_set(core)).for_each(|core| others.unset(core));
    if others.count() > 0 {
        sched_setaffinity(pid.map(|pid| Pid::from_raw(pid as i32).unwrap()), &others).unwrap();
    }
}

pub struct Site {
    program: PathBuf,
    home: TempDir,
}

impl Site {
    pub fn new(program: &Path) -> Self {
        Self { program: program.canonicalize().unwrap(), home: tempfile::tempdir().unwrap() }
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// Any program, in this installation's environment.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(std::env::var("PATH").map(|path| ("PATH", path)));
        command.env("HOME", self.home()).current_dir(self.home());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(&self.program);
        command.args(args);
        command
    }

    /// Writes a file in the state directory, which a command must have made.
    pub fn store(&self, name: &str, contents: &str) -> PathBuf {
        let path = self.home.path().join(".chat-loop/local-tools").join(name);
        std::fs::write(&path, contents).unwrap();
        path
    }

    pub fn run(&self, args: &[&str]) -> Value {
        let output = self.command(args).output().unwrap();
        assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stdout));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// Gives a client these servers, runs `setup`, and returns the command lines that the client then has.
    pub fn set_up(&self, servers: &[(&str, Vec<String>)]) -> Vec<Vec<String>> {
        let file = self.home().join(".cursor/mcp.json");
        let entries = servers.iter().map(|(id, line)| (*id, json!({"command": line[0], "args": line[1..]})));
        std::fs::create_dir(file.parent().unwrap()).unwrap();
        std::fs::write(&file, json!({"mcpServers": Value::from_iter(entries)}).to_string()).unwrap();
        self.run(&["setup", "cursor", "--yes"]);
        let config: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        let line = |entry: &Value| {
            let words = [&entry["command"]].into_iter().chain(entry["args"].as_array().unwrap());
            words.map(|word| word.as_str().unwrap().to_owned()).collect()
        };
        servers.iter().map(|(id, _)| line(&config["mcpServers"][id])).collect()
    }

    /// Every process whose environment names this installation, and all that descend from those.
    pub fn processes(&self) -> Vec<Process> {
        let is_marked = |process: &Process| {
            process.environ().is_ok_and(|env| env.values().any(|it| Path::new(it).starts_with(self.home())))
        };
        let (mut ours, mut others): (Vec<_>, Vec<_>) =
            all_processes().unwrap().flatten().partition(is_marked);
        for at in 0.. {
            let Some(&Process { pid, .. }) = ours.get(at) else { break };
            ours.extend(others.extract_if(.., |other| other.stat().is_ok_and(|stat| stat.ppid == pid)));
        }
        ours
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = self.command(&["shutdown"]).output();
    }
}

/// A number in a file under `/proc/PID`.
pub fn proc_field(pid: u64, file: &str, name: &str) -> f64 {
    let text = std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap();
    value.trim().trim_end_matches(" kB").parse().unwrap()
}

pub fn parent(pid: u64) -> u64 {
    proc_field(pid, "status", "PPid") as u64
}

pub fn only_child(pid: u64) -> u64 {
    let everyone = all_processes().unwrap().flatten();
    let child = everyone.filter_map(|process| process.stat().ok()).find(|stat| stat.ppid as u64 == pid);
    child.unwrap().pid as u64
}
