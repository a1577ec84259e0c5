//! A command's output and exit code are the same as when the shell runs it directly.

use std::cell::RefCell;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rustix::process::{Pid, test_kill_process};
use serde_json::{Value, json};

use super::{HELD, Terminal};
use crate::harness::{assert_has, assert_mentions, eventually};

/// Text that could trouble a line editor, a quoting rule or the markers, without anything that the cleaner
/// removes.
fn word() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        "[ -~]{1,8}",
        "[\t\n'\"\\\\!$`%#~^é€😀\x01\x03\x04\x15\x1a]{1,4}",
        Just("%end 1 2 3\n".to_owned()),
        (1..1500_usize).prop_map(|len| "w".repeat(len)),
    ];
    prop::collection::vec(piece, 0..4).prop_map(|pieces| pieces.concat())
}

fn statement() -> impl Strategy<Value = String> {
    (0..14, word(), 0..256).prop_map(|(form, word, code)| {
        let quoted = format!("'{}'", word.replace('\'', r"'\''"));
        match form {
            0 => format!("printf %s {quoted}"),
            1 => format!("printf '%s\\n' {quoted} >&2"),
            2 => format!("v={quoted}; printf '[%s]' \"$v\""),
            3 => format!("cat <<'THE_END'\n{word}\nTHE_END"),
            4 => format!("(exit {code})"),
            5 => format!("(exit {code}); echo $? # it's a note"),
            6 => format!("f() {{ printf %s \"$1\"; return {code}; }}\nf {quoted}"),
            7 => format!("for i in 1 2; do\n\tprintf %s {quoted} | cat\ndone"),
            8 => format!("printf %s {quoted} | wc -c"),
            9 => format!("! printf '%s\\r\\n' {quoted} || \\\n echo 'hi!'"),
            10 => format!("IFS=1_; printf %s \"$(printf %s {quoted})\""),
            11 => format!("case {code} in 1*) echo one;; *) false;; esac"),
            12 => "printf '\\n\\n  '".into(),
            _ => format!("sh -c 'exit {code}' && echo fine"),
        }
    })
}

#[test]
#[ignore = "needs tmux, zsh, dash and busybox"]
fn generated_scripts_give_what_the_shell_run_directly_gives() {
    Terminal::with_each_shell(|terminal, shell| {
        let terminal = RefCell::new(terminal);
        let config =
            Config { cases: 80, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() };
        let compare = |statements: Vec<String>| {
            let (script, terminal) =
                (format!("unset IFS\n{}", statements.join("\n")), &mut *terminal.borrow_mut());
            let mut direct = terminal.world.program("sh");
            let direct =
                direct.args(["-c", &format!("exec {shell} -c \"$0\" 2>&1"), &script]).output().unwrap();
            let ours = terminal.run(&script);
            prop_assert_eq!(ours["output"].as_str(), str::from_utf8(&direct.stdout).ok());
            prop_assert_eq!(&ours["exitCode"], &json!(direct.status.code()));
            Ok(())
        };
        TestRunner::new(config).run(&prop::collection::vec(statement(), 1..6), compare).unwrap();
    });
}

#[test]
#[ignore = "needs tmux, zsh, dash and busybox"]
fn directory_variables_functions_and_status_last() {
    Terminal::with_each_shell(|terminal, _| {
        terminal.assert_prints("mkdir -p 'a b'; cd 'a b'; v=1; export w=2; f() { echo f$1; }", "");
        assert_has(&terminal.run("(exit 7)"), json!({"status": "exited", "exitCode": 7, "output": ""}));
        terminal.assert_prints("echo $? $v ${PWD##*/}; sh -c 'echo $w'; f 3", "7 1 a b\n2\nf3\n");
    });
}

/// Runs a command that must end by itself. With the default wait, a reply that had stalled would still come
/// after 45 s and look the same. This wait is far beyond the harness's timeout, so a stall fails the test.
#[track_caller]
fn run_to_exit(terminal: &mut Terminal, command: &str) -> Value {
    let result = terminal.call("run", json!({"command": command, "waitMs": 60 * 60 * 1000}));
    assert_eq!(result["status"], "exited", "{command}: {result}");
    result
}

