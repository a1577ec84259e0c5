//! `secret`, and the three ways in which a server gets one.

mod commands;
// It needs D-Bus. A Mac has one Keychain for the user, which a test must not touch.
#[cfg(target_os = "linux")]
mod keyring;

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::outside::shown_after;
use crate::harness::{Client, Era, World, assert_has, assert_mentions, example};

const VALUE: &str = "made-up \"välue\" $HOME";

/// The receipt of `command`, which reads `input`.
#[track_caller]
pub fn piping(world: &World, input: impl AsRef<[u8]>, command: &mut Command) -> (i32, Value) {
    let receipt = World::receipt(command.stdin(File::open(world.write("input", input)).unwrap()));
    fs::remove_file(world.path("input")).unwrap();
    receipt
}

#[track_caller]
pub fn set_in_file(world: &World, name: &str, value: &str) -> Value {
    let (code, receipt) =
        piping(world, value, &mut world.command(&["secret", "set", name, "--store", "file"]));
    assert_eq!(code, 0, "{receipt}");
    receipt
}

/// The files of the state directory that have `text`.
pub fn files_with(world: &World, text: &str) -> String {
    let found =
        world.program("grep").args(["-rlsF", "-D", "skip", text, "."]).current_dir(&world.state).output();
    String::from_utf8(found.unwrap().stdout).unwrap()
}

fn window(world: &World, flags: &[&str]) -> Command {
    let mut command = world.command(&["run", "--name", "w"]);
    command.args(flags).args(["--", &example("test-server")]);
    command.stderr(File::create(world.path("stderr")).unwrap());
    command
}

fn whoami(client: &mut Client) -> Value {
    serde_json::from_str(&client.text("whoami", json!({}))).unwrap()
}

