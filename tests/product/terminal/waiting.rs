//! An agent never polls: `until`, `grep`, and `read` of a program that listens for keys.

use serde_json::json;

use super::{HELD, Terminal};
use crate::harness::{assert_has, assert_mentions};

/// Far beyond the harness's timeout, so that a call which waits it out fails the test.
const LONG: u64 = 60 * 60 * 1000;

/// A server that listens for keys, and prints the name of each file that appears in `events`.
fn write_server(terminal: &Terminal) {
    terminal.world.folder("events");
    let server = "process.stdin.setRawMode(true).on('data', () => console.log('key'));\n\
        require('fs').watch('events', (kind, name) => kind == 'rename' && console.log(name));\n\
        setTimeout(() => console.log('ready on 5173'), 700);";
    terminal.world.write("server.js", server);
}

#[test]
#[ignore = "needs tmux and node"]
fn a_server_that_listens_for_keys_is_waited_for() {
    let mut terminal = Terminal::start();
    write_server(&terminal);
    let started =
        terminal.call("run", json!({"command": "node server.js", "until": r"ready on \d+$", "waitMs": LONG}));
    assert_has(&started, json!({"matched": true, "output": "ready on 5173\n"}));
    // Only Linux knows that the server waits, and so that it has printed all for now.
    let waits = [json!({"until": "rebuilt"}), json!({"waitMs": LONG}), json!({})];
    for (index, arguments) in waits.into_iter().enumerate().take(if cfg!(portable) { 1 } else { 3 }) {
        let unmatched = terminal.call("read", json!({"until": "ready", "waitMs": 400}));
        assert_has(&unmatched, json!({"matched": false, "output": ""}));
        let reading = terminal.begin("read", arguments);
        terminal.call(
            "run",
            json!({"session": "other", "command": format!("sleep 0.4; mkdir events/rebuilt{index}")}),
        );
        assert_has(&terminal.outcome(reading, false), json!({"output": format!("rebuilt{index}\n")}));
    }
}

#[test]
#[ignore = "needs tmux"]
fn until_matches_across_pieces_and_floods_and_gives_way_to_an_exit_or_a_question() {
    let mut terminal = Terminal::start();
    let command = format!("printf lis; sleep 0.2; printf '\\033[1mtening\\n'; seq 200000; {HELD}");
    let result = terminal.call("run", json!({"command": command, "until": "^listening$", "waitMs": LONG}));
    assert_has(&result, json!({"status": "running", "matched": true}));
    let result = terminal.call("read", json!({"offset": 0, "until": "^199999\n200000$", "waitMs": LONG}));
    assert_has(&result, json!({"status": "running", "matched": true}));
    terminal.release();
    let result = terminal.call("read", json!({"until": "never", "waitMs": LONG}));
    assert_has(&result, json!({"status": "exited", "matched": false}));
    let result =
        terminal.call("run", json!({"command": "read -p 'Go on? ' x", "until": "never", "waitMs": LONG}));
    assert_has(&result, json!({"status": "waiting_for_input", "matched": false}));
}

#[test]
#[ignore = "needs tmux and python3"]
fn until_does_not_match_the_echo_of_what_was_sent() {
    let mut terminal = Terminal::start();
    terminal.run("python3 -q");
    let text = "import time; time.sleep(0.5); print('done')\n";
    let result = terminal.call("send", json!({"text": text, "until": "done", "waitMs": LONG}));
    assert_eq!(result["matched"], true);
    assert_mentions(result["output"].as_str().unwrap(), &["\ndone"]);
}

#[test]
#[ignore = "needs tmux"]
fn until_waits_for_a_background_job() {
    let mut terminal = Terminal::start();
    terminal.run(&format!("({HELD}; echo listening) &"));
    terminal.await_prompt();
    let reading = terminal.begin("read", json!({"until": "listening", "waitMs": LONG}));
    terminal.await_prompt();
    terminal.release();
    assert_has(&terminal.outcome(reading, false), json!({"matched": true, "output": "listening\n"}));
}

#[test]
#[ignore = "needs tmux"]
fn grep_finds_a_line_in_the_omitted_middle_and_its_offset_leads_there() {
    let mut terminal = Terminal::start();
    let result =
        terminal.run("seq -f '%g €' 90000; echo 'ERROR: it broke'; seq 90000; printf '%09000d error\\n' 0");
    assert!(!result["output"].as_str().unwrap().contains("ERROR"));
    let found = terminal.call("read", json!({"grep": "(?i)error"}));
    assert_has(&found, json!({"matches": 2, "exitCode": 0, "nextOffset": result["nextOffset"]}));
    for (line, end) in found["output"].as_str().unwrap().lines().zip(["ERROR: it broke", "000 error"]) {
        let (offset, text) = line.split_once(':').unwrap();
        assert!(text.ends_with(end) && text.len() <= 1000, "{line}");
        let page = json!({"offset": offset.parse::<u64>().unwrap(), "limit": text.len()});
        assert_eq!(terminal.call("read", page)["output"], text);
    }
    let first = terminal.call("read", json!({"grep": "^[12] €", "limit": 8}));
    assert_has(&first, json!({"output": "0:1 €\n", "more": true}));
    let rest = terminal.call("read", json!({"grep": "^[12] €", "offset": first["nextOffset"]}));
    assert!(rest["output"] == "4:2 €\n" && rest.get("more").is_none(), "{rest}");
}