#[test]
#[ignore = "needs tmux, zsh, dash and busybox"]
fn heredocs_and_broken_syntax_end_at_once_and_harm_nothing() {
    Terminal::with_each_shell(|terminal, _| {
        let lines: String = (0..150).map(|n| format!("\tline {n} of $many\n")).collect();
        let result = run_to_exit(terminal, &format!("v=kept; cat <<'END'\n{lines}END"));
        assert_has(&result, json!({"exitCode": 0, "output": lines}));
        // The test never types the text that would complete these commands.
        assert_mentions(&run_to_exit(terminal, "cat <<END\nnever ended\n")["output"], &["never ended"]);
        for broken in ["echo 'open", "echo \"open", "if true; then", "echo $(", "fi", "echo ${unset?}"] {
            let result = run_to_exit(terminal, broken);
            assert!(result["exitCode"] != 0, "{broken}: {result}");
            assert_has(&run_to_exit(terminal, "echo $v"), json!({"exitCode": 0, "output": "kept\n"}));
        }
    });
}

#[test]
#[ignore = "needs tmux, zsh, dash and busybox"]
fn a_background_job_or_a_comment_returns_at_once() {
    Terminal::with_each_shell(|terminal, shell| {
        let result = run_to_exit(terminal, &format!("({HELD}) &"));
        assert_has(&result, json!({"exitCode": 0}));
        assert!(shell == "zsh" || result["output"] == "", "{result}");
        // The job is never released, and the last command shows that it has outlasted all the replies.
        for (command, output) in
            [("echo a # note", "a\n"), ("# only a note", ""), ("", ""), ("kill -0 $!", "")]
        {
            assert_has(&run_to_exit(terminal, command), json!({"exitCode": 0, "output": output}));
        }
    });
}

#[test]
#[ignore = "needs tmux, zsh, dash and busybox"]
fn no_setting_that_a_command_changes_wedges_the_shell() {
    Terminal::with_each_shell(|terminal, _| {
        for setting in [
            "set -euxv",
            "PS1='other> '; PROMPT_COMMAND='PS1=again'",
            "set -C; set -o vi",
            "printf() { echo mine; }; read() { :; }; jobs() { echo mine; }; test() { false; }; kill() { :; }",
            "alias printf=false set=false eval=false; IFS=_1",
            "stty raw -echo",
            "PATH=",
        ] {
            assert_has(&terminal.run(setting), json!({"status": "exited", "exitCode": 0}));
            assert_has(
                &terminal.run("echo it\\'s; (exit 1)"),
                json!({"status": "exited", "exitCode": 1, "output": "it's\n"}),
            );
            assert_eq!(terminal.run(":").get("note"), None, "{setting}");
        }
    });
}

#[test]
#[ignore = "needs tmux, zsh, dash and busybox"]
fn a_redirection_of_the_shell_lasts_for_one_command() {
    Terminal::with_each_shell(|terminal, _| {
        let result = terminal.run("exec >log 2>&1 </dev/null 7>kept; echo out; echo err >&2; (exit 4)");
        assert_has(&result, json!({"status": "exited", "exitCode": 4, "output": ""}));
        terminal.assert_prints("test -t 0 && cat log >&2; echo on >&7; cat kept", "out\nerr\non\n");
        let cut_short = json!({"command": "exec >log 2>&1; sleep 999", "timeoutMs": 500});
        assert_has(&terminal.call("run", cut_short), json!({"status": "interrupted"}));
        terminal.assert_prints("echo back; ! grep __cl_ log", "back\n");
    });
}

#[test]
#[ignore = "needs tmux"]
fn output_that_passes_through_tee_is_all_kept() {
    let mut terminal = Terminal::start();
    terminal.run("exec > >(tee log) 2>&1; echo one; echo two >&2");
    // On a busy machine, `tee` may be later than the result.
    eventually("it has come", || terminal.call("read", json!({"offset": 0}))["output"] == "one\ntwo\n");
    terminal.assert_prints("echo three", "three\n");
    eventually("the log has no more", || terminal.world.read("log") == "one\ntwo\n");
}

