//! The tools. Each call has a thread of its own.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::{Mutex, mpsc};

use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::protocol::{LISTENS, ROOTS, SUBSCRIBED, is_stateless, notify, reply};
use crate::{await_file, journal, leave_descendants, send, write};

pub const NAMES: [&str; 10] =
    ["echo", "mirror", "raw", "whoami", "wait", "crash", "shout", "ask", "touch", "publish"];

pub static ADDED_RESOURCES: Mutex<Vec<String>> = Mutex::new(Vec::new());
static SERVER_REQUESTS: Mutex<BTreeMap<String, mpsc::Sender<Value>>> = Mutex::new(BTreeMap::new());

/// Answers with the request, as it came, under `seen`.
pub fn mirror(line: &str) {
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(line).unwrap();
    send(format!(
        r#"{{"result": {{"content": [], "seen": {line}}}, "extra": 1.10, "jsonrpc": "2.0", "id": {}}}"#,
        members["id"]
    ));
}

pub fn call(request: Value) {
    let (id, params) = (&request["id"], &request["params"]);
    let arguments = &params["arguments"];
    let text = |key: &str| arguments[key].as_str().unwrap_or_default();
    let size = || arguments["bytes"].as_u64().unwrap() as usize;
    let answer = match params["name"].as_str().unwrap() {
        "echo" => text("text").to_owned(),
        // Writes `line` with the call's id for `$ID`, a byte that is no UTF-8 for `$BAD`, and `bytes` of `$PAD`.
        // It does so as many `times` as it is told.
        "raw" => {
            let padding = "x".repeat(arguments["bytes"].as_u64().unwrap_or(0) as usize);
            let line = text("line").replace("$ID", &id.to_string()).replace("$PAD", &padding) + "\n";
            arguments["gate"].as_str().into_iter().for_each(await_file);
            let parts: Vec<_> = line.split("$BAD").map(str::as_bytes).collect();
            let line = parts.join(&0xff);
            (0..arguments["times"].as_u64().unwrap_or(1)).for_each(|_| write(&line));
            return journal("written");
        }
        "whoami" => {
            let env: BTreeMap<_, _> = std::env::vars().collect();
            json!({"pid": std::process::id(), "cwd": std::env::current_dir().unwrap(), "env": env, "roots": *ROOTS.lock().unwrap()})
                .to_string()
        }
        // Reports progress every `every` ms, or once, until the file `gate` exists.
        "wait" => {
            for step in 1.. {
                if let Some(token) = params["_meta"].get("progressToken") {
                    notify(
                        "progress",
                        json!({"progressToken": token, "progress": step, "message": text("text")}),
                    );
                }
                match arguments["every"].as_u64().filter(|_| step < arguments["steps"].as_u64().unwrap_or(0))
                {
                    Some(pause) => std::thread::sleep(std::time::Duration::from_millis(pause)),
                    None => break,
                }
            }
            await_file(text("gate"));
            text("text").to_owned()
        }
        // Answers, and then exits with `status`.
        "crash" if arguments["status"].is_number() => {
            reply(id, json!({"content": [{"type": "text", "text": "bye"}]}));
            std::process::exit(arguments["status"].as_i64().unwrap() as i32)
        }
        "crash" => {
            leave_descendants(2);
            eprintln!("last words");
            std::process::exit(7)
        }
        "shout" => {
            let line = format!("{} {}\n", text("text"), "x".repeat(100));
            std::io::stderr().write_all(line.repeat(size() / line.len() + 1).as_bytes()).unwrap();
            "done".into()
        }
        "ask" => {
            arguments["gate"].as_str().into_iter().for_each(await_file);
            let Some(answer) = ask(id, params) else { return };
            answer.to_string()
        }
        // Ends every `subscriptions/listen`, by a result or by a cancellation.
        "touch" if arguments["end"].is_string() => {
            SUBSCRIBED.lock().unwrap().clear();
            for listen in std::mem::take(&mut *LISTENS.lock().unwrap()) {
                match text("end") {
                    "result" => reply(&listen, json!({})),
                    _ => notify("cancelled", json!({"requestId": listen})),
                }
            }
            "ended".into()
        }
        // Reports an update to each subscriber, and says who those are.
        "touch" => {
            let subscribed = SUBSCRIBED.lock().unwrap().clone();
            for (uri, listen) in &subscribed {
                let meta = if listen.is_null() {
                    json!({})
                } else {
                    json!({"io.modelcontextprotocol/subscriptionId": listen})
                };
                notify("resources/updated", json!({"uri": uri, "_meta": meta}));
            }
            subscribed.into_keys().collect::<Vec<_>>().join(" ")
        }
        "publish" => {
            ADDED_RESOURCES.lock().unwrap().push(text("uri").into());
            "done".into()
        }
        other => other.to_owned(),
    };
    reply(id, json!({"content": [{"type": "text", "text": answer}]}));
}

/// Sends the client the request that the arguments describe, and returns its `result` or `error`.
fn ask(id: &Value, params: &Value) -> Option<Value> {
    let (method, request_params) = (&params["arguments"]["method"], &params["arguments"]["params"]);
    if is_stateless() {
        if params["requestState"] == "round 1" && params["arguments"]["forever"] != true {
            return Some(json!({"result": params["inputResponses"]["the key"]}));
        }
        let requests = json!({"the key": {"method": method, "params": request_params}});
        reply(
            id,
            json!({"resultType": "input_required", "inputRequests": requests, "requestState": "round 1"}),
        );
        return None;
    }
    request(&format!("about {id}"), method, request_params)
}

/// Sends the client a request under `id`, and returns its `result` or `error`.
pub fn request(id: &str, method: &Value, params: &Value) -> Option<Value> {
    let (sender, answer) = mpsc::channel();
    SERVER_REQUESTS.lock().unwrap().insert(id.into(), sender);
    send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
    answer.recv().ok()
}

pub fn answered(response: Value) {
    if let Some(asker) = SERVER_REQUESTS.lock().unwrap().remove(response["id"].as_str().unwrap_or_default()) {
        let key = if response.get("error").is_some() { "error" } else { "result" };
        asker.send(json!({key: response[key]})).unwrap();
    }
}
