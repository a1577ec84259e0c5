//! A message is read exactly when it is JSON-RPC, and says to us what it says to serde_json.

use std::collections::HashSet;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::{JSON_WORDS, Parser, value};
use crate::mcp::json::Object;
use crate::mcp::message::{self, Flaw, Message};

pub const PARSER: Parser = Parser {
    check: |input| message::lines(input).for_each(check),
    seeds: &[
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"b":[1]}}}"#,
        "\u{feff}{\"method\":\"notifications/x\"}\r\n\n {\"id\":\"a\",\"result\":null}",
        r#"{"error":{"code":-1,"message":"a"},"id":null}"#,
        r#"{"id":-1.5,"method":"ping","params":null}"#,
        r#"{"method":"m"}é"#,
        r#"[{"id":1,"method":"m"}, 2]"#,
        r#"{"jsonrpc":null,"\u0069d":1,"method":"m","params":{"\"":{}}}"#,
    ],
    words: JSON_WORDS,
};

fn check(line: &[u8]) {
    assert!(!line.is_empty() && !line.contains(&b'\n') && line.trim_ascii() == line);
    let read = message::parse(line);
    let Some(tree) = value(line) else {
        return assert!(read.is_err() || serde_json::from_slice::<IgnoredAny>(line).is_ok());
    };
    let items = message::batch(line).map(|items| items.into_iter().filter_map(value).collect());
    assert_eq!(items.as_ref(), tree.as_array());
    let is = |text: &str, key: &str| value(text).as_ref() == Some(&tree[key]);
    let are_params = |params: &Object| {
        let members = params.members.iter().map(|member| (member.name(), value(member.value).unwrap()));
        Value::from_iter(members) == Value::Object(tree["params"].as_object().cloned().unwrap_or_default())
    };
    match read.map(|(_, message)| message) {
        Ok(Message::Request(request)) => {
            assert!(is_json_rpc(&tree) && is(request.id, "id") && are_params(&request.params));
            assert_eq!(tree["method"], *request.method);
            assert_eq!(request.has_jsonrpc_member, tree.get("jsonrpc").is_some());
        }
        Ok(Message::Notification { method, params }) => {
            assert!(tree.get("id").is_none() && tree["method"] == *method && are_params(&params));
        }
        Ok(Message::Response { id, outcome, .. }) => {
            assert!(is_json_rpc(&tree) && tree.get("method").is_none() && is(id, "id"));
            assert_eq!(outcome.is_ok(), tree["error"].is_null());
            assert!(outcome.map_or_else(|error| is(error, "error"), |result| is(result, "result")));
        }
        Err(Flaw::NotJsonRpc(_)) => assert!(!is_json_rpc(&tree) || repeats_a_key(line)),
        Err(flaw) => panic!("JSON {flaw}"),
    }
}

fn is_json_rpc(tree: &Value) -> bool {
    let is_sound = match (tree.get("method"), tree.get("id")) {
        (Some(method), None) => method.is_string(),
        (Some(method), Some(id)) => {
            let is_current = tree.get("jsonrpc").is_none_or(|version| version == "2.0");
            method.is_string() && (id.is_string() || id.is_number()) && is_current
        }
        (None, id) => !tree["error"].is_null() || id.and(tree.get("result")).is_some(),
    };
    is_sound && (tree["params"].is_null() || tree["params"].is_object())
}

pub fn repeats_a_key(line: &[u8]) -> bool {
    let (object, mut seen) = (Object::parse(str::from_utf8(line).unwrap()).unwrap(), HashSet::new());
    !object.members.iter().all(|member| seen.insert(member.name()))
}
