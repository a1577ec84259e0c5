//! The protocol's rules on credentials and nesting: what the CLI inherits, and what a host may configure.

use std::collections::BTreeMap;

use super::error::Error;
use crate::builtin::claude::setup::Setup;

/// The prefixes of the host's variables. Later hosts have changed the prefix.
const PREFIXES: [&str; 2] = ["XYZ_", "TAIJI_"];
/// The variables, less their prefix, that hold the host's secrets and its way to reach its own relay.
const HOST_PRIVATE: [&str; 4] = ["AGENT_PACKAGED", "RUNTIME_TOKEN", "AGENT_API_KEY", "SUBAGENT_RELAY_"];
const OTHER_AGENTS: [&str; 3] = ["ZSW_NESTED", "PI_SUBAGENT_", "ELECTRON_RUN_AS_NODE"];
const CREDENTIAL_WORDS: [&str; 6] = ["apikey", "api_key", "token", "credential", "password", "secret"];

pub fn host_variable<'a>(setup: &'a Setup, name: &str) -> Option<&'a str> {
    PREFIXES.iter().find_map(|prefix| setup.variable(&format!("{prefix}{name}")))
}

/// Removes the variables of the host and of other agents, and marks the CLI as a subagent, which may not
/// delegate further.
pub fn prepare(setup: &mut Setup) {
    setup.env.retain(|name, _| {
        let name = name.to_uppercase();
        let is_any = |name: &str, starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        let unprefixed = PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix));
        !is_any(&name, &OTHER_AGENTS) && !unprefixed.is_some_and(|name| is_any(name, &HOST_PRIVATE))
    });
    setup.env.extend(PREFIXES.map(|prefix| (format!("{prefix}AGENT_SUBAGENT"), "1".into())));
    // The host puts that mark on this process too, so the front ends cannot go by it. They refuse further
    // delegation by the depth.
    setup.depth = setup.depth.max(setup.flags.max_depth.get() - 1);
}

/// Applies `engineConfig`, and returns its unknown keys.
pub fn configure(setup: &mut Setup, config: BTreeMap<String, String>) -> Result<Vec<String>, Error> {
    let is_credential = |key: &&String| {
        let key = key.to_lowercase().replace('-', "_");
        CREDENTIAL_WORDS.iter().any(|word| key.contains(word))
    };
    if let Some(key) = config.keys().find(is_credential) {
        return Err(Error::new(
            "engine_config_rejected",
            format!("`engineConfig` may hold no credential, and has the key `{key:.80}`"),
            "Remove it. The Claude CLI finds its own login, or ANTHROPIC_API_KEY in the environment.",
        ));
    }
    let mut unknown = Vec::new();
    for (key, value) in config {
        match key.as_str() {
            "claudePath" => {
                setup.flags.claude_path.get_or_insert(value.into());
            }
            "model" => {
                setup.flags.model.get_or_insert(value);
            }
            _ => unknown.push(key),
        }
    }
    Ok(unknown)
}