#[test]
#[ignore = "needs tmux, zsh, dash and busybox"]
fn set_a_lasts_and_exports_nothing_of_ours() {
    Terminal::with_each_shell(|terminal, _| {
        terminal.assert_prints("set -a", "");
        let lines = format!("{}\n", "x".repeat(99)).repeat(1500);
        terminal.assert_prints(&format!("env cat >big <<'END'\n{lines}END\necho $(wc -c <big)"), "150000\n");
        terminal.assert_prints("v=1; env | grep -e __cl_ -e ^v= -e ^_=v; set +a", "v=1\n");
        terminal.assert_prints("w=1; ! env | grep ^w=", "");
    });
}

#[test]
#[ignore = "needs tmux"]
fn output_between_commands_is_pointed_out_once() {
    let mut terminal = Terminal::start();
    terminal.assert_prints(&format!("echo first; ( ({HELD}; echo crashed) & )"), "first\n");
    terminal.await_prompt();
    terminal.release();
    eventually("it has printed", || {
        let screen = terminal.call("screen", json!({}));
        screen["screen"].as_str().unwrap().lines().any(|line| line.ends_with("crashed"))
    });
    let note = "8 characters of earlier output are unread: `read` from offset 6.";
    assert_has(&terminal.run("echo n"), json!({"output": "n\n", "note": note}));
    assert_eq!(terminal.run("true").get("note"), None);
    assert_has(&terminal.call("read", json!({"offset": 6})), json!({"output": "crashed\nn\n"}));
}

#[test]
#[ignore = "needs tmux"]
fn colours_go_redraws_fold_and_binary_output_is_summarised() {
    let mut terminal = Terminal::start();
    terminal.assert_prints(r"printf '\033[1;31mred\033[0m\n'", "red\n");
    terminal.assert_prints(r"for i in 10 50 100; do printf '\r%d%%' $i; sleep 0.03; done; echo", "100%\n");
    terminal.assert_prints(r"printf '\342'; sleep 0.1; printf '\202\254'", "€");
    terminal.assert_prints(r"printf '\033]7770;0123456789abcdef;4;E;9;/\007real\n'", "real\n");
    terminal.assert_prints(
        "echo a; head -c 300000 /dev/zero; echo; echo b",
        "a\n[binary output: 300000 bytes]\nb\n",
    );
    let result = terminal.run(r"printf '\0\0\0\0'; head -c 200000 /dev/urandom; printf '\0'");
    assert_has(&result, json!({"output": "[binary output: 200005 bytes]\n"}));
}

#[test]
#[ignore = "needs tmux"]
fn only_a_program_that_asks_the_terminal_gets_its_answer() {
    let mut terminal = Terminal::start();
    // If tmux replies before the command has ended, the terminal echoes the replies, so the output is not
    // checked.
    assert_has(&terminal.run(r"printf '\033[c\033[6n'"), json!({"status": "exited", "exitCode": 0}));
    terminal.assert_prints("sleep 0.2; echo clean", "clean\n");
    let result =
        terminal.run(r"stty -echo; printf '\033[c'; IFS= read -rd c answer; stty echo; echo ${#answer}");
    assert_has(&result, json!({"status": "exited", "exitCode": 0}));
    let noise = terminal.run(r"printf '\377\377\377\377\033[c\377'; sleep 0.2");
    assert_has(&noise, json!({"output": "[binary output: 8 bytes]\n"}));
}

