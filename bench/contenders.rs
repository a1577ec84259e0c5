//! What can stand between a client and the echo server: byte copiers, ourselves, and two other gateways.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;

use super::client::Client;
use super::memory::Memory;
use super::site::{self, Site};

pub struct Contender {
    pub name: &'static str,
    /// What it puts before the names of the echo server's tools.
    pub prefix: &'static str,
    /// One that is far slower gets this many times fewer calls.
    pub handicap: usize,
    site: Site,
    command: Vec<String>,
    daemon: Daemon,
}

/// The process in a call's path besides the one that the client starts.
enum Daemon {
    None,
    /// The child of that one.
    Below,
    Supervisor(u64),
    Own(Child),
}

fn this_program() -> String {
    std::env::current_exe().unwrap().to_str().unwrap().into()
}

fn echo_server() -> Vec<String> {
    vec![this_program(), "echo".into(), "handshake".into()]
}

fn peer(program: &str) -> String {
    let path = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(".outside/peers").join(program);
    assert!(path.exists(), "{} is missing: run bin/bench", path.display());
    path.to_str().unwrap().into()
}

impl Contender {
    fn new(name: &'static str, site: Site, command: &[&str], daemon: Daemon) -> Self {
        Self {
            name,
            prefix: "",
            handicap: 1,
            site,
            command: command.iter().map(|&word| word.into()).collect(),
            daemon,
        }
    }

    pub fn floor(program: &Path) -> Self {
        let bench = &this_program();
        Self::new(
            "Floor",
            Site::new(program),
            &[bench, "copy", bench, "copy", bench, "echo", "handshake"],
            Daemon::Below,
        )
    }

    pub fn ours(program: &Path) -> Self {
        let site = Site::new(program);
        site.run(&["add", "e", "--", &this_program(), "echo", "handshake"]);
        let supervisor = Daemon::Supervisor(site.run(&["start", "e"])["managerPid"].as_u64().unwrap());
        let program = program.canonicalize().unwrap();
        let mut ours = Self::new("chatloop-tools", site, &[program.to_str().unwrap(), "mcp"], supervisor);
        ours.prefix = "e__";
        ours
    }

    pub fn copier(program: &Path) -> Self {
        let bench = &this_program();
        Self::new("Copier", Site::new(program), &[bench, "copy", bench, "echo", "handshake"], Daemon::None)
    }

    /// `run`, as a user writes it into a client's file.
    pub fn run(program: &Path) -> Self {
        let program = program.canonicalize().unwrap();
        let command = [program.to_str().unwrap(), "run", "--", &this_program(), "echo", "handshake"];
        Self::new("run", Site::new(program.as_ref()), &command, Daemon::None)
    }

    /// `run`, behind the launcher that `setup` writes.
    pub fn launcher(program: &Path) -> Self {
        let site = Site::new(program);
        let command = site.set_up(&[("e", echo_server())]).remove(0);
        Self::new("Launcher", site, &command.iter().map(String::as_str).collect::<Vec<_>>(), Daemon::None)
    }

    pub fn rmcp_mux(program: &Path) -> Self {
        let site = Site::new(program);
        let socket = site.home().join("mux.sock");
        let mut command = site.program(peer("bin/rmcp-mux"));
        command.args(["--max-request-bytes", "67108864", "--log-level", "error", "--socket"]).arg(&socket);
        command.args(["--cmd", &this_program(), "--", "echo", "handshake"]).stdout(Stdio::null());
        let daemon = Daemon::Own(command.spawn().unwrap());
        let mux = Self::new(
            "rmcp-mux",
            site,
            &[&peer("bin/rmcp-mux-proxy"), "--socket", socket.to_str().unwrap()],
            daemon,
        );
        let give_up = Instant::now() + Duration::from_secs(20);
        while !socket.exists() {
            assert!(Instant::now() < give_up, "rmcp-mux does not listen");
            std::thread::sleep(Duration::from_millis(10));
        }
        mux
    }

    pub fn fastmcp(program: &Path) -> Self {
        let site = Site::new(program);
        let servers =
            json!({"mcpServers": {"e": {"command": this_program(), "args": ["echo", "handshake"]}}});
        std::fs::write(site.home().join("mcp.json"), servers.to_string()).unwrap();
        let command = [
            "env",
            "FASTMCP_CHECK_FOR_UPDATES=off",
            &peer("venv/bin/fastmcp"),
            "run",
            "mcp.json",
            "--no-banner",
            "--log-level",
            "ERROR",
        ];
        let mut fastmcp = Self::new("FastMCP", site, &command, Daemon::None);
        fastmcp.handicap = 100;
        fastmcp
    }

    /// A client of it, and the seconds until that had the tool list.
    pub fn launch(&self) -> (Client, f64) {
        let mut command: Command = self.site.program(&self.command[0]);
        command.args(&self.command[1..]);
        Client::launch(command, false)
    }

    pub fn runs_the_server(&self) -> bool {
        self.site.processes().iter().any(|process| process.cmdline().is_ok_and(|line| line == echo_server()))
    }

    /// Of each process between `client` and the server.
    pub fn memory(&self, client: &Client) -> Vec<Memory> {
        let first = client.child.id().into();
        let second = match &self.daemon {
            Daemon::None => None,
            Daemon::Below => Some(site::only_child(first)),
            Daemon::Supervisor(pid) => Some(*pid),
            Daemon::Own(child) => Some(child.id().into()),
        };
        [first].into_iter().chain(second).map(Memory::of).collect()
    }
}

impl Drop for Contender {
    fn drop(&mut self) {
        // Its server exits at the end of its input.
        if let Daemon::Own(child) = &mut self.daemon {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }
}
