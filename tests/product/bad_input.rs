use serde_json::json;

use crate::harness::processes::Known;
use crate::harness::{World, assert_has, assert_mentions, text_of};

const MAX_MESSAGE: usize = 64 << 20;

#[test]
fn a_bad_line_from_a_client_gets_an_error_and_the_connection_goes_on() {
    let world = World::running(&[]);
    let mut client = world.client();
    let call = |params: &str| {
        format!(r#"{{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{params}}}"#).into_bytes()
    };
    let deep =
        format!(r#"{{"name":"t__echo","arguments":{{"a":{}{}}}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    for (line, id, code, words) in [
        (b"hello".to_vec(), json!(null), -32700, "not JSON"),
        (call("{"), json!(7), -32700, "not JSON"),
        (b"{\"id\":7,\"method\":\"\xff\"}".to_vec(), json!(7), -32700, "not UTF-8"),
        (call(&deep), json!(7), -32600, "nested"),
        (b"42".to_vec(), json!(null), -32600, "not JSON-RPC"),
        (br#"[{"id":7,"method":"ping"}]"#.to_vec(), json!(null), -32600, "batches"),
        (br#"{"id":null,"method":"ping"}"#.to_vec(), json!(null), -32600, "its id"),
        (br#"{"id":7,"method":"no/such"}"#.to_vec(), json!(7), -32601, "not found"),
        (call(r#"{"name":"t__nope"}"#), json!(7), -32602, "UNKNOWN_TOOL"),
        (call(r#"{"name":"t__echo","arguments":[]}"#), json!(7), -32602, "INVALID_ARGUMENT"),
        (call(r#"{"name":7}"#), json!(7), -32602, "INVALID_ARGUMENT"),
        (call(r#"{"n\u0061me":"crash","name":"t__echo"}"#), json!(7), -32602, "INVALID_ARGUMENT"),
        (call(r#"{"name":"t__echo","Name":"crash"}"#), json!(7), -32602, "INVALID_ARGUMENT"),
    ] {
        client.write(line);
        let error = client.response(id)["error"].take();
        assert_eq!(error["code"], code, "{error}");
        assert_mentions(&error["message"], &[words]);
    }
    client.write("\n \r\n\u{feff}{\"id\":8,\"method\":\"ping\"}\r");
    client.response(8);
    client.assert_echoes("t");
    assert!(client.passed_over.is_empty());
    assert_eq!(world.journal("t", "tools/call").len(), 1);
}

#[test]
fn a_bad_reply_from_a_server_ends_its_call_and_the_server_goes_on() {
    let world = World::running(&[]);
    let mut client = world.client();
    let deep = format!(r#"{{"id":$ID,"result":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    for (line, words) in [
        (r#"{"jsonrpc":"2.0","id":$ID,"result":{"text":"$BAD"}}"#, "not UTF-8"),
        (r#"{"result":{"ratio":NaN},"jsonrpc":"2.0","id":$ID}"#, "not JSON"),
        (r#"{"jsonrpc":"2.0","id":$ID,"result":{"cut"#, "not JSON"),
        (&deep, "nested"),
    ] {
        let response = client.call("t__raw", json!({"line": line}));
        assert_eq!(text_of(&response), "UNKNOWN_RESULT");
        assert_mentions(response, &[words]);
    }
    let twice = r#"{"id":99999,"result":{}}
        {"id":$ID,"result":{"n":1}}
        {"id":$ID,"result":{"n":2}}"#;
    assert_has(&client.call("t__raw", json!({"line": twice})), json!({"result": {"n": 1}}));
    client.assert_echoes("t");
    assert_eq!((client.passed_over.len(), world.journal("t", "started").len()), (0, 1));
}

#[test]
fn an_oversized_line_from_either_side_is_skipped_in_bounded_memory() {
    let world = World::running(&[]);
    let mut client = world.client();
    let processes =
        [world.supervisor(), Known::child(&client.child)].map(|process| (process, process.peak_mib()));
    let padding = "x".repeat(3 * MAX_MESSAGE);
    client
        .write(format!(r#"{{"method":"tools/call","params":{{"name":"t__echo","x":"{padding}"}},"id":7}}"#));
    assert_mentions(client.response(7), &["longer than 64 MiB"]);
    let line = r#"{"result":{"pad":"$PAD"},"jsonrpc":"2.0","id":$ID}"#;
    assert_eq!(client.text("t__raw", json!({"line": line, "bytes": padding.len()})), "RESULT_TOO_LARGE");
    client.assert_echoes("t");
    for (process, before) in processes {
        assert!(process.peak_mib() - before < 160, "from {before} to {} MiB", process.peak_mib());
    }
}

#[test]
fn a_message_just_under_the_limit_passes_in_both_directions() {
    let world = World::running(&[]);
    let (mut client, text) = (world.client(), "x".repeat(MAX_MESSAGE - 250));
    client.write(format!(
        r#"{{"id":1,"method":"tools/call","params":{{"name":"t__mirror","arguments":{{"text":"{text}"}}}}}}"#
    ));
    assert!(client.line().split('"').any(|part| part == text));
}

#[test]
fn noise_around_messages_goes_to_a_capped_log_and_calls_work() {
    let world = World::running(&["noise=yes"]);
    let mut client = world.client();
    client.assert_echoes("t");
    assert_mentions(world.stored("tools/t/tool.log"), &["Welcome!", "\u{fffd}", "working {50%}..."]);
    assert_eq!(client.text("t__shout", json!({"text": "noise", "bytes": 20_000_000})), "done");
    let logs = ["tools/t/tool.log", "tools/t/tool.log.1"].map(|log| world.stored(log).len());
    assert!(logs[1] > 0 && logs.iter().all(|&len| len <= 2 << 20), "{logs:?}");
}

#[test]
fn a_call_that_a_server_would_drop_for_its_jsonrpc_member_is_completed_or_refused() {
    let world = World::running(&[]);
    let mut client = world.client();
    client.write(r#"{"id":1,"method":"tools/call","params":{"name":"t__mirror"}}"#);
    assert_eq!(client.response(1)["result"]["seen"]["jsonrpc"], "2.0");
    client.write(r#"{"jsonrpc":"1.0","id":2,"method":"tools/call","params":{"name":"t__mirror"}}"#);
    assert_eq!(client.response(2)["error"]["code"], -32600);
}
