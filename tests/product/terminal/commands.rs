//! `terminal list` and `terminal attach`, on a terminal that `script` provides.

use std::fs::{self, File};
use std::io::Write;

use serde_json::json;

use super::Terminal;
use crate::harness::http::Background;
use crate::harness::{World, assert_has, assert_mentions, eventually};

struct Person {
    script: Background,
    screen: String,
}

impl Person {
    fn runs(world: &World, args: &str) -> Self {
        let screen = world.path("seen");
        let mut terminal =
            world.on_terminal(&format!(r#"stty rows 20 cols 70; exec "$PROGRAM" terminal {args}"#));
        terminal.env("TERM", "xterm").stdout(File::create(&screen).unwrap());
        Self { script: Background(terminal.spawn().unwrap()), screen }
    }

    #[track_caller]
    fn sees(&self, text: &str) {
        eventually(&format!("{text} is seen"), || {
            String::from_utf8_lossy(&fs::read(&self.screen).unwrap()).contains(text)
        });
    }

    fn types(&mut self, keys: &str) {
        self.script.0.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    fn leaves(mut self) {
        // tmux takes keys that arrive in quick succession for a paste.
        eventually("attach has ended", || {
            let _ = self.script.0.stdin.as_mut().unwrap().write_all(b"\x02d");
            self.script.0.try_wait().unwrap().is_some()
        });
        assert!(self.script.0.wait().unwrap().success());
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_person_can_answer_a_prompt_and_run_commands_of_their_own() {
    let mut terminal = Terminal::start();
    terminal.run("read -rsp Code: x");
    let mut person = Person::runs(&terminal.world, "attach");
    person.sees("Code:");
    person.types("1234\r");
    eventually("it is answered", || terminal.call("read", json!({}))["status"] == "exited");
    terminal.assert_prints("echo $x", "1234\n");
    person.types("cat > theirs\r");
    terminal.await_file("theirs");
    terminal.refusal("SESSION_BUSY", "run", json!({"command": "echo mine"}));
    person.types("\x04");
    eventually("it is free", || terminal.call("read", json!({}))["status"] == "exited");
    person.types("half-typed");
    person.sees("half-typed");
    terminal.assert_prints("cat theirs; stty size", "19 70\n");
    person.leaves();
    eventually("it has its size again", || terminal.run("stty size")["output"] == "50 200\n");
}

#[test]
#[ignore = "needs tmux"]
fn one_who_only_watches_changes_nothing() {
    let mut terminal = Terminal::start();
    terminal.call("run", json!({"session": "a.b", "command": "echo watched; read x"}));
    let mut person = Person::runs(&terminal.world, "attach a.b --read-only");
    person.sees("watched");
    person.types("meddling\r");
    person.leaves();
    terminal.call("send", json!({"session": "a.b", "text": "mine\n"}));
    let result = terminal.call("run", json!({"session": "a.b", "command": "echo $x; stty size"}));
    assert_has(&result, json!({"output": "mine\n50 200\n"}));
}

#[test]
#[ignore = "needs tmux"]
fn list_is_a_table_for_a_person_and_a_receipt_for_a_program() {
    let world = World::with_builtins();
    assert_has(&world.ok(&["terminal", "list"]), json!({"status": "OK", "sessions": []}));
    assert_mentions(world.exits(2, &["terminal", "attach", "build"]), &["no session", "terminal list"]);
    let mut terminal = Terminal::start_in(world);
    terminal.call("run", json!({"session": "build", "command": "printf 'Name? '; cat"}));
    let listed = json!({"sessions": [{"session": "build", "status": "waiting_for_input"}]});
    assert_has(&terminal.world.ok(&["terminal", "list"]), listed);
    Person::runs(&terminal.world, "list").sees("build    local  waiting for input");
    assert_mentions(terminal.world.exits(2, &["terminal", "attach"]), &["needs a terminal"]);
}
