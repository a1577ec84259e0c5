//! Every method but `tools/call`.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use serde_json::{Value, json};

use crate::{await_file, send, setting, tools};

/// The subscribed URIs, each with the id of its `subscriptions/listen` if it has one.
pub static SUBSCRIBED: Mutex<BTreeMap<String, Value>> = Mutex::new(BTreeMap::new());
/// The ids of the open `subscriptions/listen` requests.
pub static LISTENS: Mutex<Vec<Value>> = Mutex::new(Vec::new());
pub static ROOTS: Mutex<Value> = Mutex::new(Value::Null);
/// What the client has declared last.
static CAPABILITIES: Mutex<Value> = Mutex::new(Value::Null);
static WEDGED: AtomicBool = AtomicBool::new(false);
static IS_LOADED: AtomicBool = AtomicBool::new(false);

pub fn is_stateless() -> bool {
    setting("era") == Some("stateless")
}

pub fn reply(id: &Value, mut result: Value) {
    if is_stateless() && result.get("resultType").is_none() {
        result["resultType"] = "complete".into();
    }
    send(json!({"jsonrpc": "2.0", "id": id, "result": result}));
}

pub fn notify(method: &str, params: Value) {
    send(json!({"jsonrpc": "2.0", "method": format!("notifications/{method}"), "params": params}));
}

