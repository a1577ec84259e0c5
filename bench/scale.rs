//! Many tools: how lists and searches grow, and how well a search finds.

use std::path::Path;
use std::time::Instant;

use serde_json::{Value, json};

use super::client::Client;
use super::report::Target::{AtLeast, AtMost, Reported};
use super::report::{Report, median};
use super::site::Site;

const TOOLS_EACH: usize = 25;

/// Each query, with the tools that answer it.
fn queries() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("queries.tsv").lines().filter_map(|line| line.split_once('\t'))
}

fn ask(client: &mut Client, method: &str, params: Value) -> (Value, f64) {
    let sent = Instant::now();
    client.send(method, &params.to_string());
    let (result, arrived) = client.receive();
    (result, (arrived - sent).as_secs_f64())
}

fn search(client: &mut Client, query: &str) -> (Value, f64) {
    ask(client, "tools/call", json!({"name": "search_tools", "arguments": {"query": query}}))
}

fn searching(site: &Site, detail: &str) -> Client {
    site.store("profiles/search.toml", &format!("search = true\nsearch_detail = '{detail}'"));
    Client::launch(site.command(&["mcp", "--profile", "search"]), false).0
}

pub fn measure(program: &Path, report: &mut Report) {
    let definitions = recall(program, report);
    let [small, large] = [20, 200].map(|entries| costs(program, entries, &definitions));
    for (what, at, limit) in [("launch to tool list", 0, 100.0), ("a search", 1, 10.0)] {
        report.amount(&format!("200 entries, 5,000 tools: {what}, ms"), large[at], AtMost(limit));
        report.ratio("… and a tenth of that size against it", &[(small[at], large[at])], Reported);
    }
}

/// Measures searches over real servers, and returns their tools' definitions.
fn recall(program: &Path, report: &mut Report) -> Vec<Value> {
    let (site, outside) = (Site::new(program), concat!(env!("CARGO_MANIFEST_DIR"), "/.outside"));
    let npm = |name| format!("{outside}/node_modules/.bin/mcp-server-{name}");
    site.run(&["add", "files", "--", &npm("filesystem"), "."]);
    site.run(&["add", "time", "--", &format!("{outside}/venv/bin/mcp-server-time")]);
    for (id, name) in
        [("everything", "everything"), ("memory", "memory"), ("thinking", "sequential-thinking")]
    {
        site.run(&["add", id, "--", &npm(name)]);
    }
    let all = ask(&mut Client::launch(site.command(&["mcp"]), false).0, "tools/list", json!({})).0;
    let definitions = all["tools"].as_array().unwrap().clone();
    let size = |value: &Value| value.to_string().len() as f64;
    report.amount(
        &format!("Search: the list of {} real tools, bytes", definitions.len()),
        size(&all),
        Reported,
    );
    let [full, brief] = ["full", "brief"].map(|detail| {
        let mut client = searching(&site, detail);
        let list = size(&ask(&mut client, "tools/list", json!({})).0);
        let replies = Vec::from_iter(queries().map(|(query, _)| search(&mut client, query).0));
        let is_hit = |(reply, (_, answers)): &(&Value, (_, &str))| {
            assert!(
                answers.split(' ').all(|name| definitions.iter().any(|it| it["name"] == name)),
                "no {answers}"
            );
            found_in(reply).iter().any(|found| answers.split(' ').any(|name| name == *found))
        };
        let hits = replies.iter().zip(queries()).filter(is_hit).count();
        [size(&client.introduction), list, median(replies.iter().map(size)), hits as f64]
    });
    for (at, what, target) in [
        (0, "the result of `initialize`, bytes", Reported),
        (1, "the tool list, bytes", Reported),
        (2, "the median search result, bytes", AtMost(0.25)),
        (3, "queries of 40 with an answer in the top 5", AtLeast(1.0)),
    ] {
        report.ratio(&format!("… brief against full: {what}"), &[(brief[at], full[at])], target);
    }
    definitions
}

/// The names in a search's result of either detail.
fn found_in(result: &Value) -> Vec<&str> {
    match result["structuredContent"]["tools"].as_array() {
        Some(tools) => tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect(),
        None => {
            let lines = result["content"][0]["text"].as_str().unwrap().lines();
            lines.filter_map(|line| Some(line.split_once('(')?.0)).collect()
        }
    }
}

/// The milliseconds of a list and of a search, with entries whose tools are `definitions` under other names.
fn costs(program: &Path, entries: usize, definitions: &[Value]) -> [f64; 2] {
    let (site, mut definitions) = (Site::new(program), definitions.iter().cycle().cloned());
    ["terminal", "claude"].iter().for_each(|id| drop(site.run(&["disable", id])));
    let bench = std::env::current_exe().unwrap();
    for entry in 0..entries {
        let rename = |(at, mut tool): (usize, Value)| {
            tool["name"] = format!("{}_{at}", tool["name"].as_str().unwrap()).into();
            tool
        };
        let tools: Vec<_> = definitions.by_ref().take(TOOLS_EACH).enumerate().map(rename).collect();
        let file = site.store("tools.json", &json!(tools).to_string());
        site.run(&[
            "add",
            &format!("server-{entry}"),
            "--",
            bench.to_str().unwrap(),
            "echo",
            "handshake",
            file.to_str().unwrap(),
        ]);
    }
    let list = median((0..15).map(|_| Client::launch(site.command(&["mcp"]), false).1));
    let mut client = searching(&site, "full");
    [list, median(queries().map(|(query, _)| search(&mut client, query).1))].map(|seconds| seconds * 1e3)
}
