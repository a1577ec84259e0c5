//! Turns the receipt of the extension's command into the content of a result. The checks are in the same
//! order as in the npm package, so one receipt gives the same code in both.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rmcp::model::ContentBlock;
use serde_json::{Value, json};

use super::action::{Action, Invocation, is_hex_id};
use super::failure::Failure;
use super::launch::Output;
use crate::builtin::javascript::{self, is_truthy};
use crate::fault::Code;
use crate::process::Exit;

const CONTRACT: &str = "chat-loop.extension-cli.v1";
const QUEUED_NOTE: &str =
    "It is only queued, and nothing has been sent yet. Call again with `intentId` to see what became of it.";
const PNG_SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";
/// A file of this size still fits into a message in base64.
const MAX_FILE: usize = 32 << 20;

pub fn content(invocation: &Invocation, output: &Output) -> Result<Vec<ContentBlock>, Failure> {
    let value = value(invocation, output)?;
    let name = invocation.action.name();
    let text = |text: String| Ok(vec![ContentBlock::text(text)]);
    if value["status"] == "ACCEPTED_UNVERIFIED" {
        return text(format!(
            "ACCEPTED_UNVERIFIED: the extension took the request for {name}, and cannot confirm it."
        ));
    }
    let path = value["path"].as_str().filter(|_| value["status"] == "OK" && value["action"] == name);
    let path = path.ok_or_else(|| invalid_result(format!("The receipt holds no result of {name}")))?;
    match (invocation.action, value["content"].as_str()) {
        (Action::Continue | Action::Handoff, content) => {
            let what = "The extension did not say what became of the request";
            let intent = content.and_then(|content| intent(name, content));
            text(intent.ok_or_else(|| Failure::after_run("INVALID_MODEL_INTENT_REPLY", what))?)
        }
        (Action::ChatScreenshot, _) => {
            let png = Some(read(path)?).filter(|bytes| bytes.starts_with(PNG_SIGNATURE));
            let png = png.ok_or_else(|| invalid_result(format!("{path} is no PNG")))?;
            Ok(vec![ContentBlock::image(BASE64_STANDARD.encode(png), "image/png"), ContentBlock::text(path)])
        }
        (Action::ChatText | Action::ChatDom, Some(content)) => text(content.into()),
        (Action::ChatText | Action::ChatDom, None) => text(String::from_utf8_lossy(&read(path)?).into()),
        (Action::Clean | Action::Reload, content) => {
            text(json!({"action": name, "status": "OK", "path": path, "content": content}).to_string())
        }
    }
}

/// The `value` of the receipt, if the receipt is for this invocation and reports a success.
fn value(invocation: &Invocation, Output { exit, stdout }: &Output) -> Result<Value, Failure> {
    let stdout = String::from_utf8_lossy(stdout);
    let last_line = stdout.lines().map(str::trim).rfind(|line| !line.is_empty());
    let mut receipt = javascript::parse(last_line.unwrap_or_default().as_bytes()).unwrap_or_default();
    if receipt["contract"] != CONTRACT
        || receipt["event"] != "RESULT"
        || receipt["command"] != invocation.words.join(" ")
    {
        let what = format!(
            "The extension's command {exit} without a receipt; the log of chat-loop-extension has its errors"
        );
        return Err(Failure::after_run("INVALID_EXTENSION_REPLY", what));
    }
    if !is_truthy(&receipt["ok"]) || *exit != Exit::Status(0) {
        let [code, message] = ["code", "message"].map(|key| receipt["error"][key].as_str());
        let code = code.filter(|code| !code.is_empty()).unwrap_or("EXTENSION_ACTION_FAILED");
        let why = message.map_or(format!("its command {exit}"), |message| format!("{message:.500}"));
        return Err(Failure::after_run(
            format!("{code:.200}"),
            format!("The extension reports a failure: {why}"),
        ));
    }
    Ok(receipt["value"].take())
}

/// What has become of a prompt or a handoff, as JSON.
fn intent(name: &str, content: &str) -> Option<String> {
    let reply = javascript::parse(content.as_bytes()).ok()?;
    let id = reply["intentId"].as_str().filter(|id| is_hex_id(id))?;
    reply["action"].as_str().filter(|action| matches!(*action, "CONTINUE" | "HANDOFF"))?;
    let optional = |key: &str| Some(&reply[key]).filter(|value| is_truthy(value));
    let result = match reply["status"].as_str()? {
        "QUEUED" => json!({"action": name, "status": "QUEUED", "intentId": id, "note": QUEUED_NOTE}),
        "STATUS" => json!({
            "action": name,
            "status": "STATUS",
            "intentId": id,
            "phase": reply["phase"].as_str()?,
            "actualAction": optional("actualAction"),
            "reason": optional("reason"),
            "checkpointForwarded": reply["checkpointForwarded"] == true,
            "updatedAt": optional("updatedAt"),
        }),
        _ => return None,
    };
    Some(result.to_string())
}

fn invalid_result(what: String) -> Failure {
    Failure::after_run("INVALID_EXTENSION_RESULT", what)
}

fn read(path: &str) -> Result<Vec<u8>, Failure> {
    // A relative path starts at the temporary directory, where the command ran. Only a regular file is
    // opened: a named pipe would wait for a writer.
    let file = Some(std::env::temp_dir().join(path)).filter(|file| Path::is_file(file));
    let file = file.ok_or_else(|| invalid_result(format!("{path:.500} is no file")))?;
    let mut bytes = Vec::new();
    let read = File::open(file).and_then(|file| file.take(MAX_FILE as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| invalid_result(format!("{path} cannot be read: {error}")))? > MAX_FILE {
        return Err(Failure::after_run(
            Code::ResultTooLarge,
            format!("{path} is larger than {} MiB", MAX_FILE >> 20),
        ));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_last_line_decides_whatever_precedes_it(noise: Vec<u8>, text: String, end in "[ \r\n]{0,4}") {
            let invocation = Action::ChatText.invocation(Default::default()).unwrap();
            let value = json!({"status": "OK", "action": "chat_text", "path": "p", "content": text});
            let receipt = json!({
                "contract": CONTRACT, "event": "RESULT", "command": "extension chat text", "ok": true,
                "value": value,
            });
            let stdout = [noise, format!("\n{receipt}{end}").into()].concat();
            let content = content(&invocation, &Output { exit: Exit::Status(0), stdout }).unwrap();
            prop_assert_eq!(content, vec![ContentBlock::text(text)]);
        }
    }
}
