//! How well the search finds, and in how many bytes, on the public data in this folder.

use std::collections::BTreeSet;
use std::fs;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::harness::{Era, World, text_of};

const TEST_SERVERS_OWN: [&str; 10] =
    ["echo", "mirror", "raw", "whoami", "wait", "crash", "shout", "ask", "touch", "publish"];

#[derive(Deserialize)]
struct Task {
    query: String,
    /// If a task has steps, each is searched for and the matches are pooled.
    steps: Option<Vec<String>>,
    relevant: Vec<Value>,
}

fn read<T: for<'a> Deserialize<'a>>(set: &str, file: &str) -> Vec<T> {
    let path = format!("{}/tests/product/recall/{set}/{file}.json", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// One server has the name of a built-in tool, and gets the same words in another order.
fn id_of(tool: &Value) -> String {
    tool["server"]
        .as_str()
        .unwrap()
        .to_lowercase()
        .replace([' ', '_'], "-")
        .replace("desktop-commander", "commander-desktop")
}

fn world_with(tools: &[Value]) -> World {
    let world = World::new();
    for id in BTreeSet::from_iter(tools.iter().map(id_of)) {
        let own = tools.iter().filter(|tool| id_of(tool) == id).map(|tool| {
            let (name, schema) = (&tool["name"], &tool["inputSchema"]);
            format!("{}\n", json!({"name": name, "description": tool["description"], "inputSchema": schema}))
        });
        world.write(&format!("{id}.tools"), String::from_iter(own));
        world.register(&id, &[], &format!("except_tools = {}", json!(TEST_SERVERS_OWN)));
        world.ok(&["pin", &id]);
    }
    world
}

/// The mean share of a task's tools that are in the top 5, and the bytes of all results.
fn measure(world: &World, tasks: &[Task], detail: &str) -> (f64, usize) {
    let mut client =
        world.client_under(&format!("search = true\nsearch_detail = '{detail}'"), Era::Handshake);
    let (mut shares, mut bytes) = (0.0, 0);
    for Task { query, steps, relevant } in tasks {
        let mut found = String::new();
        for query in steps.as_deref().unwrap_or(std::slice::from_ref(query)) {
            let reply = client.call("search_tools", json!({"query": query}));
            bytes += reply["result"].to_string().len();
            found += &format!("\n{}", text_of(&reply));
        }
        let is_found = |tool: &&Value| {
            let name = format!("{}__{}", id_of(tool).replace('-', "_"), tool["name"].as_str().unwrap());
            found.contains(&format!("\n{name}(")) || found.contains(&format!(r#""name":"{name}""#))
        };
        shares += relevant.iter().filter(is_found).count() as f64 / relevant.len() as f64;
    }
    (shares / tasks.len() as f64, bytes)
}

#[test]
fn a_brief_search_finds_as_much_as_a_full_one_in_a_quarter_of_the_bytes() {
    for (set, least_recall) in [("mcpproxy", 0.769), ("livemcpbench", 0.659)] {
        let (world, tasks) = (world_with(&read(set, "tools")), read(set, "queries"));
        let [full, brief] = ["full", "brief"].map(|detail| measure(&world, &tasks, detail));
        println!("{set}: recall and bytes are {full:?} in full, and {brief:?} in brief");
        assert!(brief.0 == full.0 && brief.0 >= least_recall && brief.1 * 4 <= full.1);
    }
}
