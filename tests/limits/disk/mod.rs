//! A disk that is full, read-only or does not answer.

mod hanging;
mod read_only;

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::disk::SmallDisk;
use crate::harness::processes::{Known, assert_gone};
use crate::harness::{Client, Era, PROGRAM, World, assert_has, assert_mentions, eventually, example};

struct Installation {
    disk: SmallDisk,
    world: World,
}

impl Installation {
    /// With the test server registered as `t`, and running.
    fn running() -> Self {
        let world = World::with_builtins();
        let installation = Self { disk: SmallDisk::new(&world, 1), world };
        installation.exits(0, &["add", "t", "--", &example("test-server")]);
        installation.exits(0, &["start", "t"]);
        installation
    }

    /// It has no capabilities, so the modes of files bind it even if the tests run as root.
    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.disk.program(&self.world, "setpriv");
        command.args(["--bounding-set=-all", "--inh-caps=-all", PROGRAM]).args(args);
        command
    }

    #[track_caller]
    fn exits(&self, code: i32, args: &[&str]) -> Value {
        let (actual, receipt) = World::receipt(&mut self.command(args));
        assert_eq!(actual, code, "{args:?}: {receipt}");
        receipt
    }

    /// Runs a script in HOME, as the root of the namespace.
    #[track_caller]
    fn shell(&self, script: &str) {
        assert!(self.disk.program(&self.world, "sh").args(["-c", script]).status().unwrap().success());
    }

    fn client(&self) -> Client {
        Client::spawn(self.command(&["mcp"])).introduced(Era::Handshake, json!({}))
    }

    fn server(&self, id: &str) -> Known {
        self.world.process_in(&self.exits(0, &["status", id])["results"][0]["pid"])
    }
}

impl Drop for Installation {
    fn drop(&mut self) {
        let _ = self.command(&["shutdown"]).output();
    }
}

#[test]
#[ignore = "needs unshare, nsenter and user namespaces"]
fn on_a_full_disk_calls_and_stop_work_no_file_is_damaged_and_the_rest_says_why() {
    let (it, server) = (Installation::running(), example("test-server"));
    it.exits(0, &["add", "u", "--", &server]);
    let (disk, tree, mut client) = (&it.disk, [it.server("t")], it.client());
    let audit = || fs::read_to_string(disk.path("audit.jsonl")).unwrap_or_default();
    client.assert_echoes("t");
    eventually("the call is in the audit log", || audit().ends_with('\n'));
    let stored = || {
        ["registry", "snapshots"].map(|folder| {
            let files = fs::read_dir(disk.path(folder)).unwrap().map(|file| file.unwrap().path());
            files
                .map(|path| (fs::read_to_string(&path).unwrap(), path))
                .collect::<std::collections::BTreeSet<_>>()
        })
    };
    let before = stored();

    disk.fill();
    assert_eq!(client.text("t__shout", json!({"bytes": 100_000})), "done");
    eventually("the audit log has reached the end of its page", || {
        client.assert_echoes("t");
        audit().len() >= procfs::page_size() as usize
    });
    for args in [&["add", "v", "--", &server][..], &["disable", "u"], &["disable", "t"], &["start", "u"]] {
        assert_mentions(it.exits(5, args), &["IO_ERROR", "No space left", "free space"]);
    }
    assert_eq!(stored(), before);
    client.assert_echoes("t");
    assert_has(&it.exits(0, &["stop", "t"]), json!({"results": [{"outcome": "STOPPED"}]}));
    assert_gone(&tree);

    disk.free();
    it.exits(0, &["start", "u"]);
    client.assert_echoes("u");
    eventually("the next record has a line of its own", || {
        audit()
            .lines()
            .last()
            .and_then(|line| serde_json::from_str::<Value>(line).ok())
            .is_some_and(|record| record["tool"] == "u")
    });
}

#[test]
#[ignore = "needs unshare, nsenter and user namespaces"]
fn on_a_full_disk_a_stop_with_a_request_id_acts_once_and_holds_an_on_demand_server() {
    let it = Installation::running();
    it.exits(0, &["enable", "t", "--on-demand"]);
    // What a server frees when it ends must not make room for the record.
    it.shell(r#"cd "$CHAT_LOOP_LOCAL_TOOLS_STATE_DIR" && ln tools/t/owner.json kept"#);
    let tree = [it.server("t")];
    it.disk.fill();
    assert_mentions(it.exits(5, &["restart", "t", "--request-id", "r1"]), &["IO_ERROR", "No space left"]);
    assert!(tree[0].is_alive());

    let stop = || it.exits(0, &["stop", "t", "--request-id", "r2"]);
    let stopped = stop();
    assert_has(&stopped, json!({"results": [{"outcome": "STOPPED", "startsOnCall": false}]}));
    assert_gone(&tree);

    it.exits(0, &["reload"]);
    it.disk.free();
    assert_eq!(it.client().text("t__echo", json!({})), "TOOL_UNAVAILABLE");
    it.exits(0, &["start", "t"]);
    assert_eq!(stop(), stopped);
    let tree = [it.server("t")];
    it.disk.fill();
    it.exits(0, &["shutdown", "--request-id", "r3"]);
    assert_gone(&tree);
}