#[test]
#[ignore = "needs tmux and git"]
fn git_opens_neither_pager_nor_editor() {
    let mut terminal = Terminal::start();
    terminal.run(
        "git init -q .; git config user.name n; git config user.email n@example.com; touch f; git add f",
    );
    terminal.run("git config core.pager less; git config core.editor vi");
    assert_has(&terminal.run("git commit"), json!({"status": "exited", "exitCode": 1}));
    terminal.assert_prints("git status -z -uno; find f -print0", "A  f\0f\0");
    let rebase = terminal.run("git commit -qm one; git rebase -i --root");
    assert_mentions(&rebase["note"], &["opened an editor", "GIT_SEQUENCE_EDITOR"]);
    assert_eq!(terminal.run("env").get("note"), None);
    let diff = terminal.run("seq 500 > f; git diff");
    assert_has(&diff, json!({"status": "exited", "exitCode": 0}));
    assert_mentions(diff["output"].as_str().unwrap(), &["diff --git a/f b/f\n", "\n+1\n", "\n+500\n"]);
}

#[test]
#[ignore = "needs tmux"]
fn a_background_job_that_ended_earlier_is_not_announced_and_can_be_waited_for() {
    let mut terminal = Terminal::start();
    let job = terminal.process(&format!("({HELD}; exit 6) & echo $!"));
    terminal.release();
    eventually("the shell has reaped it", || test_kill_process(Pid::from_raw(job.pid).unwrap()).is_err());
    terminal.assert_prints("env echo alone; wait $!; echo $?", "alone\n6\n");
}

#[test]
#[ignore = "needs tmux and zsh"]
fn strict_mode_ends_whole_and_pipefail_alone_lasts() {
    let mut terminal = Terminal::start();
    for shell in ["bash", "zsh"] {
        terminal.call("open", json!({"config": {"shell": shell}}));
        terminal.assert_prints("set -euo pipefail", "");
        terminal.assert_prints("seq 1000000 | head -1", "1\n");
        terminal.call("run", json!({"command": "set -euo pipefail; sleep 999 || :", "timeoutMs": 300}));
        terminal.assert_prints("false | true && set -o pipefail", "");
        assert_has(&terminal.run("false | true"), json!({"exitCode": 1}));
        terminal.call("close", json!({}));
    }
}

/// Apple's bash 3.2 does not notice that `trap -p` has failed to write.
#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs tmux"]
fn bashs_traps_fire_for_the_commands_alone_and_can_be_removed() {
    let mut terminal = Terminal::start();
    terminal.assert_prints("trap 'echo \"> $BASH_COMMAND\"' DEBUG", "");
    terminal.assert_prints("echo one", "> echo one\none\n");
    terminal.call("run", json!({"command": "sleep 999", "timeoutMs": 300}));
    terminal.assert_prints("trap - DEBUG; trap 'echo failed' ERR", "> trap - DEBUG\n");
    assert_has(&terminal.run("false"), json!({"exitCode": 1, "output": "failed\n"}));
    terminal.assert_prints(
        "echo $?; trap - ERR; f() { trap 'echo left' RETURN; }; f >/dev/null; trap - RETURN",
        "1\n",
    );
    terminal.run("f");
    terminal.assert_prints("false; trap -p DEBUG ERR RETURN", "");
}

#[test]
#[ignore = "needs tmux, zsh, dash and busybox"]
fn cwd_holds_for_one_command_however_it_ends() {
    Terminal::with_each_shell(|terminal, _| {
        let name = format!("-it's/{0}/{0}/{0}", "界".repeat(80));
        let (home, folder) = (terminal.world.path(""), terminal.world.folder(&name));
        terminal.run("cd /; cd; (exit 3)");
        let result = terminal.call("run", json!({"command": "echo $?; v=kept; pwd", "cwd": name}));
        assert_has(&result, json!({"exitCode": 0, "output": format!("3\n{folder}\n")}));
        terminal.call(
            "run",
            json!({"command": "cd ..; sleep 999", "cwd": format!("~/{name}"), "timeoutMs": 300}),
        );
        let refusal =
            terminal.refusal("INVALID_ARGUMENT", "run", json!({"command": "v=lost", "cwd": "missing"}));
        assert_mentions(refusal, &["nothing was run", "missing"]);
        terminal.assert_prints("echo $v $OLDPWD $PWD/", &format!("kept / {home}\n"));
        terminal.call("run", json!({"command": "exit", "cwd": "/"}));
        assert_has(&terminal.run("echo $PWD/"), json!({"output": format!("{home}\n")}));
    });
}
