//! The reference servers, each with the one grant that it needs.

use serde_json::json;

use crate::harness::outside::{installed, npm_program};
use crate::harness::stand_in::{StandIn, response};
use crate::harness::{World, assert_mentions};

#[test]
#[ignore = "needs server-filesystem"]
fn the_filesystem_server_is_held_to_its_grants_whatever_its_arguments_allow() {
    let world = World::new();
    let (note, key) = (world.write("notes/a.txt", "a note"), world.write("keys/id", "made-up"));
    let folders = ["notes", "work", "keys"].map(|name| world.folder(name));
    let command = [&[npm_program("mcp-server-filesystem")][..], &folders].concat();
    world.add("files", &["--on-demand", "--allow-read", "notes", "--allow-write", "work"], &command);
    let mut client = world.client();
    assert_eq!(client.text("files__read_text_file", json!({"path": note})), "a note");
    for content in ["first", "second"] {
        client.text("files__write_file", json!({"path": world.path("work/b"), "content": content}));
        assert_eq!(world.read("work/b"), content);
    }
    assert_mentions(client.text("files__read_text_file", json!({"path": key})), &["EACCES"]);
    client.text("files__write_file", json!({"path": note, "content": "changed"}));
    assert_eq!(world.read("notes/a.txt"), "a note");
    let flags = [format!("--allow-read {}", folders[2]), format!("--allow-write {}", folders[0])];
    assert_mentions(world.ok(&["doctor"]), &[&flags[0], &flags[1]]);
}

#[test]
#[ignore = "needs mcp-server-git"]
fn the_git_server_commits_in_its_repository_and_reads_no_other() {
    let world = World::new();
    for name in ["granted", "other"] {
        assert!(world.program("git").args(["init", "-q", name]).status().unwrap().success());
        world.write(&format!("{name}/a.txt"), "text");
    }
    world.add("git", &["--on-demand", "--allow-write", "granted"], &[installed("venv/bin/mcp-server-git")]);
    let (mut client, repository) = (world.client(), world.path("granted"));
    client.text("git__git_add", json!({"repo_path": repository, "files": ["a.txt"]}));
    client.text("git__git_commit", json!({"repo_path": repository, "message": "made in a sandbox"}));
    assert_mentions(client.text("git__git_log", json!({"repo_path": repository})), &["made in a sandbox"]);
    let other = client.call("git__git_status", json!({"repo_path": world.path("other")}));
    assert!(other["result"]["isError"] == true && !other.to_string().contains("a.txt"), "{other}");
}

#[test]
#[ignore = "needs server-memory"]
fn the_memory_server_remembers_in_its_granted_folder() {
    let world = World::new();
    let file = format!("MEMORY_FILE_PATH={}/memory.jsonl", world.folder("memory"));
    world.add(
        "m",
        &["--on-demand", "--allow-write", "memory", "--env", &file],
        &[npm_program("mcp-server-memory")],
    );
    let entity = json!({"name": "sandbox", "entityType": "thing", "observations": []});
    world.client().text("m__create_entities", json!({"entities": [entity]}));
    assert_mentions(world.read("memory/memory.jsonl"), &["sandbox"]);
}

#[test]
#[ignore = "needs mcp-server-fetch"]
fn the_fetch_server_gets_a_page_from_its_host_alone() {
    let world = World::new();
    let page = || StandIn::start(|_, _| response(200, "content-type: text/plain\r\n", "a page"));
    let (granted, other) = (page(), page());
    let command =
        [installed("venv/bin/mcp-server-fetch"), "--ignore-robots-txt".into(), "--allow-private-ips".into()];
    world.add("web", &["--on-demand", "--allow-net", &granted.origin[7..]], &command);
    let mut client = world.client();
    assert_mentions(client.call("web__fetch", json!({"url": granted.origin})), &["a page"]);
    assert_mentions(client.call("web__fetch", json!({"url": other.origin})), &["403"]);
    assert!(other.requests("").is_empty());
    assert_mentions(world.printed(&["logs", "web"]), &[&format!("--allow-net {}", &other.origin[7..])]);
}
