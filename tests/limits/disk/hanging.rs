//! A lookup or a read that never returns holds up only the command that needs it. A named pipe stands in for the file.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Stdio;

use rustix::fs::{Mode, OFlags};
use serde_json::json;

use super::Installation;
use crate::harness::http::Background;
use crate::harness::{assert_has, eventually, example};

/// Returns once something has opened the pipe. Its read lasts until the result is dropped.
fn await_reader(pipe: &Path) -> File {
    let mut writer = None;
    eventually("something reads the pipe", || {
        writer =
            rustix::fs::open(pipe, OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()).ok();
        writer.is_some()
    });
    writer.unwrap().into()
}

#[test]
#[ignore = "needs unshare, nsenter and user namespaces"]
fn a_name_that_never_resolves_holds_up_only_its_own_start() {
    let it = Installation::running();
    it.world.write("nsswitch.conf", "hosts: files\n");
    it.shell(
        "mkfifo hosts && mount --bind hosts /etc/hosts && mount --bind nsswitch.conf /etc/nsswitch.conf",
    );
    let entry =
        "command = 'sleep'\nargs = ['300']\nready.http = 'http://slow.invalid/'\nstart_timeout = '10m'";
    fs::write(it.disk.path("registry/p.toml"), entry).unwrap();
    let _start = Background(it.command(&["start", "p"]).stdout(Stdio::null()).spawn().unwrap());
    let _lookup = await_reader(&it.world.home.join("hosts"));
    it.client().assert_echoes("t");
    assert_has(
        &it.exits(0, &["stop", "p"]),
        json!({"results": [{"before": "STARTING", "outcome": "STOPPED"}]}),
    );
}

#[test]
#[ignore = "needs unshare, nsenter and user namespaces"]
fn a_check_for_an_update_that_never_ends_holds_up_nothing() {
    let it = Installation::running();
    it.exits(0, &["add", "u", "--", &example("test-server")]);
    it.shell(r#"cd "$CHAT_LOOP_LOCAL_TOOLS_STATE_DIR/tools/u" && rm sources.json && mkfifo sources.json"#);
    let caller = json!({"client": "c", "cwd": {"Unix": b"/"}, "env": {}});
    let mut gateway = UnixStream::connect(it.disk.path("control.sock")).unwrap();
    writeln!(gateway, "{}", json!({"protocol": 1, "request": {"look": {"id": "u", "caller": caller}}}))
        .unwrap();
    let _check = await_reader(&it.disk.path("tools/u/sources.json"));
    it.client().assert_echoes("t");
    assert_has(&it.exits(0, &["remove", "u"]), json!({"results": [{"outcome": "REMOVED"}]}));
}