#[test]
fn a_secret_in_the_file_store_reaches_its_server_and_no_other_file_or_receipt() {
    let world = World::new();
    let added = set_in_file(&world, "github", &format!("\u{feff}{VALUE}\r\n"));
    assert_has(&added["results"], json!([{"name": "github", "store": "file", "outcome": "ADDED"}]));
    assert_eq!(world.state.join("secrets.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    world.on_demand("t", &[], "env.A = 'Bearer ${secret:github}'\nenv.B = '${secret:-unset}${cmd:-}'");
    let mut client = world.client();
    assert_has(&client.whoami("t")["env"], json!({"A": format!("Bearer {VALUE}"), "B": "unset"}));
    client.text("t__shout", json!({"text": VALUE, "bytes": 1}));
    world.ok(&["stop", "t"]);
    assert_mentions(world.printed(&["logs", "t"]), &["[redacted]"]);
    assert_eq!(files_with(&world, "made-up"), "./secrets.json\n");

    let listed = world.ok(&["secret", "list"]);
    assert_has(&listed["results"], json!([{"name": "github", "usedBy": ["t"]}]));
    assert!(!format!("{added}{listed}").contains("made-up"));
    assert_eq!(
        world.printed(&["secret", "list", "--format", "text"]),
        "NAME    STORE  USED BY\ngithub  file   t\n"
    );

    // Without `--store`, it stays where it is.
    let (_, changed) = piping(&world, "second", &mut world.command(&["secret", "set", "github"]));
    assert_has(&changed["results"], json!([{"store": "file", "outcome": "CHANGED"}]));
    world.ok(&["start", "t"]);
    assert_eq!(client.whoami("t")["env"]["A"], "Bearer second");

    assert_has(&world.result(0, &["secret", "remove", "github"]), json!({"outcome": "REMOVED"}));
    assert_mentions(world.exits(2, &["secret", "remove", "github"]), &["UNKNOWN_SECRET"]);
    world.ok(&["stop", "t"]);
    assert_mentions(world.exits(1, &["doctor"]), &["`env.A` of t", "chatloop-tools secret set github"]);
    assert_mentions(world.result(5, &["start", "t"]), &["there is no secret `github`"]);
}

#[test]
fn a_value_is_hidden_at_the_prompt_and_never_taken_or_quoted_as_an_argument() {
    let world = World::new();
    for args in [&["a", "hunter2"][..], &["a=hunter2"], &["a", "--hunter2"]] {
        let refused = world.exits(2, &[&["secret", "set", "--store", "file"], args].concat());
        assert!(!refused.to_string().contains("hunter2"), "{refused}");
    }
    for input in [&b"\n"[..], b"a\0b", b"\xff", &[b'x'; 70_000]] {
        let (code, _) = piping(&world, input, &mut world.command(&["secret", "set", "a", "--store", "file"]));
        assert_eq!(code, 2);
    }
    assert_eq!(world.ok(&["secret", "list"])["results"], json!([]));

    let terminal = world.on_terminal("\"$PROGRAM\" secret set a --store file").spawn().unwrap();
    assert_mentions(shown_after(terminal, "typed\n"), &["a (hidden): ", "`a` is in the file", "${secret:a}"]);
    assert_mentions(world.stored("secrets.json"), &["\"typed\""]);
}

#[test]
fn secrets_that_are_set_at_once_are_all_kept_and_a_broken_file_is_left_alone() {
    let world = World::new();
    let set = |n: usize| {
        let mut command = world.command(&["secret", "set", &format!("s{n}"), "--store", "file"]);
        World::receipt(command.stdin(File::open(world.write(&format!("value{n}"), "made-up")).unwrap()))
    };
    std::thread::scope(|scope| (0..8).for_each(|n| drop(scope.spawn(move || set(n)))));
    assert_eq!(world.ok(&["secret", "list"])["results"].as_array().unwrap().len(), 8);

    for (text, why) in
        [(r#"{"version": 1, "secrets": "made-up"}"#, "line 1"), (r#"{"version": 2}"#, "Upgrade")]
    {
        world.store("secrets.json", text);
        let (code, receipt) = set(9);
        assert_mentions(&receipt["error"], &["secrets.json", why]);
        assert!(
            code == 5 && world.stored("secrets.json") == text && !receipt.to_string().contains("made-up")
        );
    }
}

#[test]
fn run_fetches_a_secret_for_each_process_and_shares_only_among_equal_values() {
    let world = World::new();
    set_in_file(&world, "github", VALUE);
    set_in_file(&world, "B", "by its own name");
    let open = |share| {
        let command = window(&world, &["--secret", "A=github", "--secret", "B", "--share", share]);
        Client::spawn(command).introduced(Era::Handshake, json!({}))
    };
    let mut private = open("client");
    assert_has(&whoami(&mut private)["env"], json!({"A": VALUE, "B": "by its own name"}));
    private.text("shout", json!({"text": VALUE, "bytes": 1}));
    let [mut first, mut second] = [open("all"), open("all")];
    let shared = whoami(&mut first)["pid"].take();
    assert_eq!(whoami(&mut second)["pid"], shared);

    set_in_file(&world, "github", "rotated");
    let later = whoami(&mut open("all"));
    assert!(later["env"]["A"] == "rotated" && later["pid"] != shared, "{later}");
    world.ok(&["restart", "w"]);
    assert_eq!(whoami(&mut private)["env"]["A"], "rotated");
    assert_mentions(world.printed(&["logs", "w"]), &["[redacted]"]);
    assert_eq!(files_with(&world, "made-up"), "");
}

#[test]
fn run_never_starts_a_server_without_its_secret() {
    let world = World::new();
    let mut client = Client::spawn(window(&world, &["--secret", "A=missing"]));
    assert_eq!(client.exit_code(), Some(126));
    assert_mentions(world.read("stderr"), &["chatloop-tools secret set missing"]);

    let mut command = window(&world, &["--secret", "A"]);
    command.env("CHAT_LOOP_LOCAL_TOOLS_STATE_DIR", world.write("a file", "") + "/state");
    assert_eq!(Client::spawn(command).exit_code(), Some(126));
    assert_mentions(world.read("stderr"), &["the server cannot be run", "a file/state"]);
}
