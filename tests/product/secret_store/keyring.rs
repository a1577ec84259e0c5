//! A real gnome-keyring, on a D-Bus of its own.

use std::fs::File;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use rustix::process::Signal;
use serde_json::json;

use super::{VALUE, files_with, piping, whoami, window};
use crate::harness::http::Background;
use crate::harness::processes::Known;
use crate::harness::{Client, Era, World, assert_has, assert_mentions, eventually};
use crate::login::{finish_login, provider, redirected};

const BUS: &str = "DBUS_SESSION_BUS_ADDRESS";

struct Desktop {
    keyring: Background,
    _bus: Background,
    world: World,
}

fn address(world: &World) -> String {
    format!("unix:path={}", world.path("bus"))
}

impl Desktop {
    /// The bus has no folder of services, so it starts nothing by itself.
    fn new() -> Self {
        let world = World::new();
        let policy = r#"<policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>"#;
        let config = format!(
            "<busconfig><type>session</type><listen>{}</listen>{policy}</busconfig>",
            address(&world)
        );
        let quiet = |command: &mut Command| {
            Background(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
        };
        let _bus = quiet(world.program("dbus-daemon").args([
            "--nofork",
            "--config-file",
            &world.write("bus.xml", config),
        ]));
        eventually("the bus listens", || std::os::unix::net::UnixStream::connect(world.path("bus")).is_ok());
        let mut keyring = world.program("gnome-keyring-daemon");
        keyring.args(["--foreground", "--unlock", "--components=secrets"]).env(BUS, address(&world));
        let keyring = quiet(keyring.stdin(File::open(world.write("password", "made-up")).unwrap()));
        let desktop = Self { keyring, _bus, world };
        eventually("the keyring is unlocked", || {
            let mut store = desktop.secret_tool(&["store", "--label=first", "first", "item"]);
            store
                .stdin(File::open(desktop.world.path("password")).unwrap())
                .output()
                .unwrap()
                .status
                .success()
        });
        desktop
    }

    fn secret_tool(&self, args: &[&str]) -> Command {
        let mut command = self.world.program("secret-tool");
        command.args(args).env(BUS, address(&self.world));
        command
    }

    /// What GNOME's own client finds.
    fn stored(&self, account: &str) -> String {
        String::from_utf8(self.secret_tool(&["lookup", "username", account]).output().unwrap().stdout)
            .unwrap()
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.world.command(args);
        command.env(BUS, address(&self.world));
        command
    }

    #[track_caller]
    fn exits(&self, code: i32, args: &[&str]) -> serde_json::Value {
        let (actual, receipt) = piping(&self.world, VALUE, &mut self.command(args));
        assert_eq!(actual, code, "{receipt}");
        receipt
    }
}

#[test]
#[ignore = "needs gnome-keyring"]
fn a_secret_in_the_keyring_reaches_entries_and_windows_and_is_in_no_file() {
    let desktop = Desktop::new();
    let world = &desktop.world;
    assert_has(&desktop.exits(0, &["secret", "set", "github"])["results"], json!([{"store": "keyring"}]));
    assert_eq!(desktop.stored("github"), VALUE);

    world.register("t", &[], "env.A = '${secret:github}'");
    desktop.exits(0, &["start", "t"]);
    let env = world.client().whoami("t")["env"].take();
    assert!(env["A"] == VALUE && env[BUS].is_null(), "{env}");
    let mut run = window(world, &["--secret", "A=github"]);
    run.env(BUS, address(world));
    assert_eq!(whoami(&mut Client::spawn(run).introduced(Era::Handshake, json!({})))["env"]["A"], VALUE);
    assert_eq!(files_with(world, "made-up"), "");

    desktop.exits(0, &["secret", "set", "github", "--store", "file"]);
    assert_eq!(
        (desktop.stored("github"), files_with(world, "made-up")),
        ("".into(), "./secrets.json\n".into())
    );
    desktop.exits(0, &["secret", "set", "github", "--store", "keyring"]);
    assert_eq!((desktop.stored("github"), files_with(world, "made-up")), (VALUE.into(), "".into()));

    assert!(desktop.secret_tool(&["clear", "username", "github"]).status().unwrap().success());
    assert_mentions(desktop.exits(5, &["restart", "t"]), &["the keyring no longer has the secret `github`"]);
    desktop.exits(0, &["secret", "set", "github"]);
    desktop.exits(0, &["secret", "remove", "github"]);
    assert_eq!(desktop.stored("github"), "");
}

#[test]
fn without_a_keyring_nothing_is_stored_and_the_file_store_is_offered() {
    let world = World::new();
    let (code, receipt) =
        piping(&world, VALUE, world.command(&["secret", "set", "a"]).env(BUS, address(&world)));
    assert_mentions(&receipt["error"], &["KEYRING_UNAVAILABLE", "--store file"]);
    assert_eq!((code, world.stored("secrets.json")), (5, "".into()));

    let server = provider(Arc::default());
    world.ok(&["add", "r", "--url", &format!("{}/mcp", server.origin)]);
    let (_, receipt) =
        World::receipt(world.command(&["login", "r", "--store", "keyring"]).env(BUS, address(&world)));
    assert_mentions(&receipt["error"], &["KEYRING_UNAVAILABLE", "--store file"]);
}

#[test]
#[ignore = "needs gnome-keyring"]
fn a_keyring_that_is_locked_or_never_answers_fails_the_start() {
    let desktop = Desktop::new();
    desktop.exits(0, &["secret", "set", "github"]);
    desktop.world.register("t", &[], "env.A = '${secret:github}'");
    let daemon = Known::child(&desktop.keyring.0);
    daemon.signal(Signal::STOP);
    assert_mentions(
        desktop.exits(5, &["start", "t"]),
        &["the keyring cannot be used", "has not answered in 20s"],
    );
    assert_eq!(desktop.world.supervisor().tree().len(), 1);
    daemon.signal(Signal::CONT);

    let mut lock = desktop.world.program("dbus-send");
    lock.args(["--print-reply", "--dest=org.freedesktop.secrets", "/org/freedesktop/secrets"]);
    lock.args([
        "org.freedesktop.Secret.Service.Lock",
        "array:objpath:/org/freedesktop/secrets/collection/login",
    ]);
    assert!(lock.env(BUS, address(&desktop.world)).output().unwrap().status.success());
    assert_mentions(desktop.exits(5, &["start", "t"]), &["the keyring cannot be used", "unlock it"]);
    assert_has(&desktop.exits(0, &["secret", "list"])["results"], json!([{"name": "github"}]));
}

#[test]
#[ignore = "needs gnome-keyring"]
fn a_login_lives_in_the_keyring_through_renewals_until_logout() {
    let (desktop, valid) = (Desktop::new(), Arc::new(AtomicU32::new(0)));
    let (world, server) = (&desktop.world, provider(valid.clone()));
    world.ok(&["add", "r", "--on-demand", "--url", &format!("{}/mcp", server.origin)]);
    let log_in = |flags: &[&str]| {
        let command = desktop.command(&[&["login", "r", "--no-browser"], flags].concat());
        assert_mentions(finish_login(command, |page| redirected(page, "code=x")), &["LOGGED_IN"]);
    };
    log_in(&["--store", "keyring"]);
    let mut client = Client::spawn(desktop.command(&["mcp"])).introduced(Era::Handshake, json!({}));
    for renewed in ["secret-refresh-2", "secret-refresh-3"] {
        valid.store(0, SeqCst);
        assert_eq!(client.text("r__do", json!({})), "done");
        assert_mentions(desktop.stored("login r"), &[renewed, "secret-of-client"]);
    }
    log_in(&[]);
    assert_eq!(files_with(world, "secret-"), "");

    desktop.exits(0, &["logout", "r"]);
    assert_mentions(client.call("r__do", json!({})), &["chatloop-tools login r"]);
    assert_eq!(desktop.stored("login r"), "");
    log_in(&["--store", "keyring"]);
    desktop.exits(0, &["remove", "r"]);
    assert_eq!(desktop.stored("login r"), "");
}
