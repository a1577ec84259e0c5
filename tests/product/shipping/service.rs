//! The files are read by systemd and by Python, and their commands run. No service is ever installed.

use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::printed;
use crate::harness::http::Background;
use crate::harness::processes::{Known, assert_gone};
use crate::harness::{PROGRAM, World, assert_has, assert_mentions, eventually};

const ODD: &str = "a b %h & <é> ;";
/// With what systemd refuses in the name of a program.
const ODDER: &str = r#"a b %h & <é> ; $HOME ${X} ' " \"#;

/// A world with this name in its state directory and in the program's place on PATH, and what it prints.
fn print(launcher: &str, name: &str) -> (World, String) {
    let world = World::with_state_in(&format!("{name}/state")).without_builtins();
    std::os::unix::fs::symlink(PROGRAM, world.path(&format!("{name}/chatloop-tools"))).unwrap();
    let file = printed(world.command(&["service", launcher]).env("PATH", world.path(name)));
    (world, file)
}

/// Runs it with no more environment than the service names, and waits until it is the supervisor.
fn launch(world: &World, words: &[String], (name, value): (&str, &str)) -> Background {
    let mut command = Command::new(&words[0]);
    let service = Background(command.args(&words[1..]).env_clear().env(name, value).spawn().unwrap());
    eventually("it is the supervisor", || world.manager_pid() == Some(service.0.id().cast_signed()));
    service
}

/// For these files, systemd's quoting is a shell's.
fn setting(unit: &str, key: &str) -> Vec<String> {
    let value = unit.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('=')).unwrap();
    shlex::split(&value.replace("%%", "%")).unwrap()
}

#[test]
fn the_units_command_is_the_supervisor_reloads_and_ends_its_servers_on_term() {
    for name in [ODD, ODDER] {
        let (world, unit) = print("systemd", name);
        let words = |key| Vec::from_iter(setting(&unit, key).iter().map(|word| word.replace("$$", "$")));
        let mut service =
            launch(&world, &words("ExecStart"), setting(&unit, "Environment")[0].split_once('=').unwrap());
        world.register("t", &[], "");
        world.ok(&["start", "t"]);
        assert_mentions(world.exits(3, &["supervise"]), &["runs already", "chatloop-tools shutdown"]);
        let reload = words("ExecReload");
        let (_, receipt) = World::receipt(world.program(&reload[0]).args(&reload[1..]));
        assert_has(&receipt, json!({"managerPid": service.0.id(), "results": [{"outcome": "RELOADED"}]}));

        let supervisor = Known::child(&service.0);
        let tree = supervisor.tree();
        supervisor.signal(Signal::TERM);
        assert!(service.0.wait().unwrap().success());
        assert_gone(&tree);
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs systemd-analyze"]
fn systemd_reads_the_unit_as_it_was_meant() {
    for name in [ODD, ODDER] {
        let (world, unit) = print("systemd", name);
        let mut verify = world.program("systemd-analyze");
        verify.args(["--user", "verify", &world.write("chatloop-tools.service", unit)]);
        let output = verify.env("XDG_RUNTIME_DIR", world.folder("run")).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !said.contains("chatloop-tools"), "{said}");
        // At this level it prints the unit as it has understood it.
        let understood = printed(verify.env("SYSTEMD_LOG_LEVEL", "debug"));
        let variable = format!("Environment: CHAT_LOOP_LOCAL_TOOLS_STATE_DIR={}\n", world.state.display());
        assert_mentions(understood, &[&variable, "Restart: on-abnormal", "KillMode: mixed", "%h & <é> ;"]);
    }
}

#[test]
#[ignore = "needs Python"]
fn the_agents_command_is_the_supervisor_and_exits_well_on_shutdown() {
    let (world, agent) = print("launchd", ODDER);
    let script = "import json, plistlib, sys; print(json.dumps(plistlib.load(open(sys.argv[1], 'rb'))))";
    let mut python = world.program("python3");
    let agent = printed(python.args(["-c", script, &world.write("agent.plist", agent)]));
    let agent: Value = serde_json::from_str(&agent).unwrap();
    let words = [world.path(&format!("{ODDER}/chatloop-tools")), "supervise".into()];
    assert_has(&agent, json!({"ProgramArguments": words, "RunAtLoad": true, "KeepAlive": {"Crashed": true}}));

    let (name, value) = agent["EnvironmentVariables"].as_object().unwrap().iter().next().unwrap();
    let mut service = launch(&world, &words, (name, value.as_str().unwrap()));
    world.ok(&["shutdown"]);
    assert!(service.0.wait().unwrap().success());
}

#[test]
fn a_path_that_would_add_a_line_is_refused() {
    let world = World::with_state_in("state\nExecStartPost=x");
    for launcher in ["systemd", "launchd"] {
        assert_mentions(world.exits(2, &["service", launcher]), &["control character"]);
    }
}
