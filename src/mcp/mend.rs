//! Rewrites a careless reply as a valid one. The official SDKs drop a reply that breaks JSON-RPC, and then wait for ever.

use serde_json::json;

use super::compose::{self, INTERNAL_ERROR};
use super::json::{self, Object};
use super::message::{self, Message};

/// The valid form of the reply `line`; `None` if it is valid as it is. `is_for_tool` says that it answers a tool call.
pub fn reply(line: &str, is_for_tool: bool) -> Option<String> {
    let Ok((_, Message::Response { id, outcome, is_regular })) = message::parse(line.as_bytes()) else {
        return None;
    };
    let mended = match outcome {
        Ok(result) if result.starts_with('{') => None,
        Ok(result) if is_for_tool => Some(Ok(tool_result(result))),
        Ok("null") => Some(Ok("{}".to_owned())),
        Ok(result) => Some(Err(error_about("the server's result is no object", result))),
        Err(error) => self::error(error).map(Err),
    };
    match mended {
        Some(mended) => Some(compose::response(id, mended.as_deref().map_err(String::as_str))),
        None => (!is_regular).then(|| compose::response(id, outcome)),
    }
}

/// A tool's result that has `value`, which is no object, as its text.
fn tool_result(value: &str) -> String {
    let text = (value != "null").then(|| json::string(value).unwrap_or(value.into()));
    json!({"content": Vec::from_iter(text.map(|text| json!({"type": "text", "text": text})))}).to_string()
}

/// The valid form of an error; `None` if it is valid.
fn error(written: &str) -> Option<String> {
    if let Some(message) = json::string(written) {
        return Some(compose::error(INTERNAL_ERROR, message));
    }
    let error = Object::parse(written).unwrap_or_default();
    let has_code = error.get("code").is_some_and(|code| code.parse::<i64>().is_ok());
    match error.get("message").filter(|message| message.starts_with('"')) {
        Some(_) if has_code => None,
        message => {
            let message = message.and_then(json::string);
            Some(error_about(message.as_deref().unwrap_or(written), written))
        }
    }
}

fn error_about(message: &str, data: &str) -> String {
    format!(r#"{{"code":{INTERNAL_ERROR},"message":{},"data":{data}}}"#, json::text(message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_reply_that_breaks_the_rules_is_rewritten() {
        for (members, mended) in [
            (r#""jsonrpc":"2.0","result":{"a":1.10},"more":1"#, None),
            (r#""jsonrpc":"2.0","error":{"code":4294967296,"message":"\ud800"}"#, None),
            (r#""result":{"a":1.10}"#, Some(r#""result":{"a":1.10}"#)),
            (r#""jsonrpc":"1.0","result":{}"#, Some(r#""result":{}"#)),
            (r#""jsonrpc":"2.0","result":{},"error":null"#, Some(r#""result":{}"#)),
            (r#""jsonrpc":"2.0","result":null"#, Some(r#""result":{"content":[]}"#)),
            (
                r#""jsonrpc":"2.0","result":[1]"#,
                Some(r#""result":{"content":[{"text":"[1]","type":"text"}]}"#),
            ),
            (r#""jsonrpc":"2.0","error":"no""#, Some(r#""error":{"code":-32603,"message":"no"}"#)),
            (
                r#""jsonrpc":"2.0","result":null,"error":{"code":1,"message":"no"}"#,
                Some(r#""error":{"code":1,"message":"no"}"#),
            ),
            (
                r#""jsonrpc":"2.0","error":{"code":"E1","message":"no"}"#,
                Some(r#""error":{"code":-32603,"message":"no","data":{"code":"E1","message":"no"}}"#),
            ),
        ] {
            let expected = mended.map(|members| format!(r#"{{"jsonrpc":"2.0","id":7,{members}}}"#));
            assert_eq!(reply(&format!(r#"{{"id":7,{members}}}"#), true), expected, "{members}");
        }
    }
}
