//! `tunnel doctor`: checks whether the tunnel could start, and lists what it would expose. It sends nothing
//! to the service.

use std::os::unix::fs::MetadataExt;

use super::entry::{Variables, id};
use super::key::Key;
use super::profile::{self, Profile};
use super::service::Service;
use crate::catalog::loader::{self, Viewer};
use crate::fault::{Code, Result};
use crate::home;
use crate::state_dir::StateDir;

#[derive(Default)]
pub struct Findings {
    /// The name and the outcome of each check.
    pub checks: Vec<(&'static str, Result<String>)>,
    /// The listed names of the tools and prompts that a chat could use.
    pub exposes: Vec<String>,
    pub notes: Vec<String>,
}

impl Findings {
    pub fn gather(state: &StateDir, variables: &Variables, is_running: bool) -> Self {
        let mut findings = Self::default();
        match Profile::load(variables) {
            Ok(profile) => {
                let path = profile::path(variables);
                let origin = profile.url.origin().ascii_serialization();
                findings.checks = vec![
                    ("profile", Ok(format!("{}: {} at {origin}", path.display(), profile.id))),
                    ("key", check_key(&profile, variables, is_running)),
                ];
                findings.notes = profile.notes;
            }
            Err(fault) => findings.checks.push(("profile", Err(fault))),
        }
        findings.check_exposure(state, variables);
        findings
    }

    fn check_exposure(&mut self, state: &StateDir, variables: &Variables) {
        let catalog =
            loader::load_for(state, Viewer { profile: Some(id()), cwd: Some(home::dir(variables)) });
        let path = state.profile(&id());
        let detail = if path.exists() {
            path.display().to_string()
        } else {
            format!("Desktop Commander and the extension only, until you write {}", path.display())
        };
        let profile = catalog.profile.as_ref().as_ref();
        self.checks.push(("gatewayProfile", profile.map(|_| detail).map_err(Clone::clone)));
        for server in catalog.entries() {
            let items = catalog.tools.listed(server).chain(catalog.prompts.listed(server));
            self.exposes.extend(items.map(|item| item.listed_name.clone()));
            if server.info.is_none() && !server.is_plain {
                self.notes.push(format!("{} has not run yet, so its tools are not known.", server.id));
            }
        }
        if self.exposes.is_empty() {
            let hint =
                "Run `chatloop-tools start desktop-commander`, or allow other tools in profiles/tunnel.toml.";
            self.notes.push(format!("Nothing is exposed. {hint}"));
        }
    }
}

fn check_key(profile: &Profile, variables: &Variables, is_running: bool) -> Result<String> {
    let key = match Key::find(profile, variables) {
        Err(fault) if fault.code == Code::NotLoggedIn && is_running => {
            return Ok("the running tunnel has one that this shell lacks".into());
        }
        found => found?,
    };
    Service::new(profile, &key)?;
    if let Some(file) = key.file.filter(|file| file.metadata().is_ok_and(|file| file.mode() & 0o077 != 0)) {
        let message = format!("{} holds the key, and is open to other users", file.display());
        return Err(Code::InvalidConfig.fault(message, "Run `chmod 600` on it."));
    }
    Ok(format!("in {}", key.source))
}
