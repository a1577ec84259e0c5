//! Reports in words: when a command gives one, and what it looks like.

use serde_json::json;

use crate::harness::outside::shown_after;
use crate::harness::pane::Pane;
use crate::harness::{PROGRAM, World, assert_has, assert_mentions, example};

fn shown(world: &World, line: &str) -> String {
    shown_after(world.on_terminal(line).env("TERM", "xterm").spawn().unwrap(), "")
}

/// The exit code, and all that the command has printed.
fn in_words(world: &World, line: &str) -> (i32, String) {
    let output =
        world.command(&Vec::from_iter(line.split(' '))).env("CHAT_LOOP_FORMAT", "text").output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
#[ignore = "needs script"]
fn the_flag_comes_before_the_variable_and_that_before_the_setting_which_needs_a_terminal() {
    let world = World::new();
    let is_receipt = |line| shown(&world, line).contains(r#"{"contract":"#);
    assert!(
        is_receipt("$PROGRAM status") && is_receipt("$PROGRAM") && is_receipt("$PROGRAM stop --nonsense")
    );
    assert!(
        !is_receipt("$PROGRAM --format text status") && !is_receipt("$PROGRAM status --format=text | cat")
    );
    assert!(!is_receipt("CHAT_LOOP_FORMAT=text $PROGRAM status | cat"));
    assert!(is_receipt("CHAT_LOOP_FORMAT=text $PROGRAM status --format json"));
    world.store("settings.toml", "format = 'text'");
    assert!(
        !is_receipt("$PROGRAM status") && !is_receipt("$PROGRAM") && !is_receipt("$PROGRAM stop --nonsense")
    );
    assert!(is_receipt("$PROGRAM status | cat") && is_receipt("CHAT_LOOP_FORMAT=json $PROGRAM status"));
    assert!(is_receipt("$PROGRAM terminal list --json") && is_receipt("$PROGRAM secret list --format json"));
}

#[test]
#[ignore = "needs tmux"]
fn the_setting_does_not_hold_in_an_agents_shell() {
    let world = World::with_builtins();
    world.store("settings.toml", "format = 'text'");
    world.ok(&["start", "terminal"]);
    let command =
        format!("CHAT_LOOP_LOCAL_TOOLS_STATE_DIR={} {PROGRAM} status claude", world.state.display());
    let result = world.ok(&["call", "terminal__run", &json!({"command": command}).to_string()]);
    assert_mentions(result["structuredContent"]["output"].as_str().unwrap(), &[r#"{"contract":"#]);
}

#[test]
#[ignore = "needs script"]
fn broken_settings_are_reported_and_keep_no_command_from_working() {
    let world = World::new();
    world.store("settings.toml", "fromat = 'text'");
    let problem = ["settings.toml, line 1: unknown key `fromat`", "Did you mean `format`?"];
    assert_mentions(shown(&world, "$PROGRAM status"), &[&problem[..], &[r#""status":"OK""#]].concat());
    assert_mentions(world.exits(1, &["doctor"]), &problem);
}

#[test]
fn every_report_has_a_text_with_the_exit_code_of_its_receipt() {
    let (world, server) = (World::new(), example("test-server"));
    world.write(".cursor/mcp.json", json!({"mcpServers": {"good": {"command": server}}}).to_string());
    let add = format!("add t -- {server}");
    for (code, line, part) in [
        (0, "status", "No tool of yours"),
        (0, "capabilities", "stdio, streamable-http"),
        (0, &add, "t is added"),
        (5, "add u -- false", "✗ "),
        (0, "start t", "t is started (pid "),
        (0, "start t", "t is already running"),
        (0, "status", "RUNNING"),
        (0, "status t", "mcp tools list"),
        (2, "status absent", "error: there is no tool `absent`."),
        (2, "status --nonsense", "Usage:"),
        (0, "doctor", "Ready."),
        (0, "tools", "t__echo"),
        (0, r#"call t__echo {"text":"one\ntwo\u001b"}"#, "one\ntwo\\u001b\n"),
        (0, "events --calls", "echo, "),
        (0, "events", "  spawned  "),
        (0, "diff t", "t offers what was pinned"),
        (0, "restart", "t is restarted"),
        (0, "disable t", "t is disabled"),
        (2, "call t__echo", "disabled"),
        (0, "remove t", "t is removed"),
        (0, "import", "good  is imported as good"),
        (0, "install cursor", "good  replaced by the gateway's good"),
        (0, "uninstall cursor", "good  restored"),
        (1, "tunnel doctor", "Not ready"),
        (0, "tunnel init --tunnel-id tunnel_0123456789abcdef0123456789abcdef", "chat-loop.yaml"),
        (0, "terminal list", "No session is open."),
        (0, "shutdown", "has ended"),
    ] {
        let (actual, text) = in_words(&world, line);
        assert!(actual == code && text.contains(part), "{line}: {actual}\n{text}");
        assert!(!text.contains("contract") && !text.contains('\x1b'), "{line}\n{text}");
    }
}

#[test]
fn a_result_that_looks_like_a_receipt_is_shown_as_a_result() {
    let world = World::running(&[]);
    let result =
        r#"{"action":"doctor","error":{},"content":[{"type":"image","mimeType":"image/png","data":"AA=="}]}"#;
    let arguments = json!({"line": format!(r#"{{"id":$ID,"result":{result}}}"#)});
    assert_eq!(in_words(&world, &format!("call t__raw {arguments}")), (0, "[image image/png]\n".into()));
}

#[test]
fn a_supervisor_starts_whatever_format_is_asked_for() {
    let world = World::new();
    world.register("t", &[], "");
    let alone = world.install(PROGRAM, "chatloop-tools");
    let mut start = world.program(alone);
    start.args(["start", "t", "--format", "json"]).env("CHAT_LOOP_FORMAT", "text");
    assert_has(&World::receipt(&mut start).1, json!({"status": "OK"}));
}

#[test]
#[ignore = "needs tmux"]
fn at_80_columns_no_line_overflows_failures_come_first_and_unused_built_ins_last() {
    let world = World::with_builtins();
    let long = "a-server-with-a-long-name";
    world.on_demand(long, &[], "");
    world.ok(&["call", "a_server_with_a_long_name__echo"]);
    world.ok(&["set", long, "env.A", "1"]);
    world.register_command("zero", "sh", &["-c", "echo no database >&2; exit 1"], "");
    world.exits(5, &["start", "zero"]);
    let line = r#"for words in status ps doctor tools --help; do "$PROGRAM" --format text $words; echo ==; done; echo END; read _"#;
    let pane = Pane::start(&world, 80, line);
    pane.shows("END");
    let screen = pane.screen();
    // A path or a command is kept whole.
    let is_unbreakable =
        |line: &str| line.trim().starts_with(['/', '`']) || line.contains("  chatloop-tools add");
    let overlong = screen.lines().find(|line| line.trim_end().chars().count() > 80 && !is_unbreakable(line));
    assert_eq!(overlong, None, "{screen}");
    let reports = Vec::from_iter(screen.split("==").map(str::trim));
    for report in &reports[..3] {
        assert!(report.starts_with("✗ ") && !report.contains("DISABLED"), "{report}");
        assert_mentions(report, &["zero", "| no database", "before an edit", "Built in, and not running: "]);
    }
    assert_mentions(reports[4], &["Get started:\n  setup ", "See what happens:", "Options:"]);
}

#[test]
#[ignore = "needs script"]
fn a_diff_has_colours_on_a_terminal_unless_they_are_unwanted() {
    let world = World::new();
    world.write("t.tools", json!({"name": "new", "description": "old"}).to_string());
    world.on_demand("t", &[], "");
    world.write("t.tools", json!({"name": "new", "description": "new\u{1b}[2J"}).to_string());
    let coloured = shown(&world, "$PROGRAM diff t --format text 2>/dev/null");
    assert_mentions(
        &coloured,
        &["\x1b[31m-", "\x1b[32m+", r"new\u001b[2J", "`chatloop-tools pin t` accepts"],
    );
    for line in
        ["NO_COLOR=1 $PROGRAM diff t --format text 2>/dev/null", "$PROGRAM diff t --format text 2>&1 | cat"]
    {
        let plain = shown(&world, line);
        assert!(plain.contains("\n+") && !plain.contains('\x1b'), "{plain}");
    }
}
