use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Client, Era};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_chatloop-tools");

pub fn example(name: &str) -> String {
    let path = Path::new(PROGRAM).with_file_name("examples").join(name);
    assert!(path.exists(), "{} is missing: run `cargo build --examples`", path.display());
    path.to_str().unwrap().to_owned()
}

/// The ids and files in the repository's `registry` or `snapshots`.
pub fn builtins(folder: &str) -> Vec<(String, PathBuf)> {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let files = files.map(|file| file.unwrap().path()).filter(|path| !path.ends_with("README.md"));
    files.map(|path| (path.file_stem().unwrap().to_str().unwrap().to_owned(), path)).collect()
}

/// A fresh HOME and state directory. Its supervisor is shut down when it is dropped.
pub struct World {
    pub home: PathBuf,
    pub state: PathBuf,
    _folder: TempDir,
}

impl World {
    /// With the built-in servers switched off.
    pub fn new() -> Self {
        Self::with_state_in("state").without_builtins()
    }

    /// As a new user finds it.
    pub fn with_builtins() -> Self {
        Self::with_state_in("state")
    }

    pub fn without_builtins(self) -> Self {
        builtins("registry")
            .iter()
            .for_each(|(id, _)| self.store(&format!("registry/{id}.toml"), "enabled = false\n"));
        self
    }

    pub fn with_state_in(name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        Self { state: home.join(name), home, _folder: folder }
    }

    /// With the test server registered as `t`, and running.
    pub fn running(settings: &[&str]) -> Self {
        let world = Self::new();
        world.register("t", settings, "");
        world.ok(&["start", "t"]);
        world
    }

