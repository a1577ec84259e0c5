//! The installation that the storm rages over, and what it takes to get its servers running again.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::harness::disk::SmallDisk;
use crate::harness::{PROGRAM, World, builtins, example};

/// Room for every log at its greatest size.
const DISK_MIB: u32 = 96;

pub struct Server {
    pub id: &'static str,
    pub era: &'static str,
    /// The keys of its entry, or the flags of its `run`.
    keys: &'static str,
}

/// `stubborn` outlasts its input and TERM, and so does its descendant.
pub const SERVERS: [Server; 4] = [
    Server { id: "manual", era: "handshake", keys: "" },
    Server { id: "lazy", era: "stateless", keys: "start = 'on-demand'" },
    Server { id: "stubborn", era: "handshake", keys: "start = 'on-demand'\nstop_timeout = '100ms'" },
    Server { id: "own", era: "stateless", keys: "start = 'on-demand'\nshare = 'client'" },
];

/// The servers that `run` stands in for, one for each window.
pub const WINDOWS: [Server; 4] = [
    Server { id: "private", era: "handshake", keys: "--share=client" },
    Server { id: "eager", era: "stateless", keys: "--eager" },
    Server { id: "shared", era: "handshake", keys: "--share=all" },
    Server { id: "shared", era: "handshake", keys: "--share=all" },
];

pub struct Ground {
    pub disk: SmallDisk,
    /// Held while the disk is full.
    pub ballast: Mutex<()>,
    pub world: World,
    program: String,
    /// The gateways and windows that the storm has set out to end.
    pub doomed: Mutex<HashSet<i32>>,
}

impl Ground {
    pub fn new() -> Self {
        let program = std::env::var("STORM_PROGRAM").unwrap_or(PROGRAM.into());
        let world = World::with_builtins();
        let disk = SmallDisk::new(&world, DISK_MIB);
        let ground = Self { disk, ballast: Mutex::default(), world, program, doomed: Mutex::default() };
        for (id, _) in builtins("registry") {
            assert_eq!(ground.run(&["disable", &id])["status"], "OK");
        }
        for server in &SERVERS {
            ground.write_entry(server, "");
            assert_eq!(ground.run(&["start", server.id])["status"], "OK");
        }
        ground
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.disk.program(&self.world, &self.program);
        command.args(args);
        command
    }

    pub fn window(&self, server: &Server) -> Command {
        let mut command =
            self.command(&["run", "--name", server.id, server.keys, "--", &example("storm-server")]);
        command.arg(&self.world.home).args([server.id, server.era]).stderr(Stdio::null());
        command
    }

    /// Whatever goes wrong around it, a command answers with one receipt.
    pub fn run(&self, args: &[&str]) -> Value {
        World::receipt(&mut self.command(args)).1
    }

    /// In one step. A full disk leaves the entry as it was.
    pub fn write_entry(&self, server: &Server, more: &str) {
        let (program, folder) = (example("storm-server"), self.world.home.to_str().unwrap());
        let script = if server.id == "stubborn" { r#"trap '' TERM; exec "$@""# } else { r#"exec "$@""# };
        let company = if server.id == "own" { "one-each" } else { "alone" };
        let args = ["-c", script, "sh", &program, folder, server.id, server.era, company];
        let write = || {
            let mut draft = tempfile::NamedTempFile::new_in(self.disk.path(""))?;
            writeln!(draft, "command = 'sh'\nargs = {}\n{}\n{more}", json!(args), server.keys)?;
            fs::rename(draft.path(), self.disk.path(&format!("registry/{}.toml", server.id)))
        };
        if let Err(error) = write() {
            assert_eq!(error.kind(), io::ErrorKind::StorageFull);
        }
    }

    /// Does what the receipts tell a person to, and says whether the server is then up.
    pub fn nurse(&self, server: &Server) -> bool {
        let mut started = self.run(&["start", server.id]);
        // What outlives both supervisor and keeper waits for a `stop`.
        if started["results"][0]["after"] == "UNKNOWN" || self.has_unknown_instance(server) {
            self.run(&["stop", server.id]);
            started = self.run(&["start", server.id]);
        }
        started["status"] == "OK"
    }

    fn has_unknown_instance(&self, server: &Server) -> bool {
        let status = self.run(&["status", server.id]);
        status["results"][0]["instances"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|one| one["state"] == "UNKNOWN")
    }
}

impl Drop for Ground {
    fn drop(&mut self) {
        let _ = self.command(&["shutdown"]).output();
    }
}
