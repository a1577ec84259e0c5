//! A real server behind the merged gateway, added with the defaults or as `add` advises, is the same but for prefixes.
//!
//! What is left out of the comparison here is what `docs/gateway.md` lists as different.

use serde_json::Value;

use super::conversation::Conversation;
use super::{PROJECT, Server, Transcript};
use crate::harness::{Era, PROGRAM, World, assert_mentions, builtins};
use crate::real_dropin::account::Account;
use crate::real_dropin::assert_same;

const LISTS: [&str; 5] = ["tools", "prompts", "resources", "resourceTemplates", "tasks"];

pub fn add(server: &Server, account: &Account) {
    for (id, _) in builtins("registry") {
        account.store(&format!("registry/{id}.toml"), "enabled = false");
    }
    let add = |flags: &[&str]| {
        let mut command = account.in_project(PROJECT, PROGRAM);
        command.args(["add", "it"]).args(flags).envs(server.env.clone());
        command.args(server.env.iter().flat_map(|(name, _)| ["--env", name])).arg("--").args(&server.command);
        let (code, receipt) = World::receipt(&mut command);
        assert_eq!(code, 0, "{receipt}");
        receipt["results"][0]["notes"].to_string().contains("--share project")
    };
    assert_eq!(add(&[]), server.uses_roots, "whether `add` advises a process for each project");
    if server.uses_roots {
        account.ok(&["remove", "it"]);
        add(&["--share", "project"]);
    }
}

pub fn compare(
    server: &Server,
    account: &Account,
    era: Era,
    direct: &Transcript,
    work: impl Fn(&mut Conversation),
) {
    eprintln!("Merged use by a {era:?} client");
    let command = |args: &[&str]| {
        let mut command = account.in_project(PROJECT, PROGRAM);
        command.args(args).envs(server.env.clone());
        command
    };
    assert_eq!(World::receipt(&mut command(&["start", "it"])).0, 0);
    let mut conversation =
        Conversation::open(command(&["mcp"]), era, &account.path(PROJECT)).with_prefix("it__");
    conversation.started_early = false;
    work(&mut conversation);
    conversation.end(None);
    account.ok(&["doctor"]);
    account.ok(&["shutdown"]);
    account.await_no_process();

    let parse = |line: &String| serde_json::from_str::<Value>(line).unwrap();
    let is_handshake = |line: &String| parse(line)["result"].get("capabilities").is_some();
    let handshake = direct.responses.iter().position(is_handshake).unwrap();
    if let Some(instructions) = parse(&direct.responses[handshake])["result"]["instructions"].as_str() {
        assert_mentions(
            parse(&conversation.responses[0])["result"]["instructions"].as_str().unwrap(),
            &[instructions],
        );
    }
    // The last response is the server's refusal of an unknown method.
    let shared = (handshake + 1..direct.responses.len() - 1).filter(|at| !direct.private.contains(at));
    let expected = Vec::from_iter(shared.filter_map(|at| essence(&direct.responses[at], "")));
    let ours = Vec::from_iter(
        server.masked(&conversation.responses[1..]).iter().filter_map(|line| essence(line, "it__")),
    );
    let case = format!("Merged use by a {era:?} client");
    assert_same(&case, &expected, &ours);

    // The supervisor hears what a server says as it starts.
    let is_of_start =
        |line: &&String| ["list_changed", "roots/list", "Roots updated"].iter().any(|it| line.contains(it));
    let [expected, ours] = [&direct.unasked, &server.masked(&conversation.unasked)].map(|lines| {
        Vec::from_iter(lines.iter().filter(|line| !is_of_start(line)).filter_map(|line| essence(line, "")))
    });
    assert_same(&case, &expected, &ours);
}

/// A message without its id, or the items of a list without their prefix. `None` for an empty list.
fn essence(line: &str, prefix: &str) -> Option<String> {
    let mut message: Value = serde_json::from_str(line).unwrap();
    message.as_object_mut().unwrap().remove("id");
    let Some(key) = LISTS.into_iter().find(|key| message["result"][key].is_array()) else {
        return Some(message.to_string());
    };
    let mut items = message["result"][key].as_array().unwrap().clone();
    if matches!(key, "tools" | "prompts") {
        items.retain_mut(|item| {
            match item["name"].as_str().unwrap().strip_prefix(prefix).map(str::to_owned) {
                Some(name) => {
                    item["name"] = name.into();
                    true
                }
                // Only the names by which views call tools have no prefix.
                None => item["_meta"]["ui"]["visibility"] != serde_json::json!(["app"]),
            }
        });
    }
    (!items.is_empty()).then(|| Value::from(items).to_string())
}