    /// Any program, in this world's environment.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &self.home);
        command
            .env("CHAT_LOOP_LOCAL_TOOLS_STATE_DIR", &self.state)
            .current_dir(&self.home)
            .stdin(Stdio::null());
        command
    }

    /// It has a process group of its own. The tests' group may be orphaned, as under `setsid`, and the kernel then
    /// hangs up on a frozen member when another test's server leaves that group.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(PROGRAM);
        command.args(args).process_group(0);
        command
    }

    /// The exit code, and the one line that it must print.
    #[track_caller]
    pub fn receipt(command: &mut Command) -> (i32, Value) {
        let output = command.output().unwrap();
        let (stdout, stderr) =
            (String::from_utf8(output.stdout).unwrap(), String::from_utf8_lossy(&output.stderr));
        assert_eq!((stdout.lines().count(), stderr.as_ref()), (1, ""), "{stdout}");
        let receipt = serde_json::from_str(&stdout).unwrap();
        super::schema::check_receipt(&receipt);
        (output.status.code().unwrap(), receipt)
    }

    #[track_caller]
    pub fn exits(&self, code: i32, args: &[&str]) -> Value {
        let (actual, receipt) = Self::receipt(&mut self.command(args));
        assert_eq!(actual, code, "{args:?}: {receipt}");
        receipt
    }

    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> Value {
        self.exits(0, args)
    }

    /// The output of a command that succeeds and prints no receipt.
    #[track_caller]
    pub fn printed(&self, args: &[&str]) -> String {
        let output = self.command(args).output().unwrap();
        assert!(output.status.success(), "{args:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// The receipt of a command that names no server, without the results of the built-in ones.
    #[track_caller]
    pub fn own(&self, code: i32, args: &[&str]) -> Value {
        let (mut receipt, builtins) = (self.exits(code, args), builtins("registry"));
        receipt["results"]
            .as_array_mut()
            .unwrap()
            .retain(|result| builtins.iter().all(|(id, _)| result["toolId"] != *id));
        receipt
    }

    /// The only result of a command that exits with `code`.
    #[track_caller]
    pub fn result(&self, code: i32, args: &[&str]) -> Value {
        self.exits(code, args)["results"][0].take()
    }

    pub fn status(&self, id: &str) -> Value {
        Self::receipt(&mut self.command(&["status", id])).1["results"][0].take()
    }

    #[track_caller]
    pub fn await_state(&self, id: &str, state: &str) {
        super::eventually(&format!("{id} is {state}"), || self.status(id)["after"] == state);
    }

    /// A server may be at work a moment before the supervisor has heard of its pid.
    #[track_caller]
    pub fn pid(&self, id: &str) -> i32 {
        let mut pid = None;
        super::eventually(&format!("{id} has a pid"), || {
            pid = self.status(id)["pid"].as_i64();
            pid.is_some()
        });
        pid.unwrap() as i32
    }

    #[track_caller]
    pub fn await_successor(&self, id: &str, old_pid: i32) {
        super::eventually(&format!("{id} runs again"), || {
            let status = self.status(id);
            status["after"] == "RUNNING" && status["pid"] != old_pid
        });
    }

    pub fn manager_pid(&self) -> Option<i32> {
        Self::receipt(&mut self.command(&["status"])).1["managerPid"].as_i64().map(|pid| pid as i32)
    }

    /// A path in HOME, as text.
    pub fn path(&self, name: &str) -> String {
        self.home.join(name).to_str().unwrap().to_owned()
    }

    /// Writes a file in HOME, and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        fs::create_dir_all(self.home.join(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    /// Has another process copy a program into HOME, and returns its path. A child that another thread is just
    /// starting would share our descriptor, and a file that is open for writing cannot be run.
    pub fn install(&self, source: impl AsRef<Path>, name: &str) -> String {
        fs::create_dir_all(self.home.join(name).parent().unwrap()).unwrap();
        assert!(self.program("install").arg(source.as_ref()).arg(name).status().unwrap().success());
        self.path(name)
    }

    /// Puts copies of the programs in `bin`.
    pub fn install_programs(&self) {
        for name in ["chatloop-tools", "chatloop-relay", "chatloop-window"] {
            self.install(Path::new(PROGRAM).with_file_name(name), &format!("bin/{name}"));
        }
    }

    pub fn executable(&self, name: &str, script: &str) -> String {
        self.install(self.write("source", script), name)
    }

    /// A file in HOME, which is empty until it exists.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn folder(&self, name: &str) -> String {
        fs::create_dir_all(self.path(name)).unwrap();
        self.path(name)
    }

    /// Writes a file in the state directory in one step, so that nothing which watches it finds it empty.
    pub fn store(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.state.join(name);
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap()).unwrap();
        fs::rename(self.write("draft", contents), path).unwrap();
    }

    pub fn stored(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.state.join(name)).unwrap_or_default()).into_owned()
    }

    /// Writes an entry for the test server. It keeps a journal, and lists the tools in `<id>.tools`.
    pub fn register(&self, id: &str, settings: &[&str], keys: &str) {
        let own = [
            format!("name={id}"),
            format!("journal={}.journal", self.path(id)),
            format!("tools={}.tools", self.path(id)),
        ];
        let args: Vec<_> = own.iter().map(String::as_str).chain(settings.iter().copied()).collect();
        self.register_command(id, &example("test-server"), &args, keys);
    }

    pub fn register_command(&self, id: &str, command: &str, args: &[&str], keys: &str) {
        self.store(
            &format!("registry/{id}.toml"),
            format!("command = {}\nargs = {}\n{keys}\n", json!(command), json!(args)),
        );
    }

    /// As [`Self::register`], pinned and on demand, with an empty journal.
    pub fn on_demand(&self, id: &str, settings: &[&str], keys: &str) {
        self.register(id, settings, &format!("start = \"on-demand\"\n{keys}"));
        self.ok(&["pin", id]);
        self.write(&format!("{id}.journal"), "");
    }

    /// The lines of a test server's journal that mention `part`.
    pub fn journal(&self, id: &str, part: &str) -> Vec<String> {
        let journal = self.read(&format!("{id}.journal"));
        journal.lines().filter(|line| line.contains(part)).map(str::to_owned).collect()
    }

    #[track_caller]
    pub fn await_journal(&self, id: &str, part: &str, count: usize) {
        super::eventually(&format!("{id} has read {part} {count} times"), || {
            self.journal(id, part).len() >= count
        });
    }

    pub fn client(&self) -> Client {
        self.client_of(Era::Handshake)
    }

    /// A client of a gateway that has this profile.
    pub fn client_under(&self, profile: &str, era: Era) -> Client {
        self.store("profiles/p.toml", profile);
        Client::spawn(self.command(&["mcp", "--profile", "p"])).introduced(era, json!({}))
    }

    pub fn client_of(&self, era: Era) -> Client {
        self.client_with(era, json!({}))
    }

    pub fn client_with(&self, era: Era, capabilities: Value) -> Client {
        Client::spawn(self.command(&["mcp"])).introduced(era, capabilities)
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let _ = self.command(&["shutdown"]).output();
    }
}
