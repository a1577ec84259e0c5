//! What the receipt of the extension's command makes of a call.

use serde_json::{Value, json};

use super::extension::{INTENT, Stage, TOKEN, receipt};
use crate::harness::{assert_has, text_of};

fn result(action: &str, path: &str, content: impl Into<Value>) -> Value {
    receipt(
        &action.replace('_', " "),
        json!({"status": "OK", "action": action, "path": path, "content": content.into()}),
    )
}

#[test]
fn a_receipt_is_checked_in_order() {
    let mut stage = Stage::new(&[]);
    let sound = result("chat_text", "/p", "text");
    let changed = |changes: &[(&str, Value)]| {
        let mut receipt = sound.clone();
        receipt["error"] = json!({"code": null});
        changes.iter().for_each(|(pointer, value)| *receipt.pointer_mut(pointer).unwrap() = value.clone());
        receipt.to_string()
    };
    let (failed, own_code) = (("/ok", json!(false)), ("/error/code", json!("NO_TAB")));
    for (output, script, code) in [
        (String::new(), "", "INVALID_EXTENSION_REPLY"),
        (format!("{sound}\nbye"), "", "INVALID_EXTENSION_REPLY"),
        (changed(&[("/contract", json!("v2"))]), "", "INVALID_EXTENSION_REPLY"),
        (changed(&[("/event", json!("STARTED"))]), "", "INVALID_EXTENSION_REPLY"),
        (
            changed(&[("/command", json!("extension chat dom")), failed.clone()]),
            "",
            "INVALID_EXTENSION_REPLY",
        ),
        (changed(&[failed, own_code.clone()]), "", "NO_TAB"),
        (changed(&[own_code]), "exit 1", "NO_TAB"),
        (changed(&[("/ok", json!(0))]), "", "EXTENSION_ACTION_FAILED"),
        (changed(&[]), "kill -9 $$", "EXTENSION_ACTION_FAILED"),
        (changed(&[("/value", json!(null))]), "", "INVALID_EXTENSION_RESULT"),
        (changed(&[("/value/status", json!("MAYBE"))]), "", "INVALID_EXTENSION_RESULT"),
        (changed(&[("/value/action", json!("chat_dom"))]), "", "INVALID_EXTENSION_RESULT"),
        (changed(&[("/value/path", json!([5]))]), "", "INVALID_EXTENSION_RESULT"),
    ] {
        assert_eq!(stage.prints(&output, script).fails("chat_text", json!({})), code, "{output}");
    }
    stage.prints(format!("npm warn\r\n{sound}\r\n \r\n"), "");
    assert_has(
        &stage.call("chat_text", json!({}))["result"],
        json!({"content": [{"text": "text"}], "isError": false}),
    );
}

#[test]
fn text_arrives_up_to_the_limit_which_counts_characters() {
    let mut stage = Stage::new(&[]);
    let text = "é".repeat((9 << 20) - result("chat_dom", "/p", "").to_string().len());
    assert!(text_of(&stage.prints(result("chat_dom", "/p", &*text), "").call("chat_dom", json!({}))) == text);
    stage.world.write("behaviour", "cat output; echo");
    assert_eq!(stage.fails("chat_dom", json!({})), "RESULT_TOO_LARGE");

    stage.prints(result("chat_text", "/p", "cut HALF").to_string().replace("HALF", r"\ud83d"), "");
    assert!(text_of(&stage.call("chat_text", json!({}))).starts_with("cut \u{fffd}"));
    let file = stage.world.write("page.html", "<p>from the file");
    assert_eq!(
        text_of(&stage.prints(result("chat_dom", &file, ()), "").call("chat_dom", json!({}))),
        "<p>from the file"
    );
}

#[test]
fn a_screenshot_is_an_image_and_nothing_else_is() {
    let mut stage = Stage::new(&[]);
    let png = stage.world.write("shot.png", b"\x89PNG\r\n\x1a\n\xff");
    let response = stage.prints(result("chat_screenshot", &png, ()), "").call("chat_screenshot", json!({}));
    let image = json!({"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgr/"});
    assert_has(&response["result"]["content"], json!([image, {"text": png}]));

    std::fs::File::options().write(true).open(&png).unwrap().set_len((32 << 20) + 1).unwrap();
    assert_eq!(stage.fails("chat_screenshot", json!({})), "RESULT_TOO_LARGE");
    for (name, script) in [("missing", ""), ("output", ""), ("pipe", "mkfifo pipe")] {
        stage.prints(result("chat_screenshot", &stage.world.path(name), ()), script);
        assert_eq!(stage.fails("chat_screenshot", json!({})), "INVALID_EXTENSION_RESULT");
    }
}

#[test]
fn an_intent_is_reported_as_queued_or_with_its_status() {
    let mut stage = Stage::new(&[]);
    let mut handoff = |content: Value| {
        let response = stage
            .prints(result("handoff", "/p", content.to_string()), "")
            .call("handoff", json!({"turnToken": TOKEN}));
        serde_json::from_str(text_of(&response)).unwrap_or(json!(text_of(&response)))
    };
    let queued = handoff(json!({"intentId": INTENT, "action": "HANDOFF", "status": "QUEUED"}));
    assert_has(&queued, json!({"action": "handoff", "status": "QUEUED", "intentId": INTENT}));
    assert!(queued["note"].as_str().unwrap().contains("nothing has been sent"));

    let mut status = json!({"intentId": INTENT, "action": "CONTINUE", "status": "STATUS", "phase": "SENT", "reason": "", "checkpointForwarded": 1});
    let expected = json!({
        "action": "handoff", "status": "STATUS", "intentId": INTENT, "phase": "SENT", "actualAction": null,
        "reason": null, "checkpointForwarded": false, "updatedAt": null,
    });
    assert_eq!(handoff(status.clone()), expected);
    (status["reason"], status["checkpointForwarded"], status["updatedAt"]) =
        (json!("full"), json!(true), json!(17));
    status["actualAction"] = json!("HANDOFF");
    assert_has(
        &handoff(status.clone()),
        json!({"reason": "full", "actualAction": "HANDOFF", "checkpointForwarded": true, "updatedAt": 17}),
    );

    for (key, value) in [
        ("intentId", json!("abc")),
        ("action", json!("handoff")),
        ("status", json!("SENT")),
        ("phase", json!(1)),
    ] {
        let mut broken = status.clone();
        broken[key] = value;
        assert_eq!(handoff(broken), "INVALID_MODEL_INTENT_REPLY", "{key}");
    }
    assert_eq!(handoff(json!("text")), "INVALID_MODEL_INTENT_REPLY");
}