fn refuse(id: &Value, code: i32) {
    send(json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": "refused"}}));
}

pub fn read(line: String) {
    // The byte tests send numbers and escapes that a `Value` cannot hold.
    if line.contains(r#""mirror""#) {
        return tools::mirror(&line);
    }
    let message: Value = serde_json::from_str(&line).unwrap();
    if setting("hold").is_some_and(|method| message["method"] == method) {
        std::thread::spawn(|| {
            await_file(setting("until").unwrap_or("never"));
            handle(message);
        });
    } else {
        handle(message);
    }
}

pub fn finish_loading() {
    std::thread::sleep(Duration::from_secs(1));
    IS_LOADED.store(true, Relaxed);
    notify("tools/list_changed", json!({}));
}

fn take_roots() {
    std::thread::sleep(Duration::from_millis(100));
    *ROOTS.lock().unwrap() =
        tools::request("roots", &"roots/list".into(), &json!({})).unwrap()["result"]["roots"].take();
}

fn handle(message: Value) {
    let (id, params) = (&message["id"], &message["params"]);
    let declared =
        params.get("capabilities").or(params["_meta"].get("io.modelcontextprotocol/clientCapabilities"));
    declared.into_iter().for_each(|declared| CAPABILITIES.lock().unwrap().clone_from(declared));
    let has_introduction = params["_meta"]["io.modelcontextprotocol/protocolVersion"] == "2026-07-28";
    let name = setting("name").unwrap_or("test");
    match message["method"].as_str().unwrap_or_default() {
        _ if WEDGED.load(Relaxed) => {}
        "" => tools::answered(message),
        "notifications/cancelled" => {
            SUBSCRIBED.lock().unwrap().retain(|_, listen| *listen != params["requestId"])
        }
        "notifications/initialized"
            if setting("roots").is_some() && CAPABILITIES.lock().unwrap()["roots"].is_object() =>
        {
            std::thread::spawn(take_roots);
        }
        _ if id.is_null() => {}
        "server/discover" => discover(id),
        "initialize" if is_stateless() => refuse(id, -32022),
        _ if has_introduction != is_stateless() => refuse(id, -32602),
        "initialize" => {
            reply(id, introduction(json!({"protocolVersion": "2025-06-18", "serverInfo": server_info()})))
        }
        "tools/list" => list_tools(id, params["cursor"].as_str()),
        "tools/call" if setting("serial").is_some() => tools::call(message),
        "tools/call" => drop(std::thread::spawn(|| tools::call(message))),
        "prompts/list" => reply(id, json!({"prompts": [{"name": "greet", "arguments": [{"name": "who"}]}]})),
        "prompts/get" => {
            let text = format!("{name} greets {}", params["arguments"]["who"].as_str().unwrap_or_default());
            reply(id, json!({"messages": [{"role": "user", "content": {"type": "text", "text": text}}]}));
        }
        "resources/list" => {
            let uris = ["test://common".to_owned(), format!("test://{name}/own"), "ui://panel".to_owned()];
            let uris = uris.into_iter().chain(tools::ADDED_RESOURCES.lock().unwrap().clone());
            reply(
                id,
                json!({"resources": uris.map(|uri| json!({"uri": uri, "name": "a resource"})).collect::<Vec<_>>()}),
            );
        }
        "resources/templates/list" => {
            reply(
                id,
                json!({"resourceTemplates": [{"uriTemplate": format!("test://{name}/items/{{n}}"), "name": "items"}]}),
            );
        }
        "resources/read" if params["uri"].as_str().unwrap().ends_with("missing") => {
            refuse(id, if is_stateless() { -32602 } else { -32002 });
        }
        "resources/read" => reply(id, json!({"contents": [{"uri": params["uri"], "text": name}]})),
        "completion/complete" => {
            reply(
                id,
                json!({"completion": {"values": [params["ref"].get("name").unwrap_or(&params["ref"]["uri"])]}}),
            );
        }
        "resources/subscribe" => {
            SUBSCRIBED.lock().unwrap().insert(params["uri"].as_str().unwrap().into(), Value::Null);
            reply(id, json!({}));
        }
        "resources/unsubscribe" => {
            SUBSCRIBED.lock().unwrap().remove(params["uri"].as_str().unwrap());
            reply(id, json!({}));
        }
        "subscriptions/listen" => {
            LISTENS.lock().unwrap().push(id.clone());
            let filter = &params["notifications"];
            let uris = filter["resourceSubscriptions"].as_array().into_iter().flatten();
            SUBSCRIBED.lock().unwrap().extend(uris.map(|uri| (uri.as_str().unwrap().into(), id.clone())));
            let meta = json!({"io.modelcontextprotocol/subscriptionId": id});
            notify("subscriptions/acknowledged", json!({"notifications": filter, "_meta": meta}));
        }
        "logging/setLevel" => reply(id, json!({})),
        _ => refuse(id, -32601),
    }
}

fn discover(id: &Value) {
    match setting("probe") {
        Some("exit") => std::process::exit(1),
        Some("ignore") => return,
        Some("wedge") => return WEDGED.store(true, Relaxed),
        // Longer than a probe is waited for.
        Some("late") => std::thread::sleep(Duration::from_millis(2500)),
        _ => {}
    }
    if is_stateless() {
        let meta = json!({"io.modelcontextprotocol/serverInfo": server_info()});
        reply(id, introduction(json!({"supportedVersions": ["2026-07-28"], "_meta": meta})))
    } else {
        refuse(id, -32601)
    }
}

fn server_info() -> Value {
    let mut info = json!({"name": setting("name").unwrap_or("test")});
    if let Some(version) = setting("version") {
        info["version"] = version.into();
    }
    info
}

fn introduction(mut result: Value) -> Value {
    result["capabilities"] = json!({"tools": {"listChanged": true}});
    if setting("offers").is_some() {
        let resources = json!({"subscribe": true, "listChanged": true});
        result["capabilities"] =
            json!({"tools": {}, "prompts": {}, "resources": resources, "completions": {}, "logging": {}});
        result["instructions"] = format!("How to use {}.", setting("name").unwrap_or("test")).into();
    }
    if let Some(path) = setting("instructions") {
        result["instructions"] = std::fs::read_to_string(path).unwrap().into();
    }
    result
}

fn list_tools(id: &Value, cursor: Option<&str>) {
    let own = tools::NAMES.map(|name| json!({"name": name, "inputSchema": {"type": "object"}}).to_string());
    let read = |key| setting(key).and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
    let more = read(if IS_LOADED.load(Relaxed) { "late" } else { "tools" })
        .replace("$PID", &std::process::id().to_string());
    let has_apps =
        CAPABILITIES.lock().unwrap()["extensions"]["io.modelcontextprotocol/ui"]["mimeTypes"].is_array();
    let views = if has_apps { read("views") } else { String::new() };
    let all: Vec<_> = own.iter().map(String::as_str).chain(more.lines()).chain(views.lines()).collect();
    // The cursor of the second page is the empty one, which is as valid as any.
    let at = cursor.map_or(0, |cursor| cursor.len() + 1);
    let (page, next) = match setting("pages") {
        None => (all.join(","), None),
        Some("loop") => (all[0].to_owned(), Some("again".to_owned())),
        Some(_) => (all[at].to_owned(), (at + 1 < all.len()).then(|| "x".repeat(at))),
    };
    let next = next.map_or(String::new(), |next| format!(r#","nextCursor":"{next}""#));
    let ttl = setting("ttl").map_or(String::new(), |ttl| format!(r#","ttlMs":{ttl}"#));
    send(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"tools":[{page}]{next}{ttl}}}}}"#));
}
