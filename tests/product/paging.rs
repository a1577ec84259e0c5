//! `max_result`: what a client gets of a large result, and how it reads the rest.

use serde_json::{Value, json};

use crate::harness::http::{Gateway, request};
use crate::harness::outside::{json_from, npm_program, script};
use crate::harness::{Client, Era, PROGRAM, World, assert_has, assert_mentions, text_of};

const PROFILE: &str = "max_result = 2000";

fn long_text() -> String {
    (0..1000).map(|n| format!("line {n}: \"é😀\"\n")).collect()
}

/// The id in each note.
fn ids(text: &str) -> Vec<&str> {
    text.split(r#"{"id":""#).skip(1).map(|rest| &rest[..32]).collect()
}

fn read_whole(client: &mut Client, id: &str) -> String {
    let mut whole = String::new();
    loop {
        let page = client.call("read_result", json!({"id": id, "offset": whole.chars().count()}));
        let note = page["result"]["content"][1]["text"].as_str().unwrap();
        assert!(text_of(&page).chars().count() + note.len() <= 2000);
        whole += text_of(&page);
        if note.contains("the end") {
            return whole;
        }
        assert_mentions(note, &[&format!("offset {}.", whole.chars().count())]);
    }
}

fn answer_with(client: &mut Client, result: &Value) -> Value {
    let line = format!(r#"{{"jsonrpc":"2.0","id":$ID,"result":{result}}}"#);
    client.call("t__raw", json!({"line": line}))["result"].take()
}

#[test]
fn a_large_result_comes_as_head_and_tail_and_can_be_read_whole_or_searched() {
    let long = long_text();
    for (client_era, server_era) in Era::PAIRS {
        let world = World::running(&[server_era.setting()]);
        let mut client = world.client_under(PROFILE, client_era);
        assert!(client.lists("read_result"));
        let fitting = "é".repeat(2000);
        assert_eq!(client.text("t__echo", json!({"text": fitting})), fitting);

        let cut = client.text("t__echo", json!({"text": long}));
        assert!(cut.starts_with("line 0:") && cut.ends_with("line 999: \"é😀\"\n"), "{cut}");
        assert!((1800..=2000).contains(&cut.chars().count()));
        let id = ids(&cut)[0];
        assert_eq!(read_whole(&mut client, id), long);
        let offset = long[..long.find("line 500:").unwrap()].chars().count();
        let found = client.text("read_result", json!({"id": id, "pattern": r"\b500:"}));
        assert_eq!(found, format!("{offset}: line 500: \"é😀\"\n"));
        assert_mentions(client.text("read_result", json!({"id": id, "offset": u64::MAX})), &["the end"]);
        for arguments in [
            json!({}),
            json!({"id": "x"}),
            json!({"id": id, "pattern": "("}),
            json!({"id": id, "offset": -1}),
        ] {
            assert_eq!(client.text("read_result", arguments), "INVALID_ARGUMENT");
        }
        assert_eq!(world.journal("t", "tools/call").len(), 2);

        let mut plain = world.client_of(client_era);
        assert!(!plain.lists("read_result") && plain.text("t__echo", json!({"text": long})) == long);
    }
}

#[test]
fn images_stay_and_no_text_or_structure_is_lost() {
    let world = World::running(&[]);
    let (mut client, long) = (world.client_under(PROFILE, Era::Handshake), long_text());
    let image = json!({"type": "image", "mimeType": "image/png", "data": "AAAA".repeat(5000)});
    let text = |text: &str| json!({"type": "text", "text": text});
    let picture = json!({"content": [image, text("a picture")], "structuredContent": {"width": 1}});
    assert_eq!(answer_with(&mut client, &picture), picture);

    let resource = json!({"type": "resource", "resource": {"uri": "file:///a", "text": long}});
    let mixed = json!({"content": [image, text("first"), image, resource], "isError": true, "structuredContent": {"n": 1}});
    let cut = answer_with(&mut client, &mixed);
    assert_has(
        &cut,
        json!({"content": [image, {"type": "text"}, image], "isError": true, "structuredContent": {"n": 1}}),
    );
    let id = ids(cut["content"][1]["text"].as_str().unwrap())[0];
    assert_eq!(read_whole(&mut client, id), format!("first\nfile:///a\n{long}"));

    let structured = json!({"rows": Vec::from_iter(0..2000)});
    for (summary, notes) in [("2000 rows", 1), (&long, 2)] {
        let cut =
            answer_with(&mut client, &json!({"content": [text(summary)], "structuredContent": structured}));
        let shown = cut["content"][0]["text"].as_str().unwrap();
        assert!(
            cut.get("structuredContent").is_none()
                && shown.starts_with(&summary[..9])
                && shown.chars().count() <= 2000
        );
        assert_eq!(ids(shown).len(), notes);
        assert_eq!(read_whole(&mut client, ids(shown)[notes - 1]), structured.to_string());
    }
}

#[test]
fn only_its_caller_reads_a_result() {
    let world = World::running(&[]);
    world.store("profiles/p.toml", PROFILE);
    let gateway = Gateway::start(&world, &["--profile", "p"]);
    let call = |session: Option<&String>, name, arguments| {
        let params = json!({"name": name, "arguments": arguments});
        let mut response = match session {
            Some(key) => gateway.post(&[("mcp-session-id", key)], request(1, "tools/call", params)),
            None => gateway.ask("tools/call", params),
        };
        text_of(&response.json()).to_owned()
    };
    let sessions = [Some(gateway.initialize()), Some(gateway.initialize()), None];
    for caller in &sessions {
        let cut = call(caller.as_ref(), "t__echo", json!({"text": long_text()}));
        for reader in &sessions {
            let page = call(reader.as_ref(), "read_result", json!({"id": ids(&cut)[0]}));
            assert!(page.starts_with(if reader == caller { "line 0" } else { "INVALID_ARGUMENT" }), "{page}");
        }
    }
}

#[test]
fn a_servers_own_read_result_keeps_its_name_and_a_view_gets_its_whole_result() {
    let world = World::new();
    let tool = |name, meta| json!({"name": name, "inputSchema": {"type": "object"}, "outputSchema": {"type": "object"}, "_meta": meta});
    let view = "v".repeat(3000);
    let tools = [tool("read_result", json!({})), tool(&view, json!({"ui": {"resourceUri": "ui://t/v"}}))];
    world.write("t.tools", tools.map(|tool| tool.to_string()).join("\n"));
    world.on_demand("t", &[], "");
    world.store("profiles/p.toml", PROFILE);
    let gateway = world.command(&["mcp", "--profile", "p", "--only", "t"]);
    let mut client = Client::spawn(gateway).introduced(Era::Handshake, json!({}));
    let listed = client.result("tools/list", json!({}));
    let with_schema =
        listed["tools"].as_array().unwrap().iter().filter(|it| it.get("outputSchema").is_some());
    assert_eq!(Vec::from_iter(with_schema.map(|it| it["name"].as_str().unwrap())), [&view]);
    // The test server answers with the tool's name.
    for name in ["read_result", &view] {
        assert_eq!(client.text(name, json!({})), name);
    }
    let cut = client.text("echo", json!({"text": long_text()}));
    assert_mentions(&cut, &["read_result_ with"]);
    assert!(client.text("read_result_", json!({"id": ids(&cut)[0]})).starts_with("line 0"));
}

#[test]
#[ignore = "needs the TypeScript SDK and the filesystem server"]
fn the_sdk_accepts_a_cut_result_of_a_real_tool_with_an_output_schema() {
    let world = World::new();
    world.add("files", &["--on-demand"], &[npm_program("mcp-server-filesystem"), world.path("")]);
    assert_mentions(world.ok(&["tools", "files"]), &["outputSchema"]);
    world.store("profiles/p.toml", PROFILE);
    let (words, arguments) = (script("call.js"), json!({"path": world.write("long.txt", long_text())}));
    let mut node = world.program(&words[0]);
    node.args([&words[1], PROGRAM, "files__read_text_file", &arguments.to_string(), "--profile", "p"]);
    let result = json_from(&mut node)["result"].take();
    assert!(
        result.to_string().len() < 4000 && text_of(&json!({"result": result})).starts_with("line 0"),
        "{result}"
    );
}
