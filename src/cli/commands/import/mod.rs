//! `import`: finds the servers in clients' files, shows what it will run, and has the supervisor pin them
//! concurrently.

mod pinning;
mod prompts;
mod results;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::ValueEnum;

pub use self::results::Imported;
use self::results::Outcome;
use crate::cli::prompt;
use crate::clients::client::Client;
use crate::clients::config::Config;
use crate::clients::definition::Registered;
use crate::clients::known::KnownClient;
use crate::clients::origins::Origins;
use crate::clients::plan::{Step, plan};
use crate::clients::{file, hiding};
use crate::config::entry::Drift;
use crate::fault::{Code, Result};
use crate::receipt::{Answer, Receipt};
use crate::state_dir::StateDir;

#[derive(clap::Args)]
pub struct Import {
    /// A file, or a client such as claude-code, cursor or opencode [default: the user-level files of every
    /// client that `install` knows]
    #[arg(value_name = "FILE|CLIENT")]
    source: Option<PathBuf>,
    /// Say what would be imported; run nothing and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Refuse a server whose tools later differ from those that are pinned now
    #[arg(long)]
    strict: bool,
    /// Ask nothing, on a terminal too
    #[arg(long, short)]
    yes: bool,
}

impl Import {
    /// `receipt` is this command's receipt, with no results yet.
    pub async fn run(self, receipt: Receipt) -> Result<Answer> {
        let state = StateDir::open()?;
        let (configs, unreadable) = self.configs()?;
        let _lock = file::lock(&state, "import")?;
        let plan = plan(&state, &configs);
        let mut results: Vec<_> = plan.iter().map(|(server, step)| Imported::planned(server, step)).collect();

        prompts::show_plan(&results);
        let may_ask = !self.yes && !self.dry_run && prompt::can_ask();
        if may_ask
            && results.iter().any(|result| result.outcome == Outcome::WouldImport)
            && !prompts::confirm()
        {
            return Err(Code::Denied.fault("nothing was imported", "Answer `y`, or pass `--yes`."));
        }
        let drift = if self.strict { Drift::Refuse } else { Drift::Accept };
        let mut jobs = Vec::new();
        for ((_, step), result) in plan.iter().zip(&mut results) {
            let Step::Add { id, definition, prefix, .. } = step else { continue };
            match prompts::missing_input(definition, may_ask)? {
                Some(why) => result.skip(&why),
                None => {
                    let entry = definition.entry(drift, prefix.as_deref());
                    jobs.push(pinning::Job { id, definition, entry, result });
                }
            }
        }
        let supervisor_pid = if self.dry_run {
            pinning::rehearse(&state, jobs);
            None
        } else {
            pinning::run(&state, jobs).await?
        };
        for (index, (_, step)) in plan.iter().enumerate() {
            if let Step::Merge(first) = *step {
                results[index] = results[index].merged_into(&results[first]);
            }
        }
        let registered = Registered::load(&state);
        let present = plan.iter().zip(&results).map(|((server, _), result)| result.origin(server));
        let origins = Origins::new(&registered, present.collect());
        for ((server, step), result) in plan.iter().zip(&mut results) {
            result.add_relation_notes(server, step, &origins);
        }
        if !self.dry_run {
            origins.remember(&state, &registered)?;
            hide_from_clients(&state, &mut results);
        }
        results.extend(unreadable);
        Ok(receipt.by_manager(supervisor_pid).with_rows(results))
    }

    /// The client files that can be read, and a failed result for each file that cannot.
    fn configs(&self) -> Result<(Vec<Config>, Vec<Imported>)> {
        let client = self.source.as_ref().and_then(|source| Client::from_str(source.to_str()?, true).ok());
        let mut configs = Vec::new();
        let mut unreadable = Vec::new();
        if let Some(source) = self.source.as_ref().filter(|_| client.is_none()) {
            for file in files_named_by(source)? {
                configs.push(Config::named(&file, None)?);
            }
        } else {
            for &client in Client::value_variants().iter().filter(|&&any| client.is_none_or(|one| one == any))
            {
                for (file, config) in Config::all_of(client) {
                    match config {
                        Ok(config) => configs.push(config),
                        Err(fault) => unreadable.push(Imported::unreadable(client, &file, fault)),
                    }
                }
            }
        }
        if self.source.is_some() && configs.iter().all(|config| config.servers().is_empty()) {
            if let Some(fault) = unreadable.iter().find_map(|result| result.error.clone()) {
                return Err(fault);
            }
            let config = &configs[0];
            let what = if config.text.is_some() { "has no MCP servers" } else { "does not exist" };
            let hint = "Name the file that has them under `mcpServers`, `servers`, \
                `context_servers` or `mcp_servers`.";
            return Err(Code::InvalidArgument.fault(format!("{} {what}", config.path.display()), hint));
        }
        Ok((configs, unreadable))
    }
}

/// The user-level files of the client `source`, or else the file `source`.
fn files_named_by(source: &Path) -> Result<Vec<PathBuf>> {
    let client = source.to_str().and_then(KnownClient::named).filter(|_| !source.is_file());
    let Some(client) = client else { return Ok(vec![source.to_owned()]) };
    let mut seen = BTreeSet::new();
    let files = Vec::from_iter(client.user_files().filter(|file| seen.insert(file.canonicalize().ok())));
    if files.is_empty() {
        let message = format!("{} does not exist", client.usual_file().display());
        let hint = format!("Name the file in which {} has its servers.", client.name);
        return Err(Code::InvalidArgument.fault(message, hint));
    }
    Ok(files)
}

/// A gateway that is already installed offers a new server at once, so this does what `install` would have done.
fn hide_from_clients(state: &StateDir, results: &mut [Imported]) {
    let mut added = Vec::from_iter(results.iter_mut().filter(|result| result.is_added()));
    let ids = BTreeSet::from_iter(added.iter().filter_map(|result| result.server_id.clone()));
    let registered = Registered::load(state);
    for &client in Client::value_variants().iter().filter(|_| !ids.is_empty()) {
        let hidden = hiding::hide_added(state, client, &registered, &ids);
        for result in &mut added {
            result.notes.extend(match &hidden {
                Ok(hidden) => result.server_id.as_ref().and_then(|id| hidden.get(id).cloned()),
                Err(fault) => Some(format!(
                    "It may get around the rules of {client} until you run `chatloop-tools install {client}`: {fault}"
                )),
            });
        }
    }
}
