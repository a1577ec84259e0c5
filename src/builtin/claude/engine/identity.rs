//! Answers the host's questions about the engine: its capabilities, its health and its models.

use serde_json::{Value, json};

use super::error::Error;
use crate::builtin::claude::driver::info::{self, Model};
use crate::builtin::claude::runs::faults;
use crate::builtin::claude::setup::Setup;
use crate::fault::Fault;

pub const ENGINE_ID: &str = "claude";
pub const PROTOCOL: u64 = 1;
pub const ADAPTER_VERSION: &str = env!("CARGO_PKG_VERSION");

/// The capabilities, which the manifest and the handshake both state.
pub fn capabilities() -> Value {
    json!({
        // With `native`, later hosts wait for an event that only their own extension can send.
        "schemaEnforcement": "emulated",
        "steer": "unsupported",
        "conversation": "native",
        "personaInjection": "flag",
        "eventGranularity": "stream",
        // The engine works in the worktree that the host has made, and confines nothing.
        "sandbox": "emulated",
        "sessionRead": "full",
        "resume": "native",
        "interrupt": "native",
        "permissionMode": "native",
        "maxTurns": true,
    })
}

pub async fn handshake(setup: &Setup) -> Value {
    json!({
        "protocolVersion": PROTOCOL,
        "engineId": ENGINE_ID,
        "engineVersion": info::version(setup).await,
        "adapterVersion": ADAPTER_VERSION,
        "capabilities": capabilities(),
    })
}

/// Nothing is cached, so every probe is a forced one.
pub async fn probe(setup: &Setup) -> Value {
    let mut checks = Vec::new();
    let mut check = |name, outcome: Result<String, &Fault>| {
        let detail = outcome.clone().unwrap_or_else(|fault| fault.message.clone());
        checks.push(json!({"name": name, "ok": outcome.is_ok(), "detail": detail}));
    };
    let executable = setup.executable();
    let info = info::ask(setup).await;
    check("executable", executable.as_ref().map(|path| path.display().to_string()));
    check("handshake", info.as_ref().map(|info| format!("version {}", info.version)));
    let version = info.as_ref().map_or(String::new(), |info| info.version.clone());
    let login = info.and_then(|info| info.is_logged_in.then_some(()).ok_or_else(faults::not_logged_in));
    check("login", login.as_ref().map(|()| "there are credentials; they were not tried".into()));
    let mut report = json!({"ok": login.is_ok(), "engineVersion": version, "checks": checks});
    if let Err(fault) = login {
        let error = Error::from(fault).frame();
        let code = if error["code"] == "engine_credential_missing" {
            &error["code"]
        } else {
            &json!("engine_probe_failed")
        };
        report["error"] = json!({"code": code, "recovery": error["recovery"]});
    }
    report
}

pub fn catalog(models: &[Model]) -> Vec<Value> {
    models.iter().map(|model| json!({"id": model.id, "canonicalRef": model.resolves_to})).collect()
}

/// Strips the provider from a model's name, which hosts write as `provider/id`.
pub fn bare_model(reference: &str) -> &str {
    ["anthropic/", "claude/"]
        .iter()
        .find_map(|provider| reference.strip_prefix(provider))
        .unwrap_or(reference)
}

pub async fn list_models(setup: &Setup) -> Result<Value, Error> {
    Ok(json!({"models": catalog(&info::ask(setup).await?.models)}))
}

/// The CLI lists only its aliases, so a full id is left for the API to judge.
pub async fn validate_model(setup: &Setup, reference: Option<&str>) -> Result<Value, Error> {
    let wanted = bare_model(reference.or(setup.flags.model.as_deref()).unwrap_or("default"));
    let models = info::ask(setup).await?.models;
    let listed = models.iter().find(|model| model.id == wanted).map(|model| model.resolves_to.as_str());
    let is_full_id = wanted.contains("claude-")
        || wanted.starts_with("arn:")
        || models.iter().any(|model| model.resolves_to == wanted);
    let canonical = listed.or(is_full_id.then_some(wanted)).ok_or_else(|| {
        let ids: Vec<_> = models.iter().map(|model| model.id.as_str()).collect();
        let recovery = format!("Name one of {}, or a model's full id.", ids.join(", "));
        Error::new("engine_model_unknown", format!("Claude Code has no model `{wanted:.80}`"), &recovery)
    })?;
    Ok(json!({"canonicalRef": canonical}))
}
