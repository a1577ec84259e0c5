//! A client's rules and results are the same after `setup` as before it.

use serde_json::json;

use super::journals::{python_server, starts, test_server};
use super::user::{Shown, User};
use super::{Account, RealClient, TOKEN};
use crate::harness::assert_mentions;
use crate::harness::outside::npm_program;
use crate::real_dropin::assert_same;

/// The definitions of the servers' tools, and the beginnings of those instructions that the model was given.
fn offer(shown: &Shown) -> Vec<String> {
    let servers = ["demo_", "files_", "test_", "idle_", "python_", "off_"];
    let tools = shown.tools.as_object().unwrap().iter();
    let tools = tools.filter(|(name, _)| servers.iter().any(|server| name.contains(server)));
    let instructions = ["# Everything Server", "How to use idle."].into_iter();
    let instructions = instructions.filter(|text| shown.request.contains(text)).map(String::from);
    tools.map(|(name, definition)| format!("{name} {definition}")).chain(instructions).collect()
}

/// The results after `setup`, less the two variables that the launcher's shell sets if the client has not.
fn without_shell_variables(account: &Account, before: &Shown, after: &Shown) -> Vec<String> {
    let mut results = after.results.clone();
    for (name, value) in [("SHLVL", "0"), ("PWD", &account.path("one"))] {
        let member = format!(r#"\"{name}\":\"{value}\","#);
        if !before.results.concat().contains(&member) {
            results.iter_mut().for_each(|result| *result = result.replace(&member, ""));
        }
    }
    results
}

/// Only `python` can be slow to start, and the client's own second start of it does not count.
fn starts_of_uncalled(client: &RealClient, account: &Account) -> [usize; 3] {
    match starts(account, ["idle", "python", "off"]) {
        [idle, 2, off] if client.restarts_slow_server => [idle, 1, off],
        counts => counts,
    }
}

pub fn lists_allows_denies_and_gets_the_same_after_setup(client: &RealClient) {
    let account = Account::new();
    let servers = [
        ("demo", vec![npm_program("mcp-server-everything")]),
        test_server(&account, "test", "offers=all"),
        test_server(&account, "idle", "offers=all"),
        test_server(&account, "off", "offers=all"),
        python_server(),
    ];
    let files = ("files", vec![npm_program("mcp-server-filesystem"), account.folder("notes")]);
    let user = User::new(client, account, &servers);
    let (account, project_file) = (&user.account, format!("one/{}", client.project_file));
    account.write(&project_file, (client.project_text)(&[files]));
    let allowed_folder = account.path(if client.declares_roots { "one" } else { "notes" });

    let [by_rule, by_hook, as_off, as_untrusted] = client.refusals;
    let script = [
        (json!(["demo", "echo", {"message": "hi"}]), "Echo: hi"),
        (json!(["test", "whoami", {}]), TOKEN),
        (json!(["demo", "get-sum", {"a": 1, "b": 2}]), by_rule),
        (json!(["demo", "get-tiny-image", {}]), by_hook),
        (json!(["off", "echo", {}]), as_off),
        (json!(["idle", "echo", {}]), as_untrusted),
        (json!(["files", "list_allowed_directories", {}]), &allowed_folder),
    ];
    let calls = script.iter().map(|(call, _)| call.clone()).collect();
    let before = user.work("one", TOKEN, &calls);
    script
        .iter()
        .zip(&before.results)
        .for_each(|((_, expected), result)| assert_mentions(result, &[expected]));
    assert_mentions(offer(&before).concat(), &["_read_text_file {", "# Everything Server"]);
    assert_eq!(starts_of_uncalled(client, account), [1, 1, 0]);
    account.kill_all();

    user.set_up(&[]);
    assert_mentions(account.read(client.user_file), &[r#""--name""#]);
    assert_mentions(account.read(&project_file), &[r#""--name""#]);
    for (usage, expected_starts) in [("First use", [1, 1, 0]), ("Later use", [0; 3])] {
        let after = user.work("one", TOKEN, &calls);
        assert_same(usage, &offer(&before), &offer(&after));
        assert_same(usage, &before.results, &without_shell_variables(account, &before, &after));
        account.await_no_process();
        assert_eq!(starts_of_uncalled(client, account), expected_starts, "{usage}");
    }
}
