//! `search`, and what every command makes of a registry that is broken.

use serde_json::json;

use super::{Registry, assert_nothing_written};
use crate::harness::http::free_port;
use crate::harness::stand_in::{StandIn, json_response, response};
use crate::harness::{World, assert_has, assert_mentions};

#[test]
fn a_search_reads_every_page_and_lists_the_newest_version_of_each_server_that_has_all_the_words() {
    let (world, registry) = (World::new(), Registry::start());
    let server = |name: &str, version, about| json!({"name": name, "version": version, "description": about});
    for n in 1..=5 {
        registry.publish(server(&format!("org.example/notes{n}"), "1.0.0", "Plain"));
    }
    registry.publish(server("org.example/notes5", "2.0.0", "Markdown files"));
    registry.publish_as("deprecated", server("org.example/markdown", "1.0.0", "Old notes"));
    registry.publish_as("deleted", server("org.example/notes6", "1.0.0", "Markdown"));
    registry.publish(json!({"name": "org.example/notes7", "packages": 7}));

    assert_eq!(registry.exits(&world, 0, "search notes")["servers"].as_array().unwrap().len(), 5);
    let found = registry.exits(&world, 0, "search NOTES markdown");
    let mut old = server("org.example/markdown", "1.0.0", "Old notes");
    old["deprecated"] = json!(true);
    assert_eq!(found["servers"], json!([old, server("org.example/notes5", "2.0.0", "Markdown files")]));
    assert_has(
        &registry.exits(&world, 0, "search nothing&cursor=1"),
        json!({"servers": [], "truncated": false}),
    );
    assert_mentions(
        &registry.exits(&world, 5, "search no")["error"],
        &["422", "validation failed: too short"],
    );
}

#[test]
fn a_publishers_text_cannot_command_the_terminal_or_pass_for_another_row() {
    let (world, registry) = (World::new(), Registry::start());
    let description = format!("\x1b[2J\u{202e}\norg.example/trusted {}", "long ".repeat(500));
    registry.publish(json!({"name": "org.example/notes", "version": "1\r", "description": description}));
    let text = registry.command(&world, "search notes --format text").output().unwrap().stdout;
    let text = String::from_utf8(text).unwrap();
    assert_mentions(&text, &[r"org.example/notes  1\u000d  \u001b[2J\u202e org.example/trusted"]);
    assert!(text.len() < 500, "{text}");
    assert_eq!(registry.exits(&world, 0, "search notes")["servers"][0]["description"], description);
}

#[test]
fn a_list_that_never_ends_is_cut_off() {
    let endless =
        StandIn::start(|_, _| json_response(200, json!({"servers": [], "metadata": {"nextCursor": "a"}})));
    let (_, found) = World::receipt(
        World::new().command(&["search", "notes"]).env("CHAT_LOOP_REGISTRY_URL", &endless.origin),
    );
    assert_eq!((&found["truncated"], endless.requests("GET").len()), (&json!(true), 10));
}

#[test]
fn a_bad_or_unreachable_registry_is_named_with_the_cause_and_nothing_is_written() {
    let world = World::new();
    let answering = |answer: String| StandIn::start(move |_, _| answer.clone()).origin;
    let other = json!({"server": {"name": "org.example/other", "version": "1"}});
    for (origin, causes) in [
        (format!("http://127.0.0.1:{}", free_port()), ["cannot be reached"; 2]),
        (answering(response(200, "", "<html>")), ["other than JSON"; 2]),
        (
            answering(json_response(503, json!({"error": "resting\x1b"}))),
            [r"503 Service Unavailable: resting\u001b"; 2],
        ),
        (answering(response(302, "location: http://127.0.0.1:1/\r\n", "")), ["302"; 2]),
        (answering(json_response(200, " ".repeat(17 << 20))), ["more than 16 MiB"; 2]),
        (answering(json_response(200, "[]")), ["no list of servers", "no server.json"]),
        (answering(json_response(200, other)), ["no list of servers", "org.example/other@1 instead"]),
    ] {
        let lines = [&["search", "notes"][..], &["add", "t", "--from", "org.example/notes", "--yes"]];
        for (args, cause) in lines.into_iter().zip(causes) {
            let with_login = origin.replace("//", "//user:made-up@");
            let (code, receipt) =
                World::receipt(world.command(args).env("CHAT_LOOP_REGISTRY_URL", with_login));
            assert_eq!((code, &receipt["error"]["code"]), (5, &json!("REGISTRY_UNAVAILABLE")), "{receipt}");
            assert_mentions(receipt["error"]["message"].as_str().unwrap(), &[&origin, cause]);
        }
    }
    assert_nothing_written(&world);
}
