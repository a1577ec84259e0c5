//! `package`: writes the directory by which a host discovers the engine. A host starts the package's entry
//! with no arguments, so the entry is a script that holds the user's flags.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use clap::Parser;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::identity::{self, ADAPTER_VERSION, ENGINE_ID, PROTOCOL};
use crate::builtin::claude::driver::info;
use crate::builtin::claude::setup::{Flags, Setup};
use crate::builtin::javascript;
use crate::fault::{Code, Fault, Result};
use crate::os;
use crate::receipt::{Answer, Receipt};
use crate::state_dir;

const NAME: &str = "chatloop-claude-engine";
/// The prefixes of the variables that a host is to pass to the engine.
const ENV_PREFIXES: [&str; 8] =
    ["ANTHROPIC_", "CLAUDE_", "CHAT_LOOP_", "AWS_", "AZURE_", "GOOGLE_", "CLOUD_ML_", "VERTEX_"];

#[derive(clap::Args)]
pub struct Package {
    /// A new directory, or one that this command has written before
    directory: PathBuf,
    /// For `engine`. Give paths in full: the host chooses where it runs
    #[arg(last = true, value_name = "FLAG")]
    flags: Vec<String>,
}

#[derive(Parser)]
#[command(name = "engine", no_binary_name = true, disable_help_flag = true)]
struct EngineArgs {
    #[command(flatten)]
    flags: Flags,
}

#[derive(Serialize, JsonSchema)]
pub struct Packaged {
    #[serde(flatten)]
    receipt: Receipt,
    directory: String,
    /// The directory to add to the host's XYZ_AGENT_ENGINE_ROOTS.
    root: String,
}

impl Package {
    pub async fn write(self, receipt: Receipt) -> Result<Answer> {
        let line = EngineArgs::try_parse_from(&self.flags).map_err(|error| {
            let problem = error.to_string().lines().next().unwrap_or_default().replace("error: ", "");
            Code::InvalidArgument.fault(problem, "`chatloop-tools claude engine --help` lists the flags.")
        })?;
        let setup = Setup::new(line.flags)?;
        let directory = std::path::absolute(&self.directory)
            .map_err(|error| Fault::io("find", &self.directory, error))?;
        let manifest_path = directory.join("package.json");
        let entry = directory.join(NAME);
        check_is_ours(&manifest_path)?;
        // Without the CLI there is no catalog, and a host then lets any model through.
        let models = info::ask(&setup).await.ok().map(|info| identity::catalog(&info.models));
        state_dir::write_atomically(&entry, &self.script()?)?;
        fs::set_permissions(&entry, Permissions::from_mode(0o700))
            .map_err(|error| Fault::io("write", &entry, error))?;
        state_dir::write_atomically(&manifest_path, &format!("{:#}\n", manifest(models)))?;
        let root = directory.parent().unwrap_or(&directory).to_string_lossy().into();
        Ok(Answer::new(&Packaged { receipt, directory: directory.to_string_lossy().into(), root }, 0))
    }

    fn script(&self) -> Result<String> {
        let program = os::own_path().map_err(|error| Fault::io("find", "this program".as_ref(), error))?;
        let program = program.to_string_lossy();
        // A copy of this program that is named `nx-ce` implies the command `claude`.
        let command = if program.ends_with("/nx-ce") { &["engine"][..] } else { &["claude", "engine"] };
        let words = [&[&*program], command].concat().into_iter().chain(self.flags.iter().map(String::as_str));
        Ok(format!("#!/bin/sh\nexec {} \"$@\"\n", shlex::try_join(words).expect("an argument has no NUL")))
    }
}

fn check_is_ours(manifest: &Path) -> Result<()> {
    match fs::read(manifest) {
        Ok(bytes) if !javascript::parse(&bytes).is_ok_and(|package| package["name"] == NAME) => {
            let message = format!("{} belongs to another package", manifest.display());
            Err(Code::InvalidArgument.fault(message, "Give a new directory."))
        }
        _ => Ok(()),
    }
}

fn manifest(models: Option<Vec<Value>>) -> Value {
    let mut engine = json!({
        "id": ENGINE_ID,
        "bin": NAME,
        "protocol": PROTOCOL,
        "displayName": "Claude Code",
        "description": "Runs subagents on the user's own Claude Code",
        "envPrefixes": ENV_PREFIXES,
        "capabilities": identity::capabilities(),
    });
    if let Some(models) = models {
        engine["modelCatalog"] = json!({"dynamic": true, "models": models});
    }
    // Later hosts have renamed the key.
    let section = json!({"subagentEngine": engine});
    json!({
        "name": NAME, "version": ADAPTER_VERSION, "private": true, "bin": {NAME: format!("./{NAME}")},
        "xyz-agent": section, "taiji": section,
    })
}
