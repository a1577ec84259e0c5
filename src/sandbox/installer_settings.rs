//! What an installer is told of the user's settings: where packages come from, and no login. Without the first, a private
//! package's name would be fetched from the public registry.

use std::collections::BTreeMap;
use std::path::Path;

use regex::Regex;

use super::server::Server;
use crate::config::text_file::read_text;
use crate::config::variables::{is_base, is_package_source};
use crate::fault::Result;
use crate::grants::Policy;
use crate::package_runner::Runner;
use crate::state_dir;

/// Where uv makes its environments, from the installer's HOME.
pub const UV_TOOLS: &str = "tools";
const UV_SETTINGS: &str = ".config/uv/uv.toml";
/// The Pythons that uv has installed for the user.
const UV_PYTHONS: &str = ".local/share/uv/python";
const NPM_KEYS: [&str; 5] = ["registry", "ignore-scripts", "min-release-age", "before", "engine-strict"];
/// npm would otherwise take over a minute to find that there is no network.
const NPM_RETRIES: &str = "fetch-retry-mintimeout=500\nfetch-retry-maxtimeout=2000\n";
const MAX_LEN: usize = 1 << 20;

/// Writes the settings into the installer's HOME, and returns its environment.
pub fn prepare(runner: Runner, installer: &Policy, server: &Server) -> Result<BTreeMap<String, String>> {
    let variables = server.env.iter().filter_map(|(name, value)| Some((name.to_str()?, value.to_str()?)));
    let kept = variables.filter(|(name, _)| is_base(name) || is_package_source(name));
    let mut env = BTreeMap::from_iter(kept.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let (home, user_home) = (installer.home(), &installer.user_home);
    let settings = |name| Ok(without_logins(&read_text(&user_home.join(name), MAX_LEN)?.unwrap_or_default()));
    match runner {
        Runner::Npx => {
            let is_kept = |line: &&str| {
                let key = line.split('=').next().unwrap_or_default().trim();
                NPM_KEYS.contains(&key) || key.starts_with('@') && key.ends_with(":registry")
            };
            let lines =
                String::from_iter(settings(".npmrc")?.lines().filter(is_kept).flat_map(|line| [line, "\n"]));
            state_dir::write_atomically(&home.join(".npmrc"), &(lines + NPM_RETRIES))?;
        }
        Runner::Uvx => {
            state_dir::write_atomically(&home.join(UV_SETTINGS), &settings(UV_SETTINGS)?)?;
            let as_text = |path: &Path| path.to_string_lossy().into_owned();
            env.insert("UV_TOOL_DIR".into(), as_text(&home.join(UV_TOOLS)));
            // It would otherwise look for a project's settings in every folder above.
            env.insert("UV_CONFIG_FILE".into(), as_text(&home.join(UV_SETTINGS)));
            let pythons = user_home.join(UV_PYTHONS);
            let folders = state_dir::names_in(&pythons).map(|name| as_text(&pythons.join(name).join("bin")));
            let path = Vec::from_iter(env.remove("PATH").into_iter().chain(folders));
            env.insert("PATH".into(), path.join(":"));
        }
    }
    Ok(env)
}

/// Drops the user and the password of each URL.
fn without_logins(text: &str) -> String {
    Regex::new(r#"://[^/\s"']*@"#).expect("the pattern is valid").replace_all(text, "://").into()
}
