//! `${cmd:…}`

use serde_json::json;

use super::{files_with, set_in_file};
use crate::harness::processes::{Known, assert_gone};
use crate::harness::{SETSID, World, assert_has, assert_mentions, example};

#[test]
#[ignore = "needs pass and GnuPG"]
fn pass_gives_a_server_its_password() {
    let world = World::new();
    let script = "gpg --batch --passphrase '' --quick-generate-key test future-default default && pass init test \
                  && printf 'made-up-password\\nuser: someone\\n' | pass insert -m 'work/git hub'; \
                  made=$?; gpgconf --kill all; exit $made";
    let store = [("PASSWORD_STORE_DIR", world.path("passwords"))];
    let made = world.program("sh").args(["-c", script]).envs(store.clone()).output().unwrap();
    assert!(made.status.success(), "{made:?}");

    world.register("t", &[], r#"env.A = "${cmd:pass show 'work/git hub' | head -n 1}""#);
    assert_mentions(world.result(5, &["start", "t"]), &["`env.A` of t", "its command has printed nothing"]);
    assert_eq!(World::receipt(world.command(&["start", "t"]).envs(store)).0, 0);
    assert_eq!(world.client().whoami("t")["env"]["A"], "made-up-password");
    assert_eq!(files_with(&world, "made-up-password"), "");
}

#[test]
fn a_command_runs_once_for_a_start_and_never_for_doctor_or_a_running_server() {
    let world = World::new();
    let reference = "${cmd:echo ran >> runs; echo value}";
    world.register("t", &[], &format!("env.A = '{reference}'\nenv.B = '<{reference}>'"));
    world.ok(&["doctor"]);
    world.ok(&["start", "t"]);
    world.ok(&["start", "t"]);
    assert_has(&world.client().whoami("t")["env"], json!({"A": "value", "B": "<value>"}));
    assert_eq!(world.read("runs"), "ran\n");
}

#[test]
fn a_command_that_fails_is_explained_without_its_words_or_its_output() {
    let world = World::new();
    for (line, why) in [
        ("echo hunter2; echo hunter2 >&2; exit 3", "exited with status 3"),
        ("no-such-program hunter2", "exited with status 127"),
        ("read -r hunter2 </dev/tty", "exited with status"),
        ("yes hunter2", "more than 1 MiB"),
        (r#"printf "hunter2\0""#, "other than text"),
    ] {
        world.register("t", &[], &format!("env.A = '${{cmd:{line}}}'"));
        let result = world.result(5, &["start", "t"]);
        assert_mentions(&result, &["START_FAILED", "`env.A` of t", why]);
        assert!(!result.to_string().contains("hunter2"), "{result}");
    }
    assert_eq!(files_with(&world, "hunter2"), "./registry/t.toml\n");
}

#[test]
fn a_command_that_waits_for_good_is_ended_with_all_that_it_started() {
    let world = World::running(&[]);
    world.register("slow", &[], &format!("env.A = \"${{cmd:{SETSID} sleep 600 & echo $! > pid; wait}}\""));
    std::thread::scope(|scope| {
        let start = scope.spawn(|| world.result(5, &["start", "slow"]));
        crate::harness::eventually("the command runs", || world.read("pid").ends_with('\n'));
        let sleeper = Known::of(world.read("pid").trim().parse().unwrap()).unwrap();
        world.client().assert_echoes("t");
        assert_mentions(start.join().unwrap(), &["its command has not answered in 20s"]);
        assert_gone(&[sleeper]);
    });
}

#[test]
fn no_key_of_an_imported_file_runs_a_command_or_reads_a_secret() {
    let world = World::new();
    set_in_file(&world, "github", "made-up");
    let texts = json!({
        "A": "${cmd:touch ran}", "B": "$${cmd:touch ran}", "C": "${secret:github}", "D": "${UNSET:-$}{cmd:touch ran}",
        "E": "${env:cmd:touch ran}", "F": "${UNSET:-${cmd:touch ran}}",
    });
    let server =
        json!({"command": example("test-server"), "args": ["x=${USER:-}${cmd:touch ran}"], "env": texts});
    let file = world.write("servers.json", json!({"mcpServers": {"t": server}}).to_string());
    world.ok(&["import", &file]);
    let env = world.client().whoami("t")["env"].take();
    assert_has(&env, json!({"A": texts["A"], "B": texts["B"], "C": texts["C"], "E": texts["E"]}));

    for line in [
        "bearer_token_env_var = 'cmd:touch ran'",
        "bearer_token_env_var = 'secret:github'",
        "bearer_token_env_var = 'HOME}${cmd:touch ran'",
        "env_http_headers.A = 'cmd:touch ran'",
        "env_http_headers.A = 'cmd:touch ran}${HOME'",
    ] {
        world.write(".codex/config.toml", format!("[mcp_servers.r]\nurl = 'http://127.0.0.1:1/'\n{line}\n"));
        let (_, receipt) = World::receipt(&mut world.command(&["import", "codex"]));
        assert_mentions(receipt, &["would run a command, or read one of your secrets"]);
    }
    assert!(!world.home.join("ran").exists() && !world.state.join("registry/r.toml").exists());
}
