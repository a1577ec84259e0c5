//! `update`: moves a server that `add --from` has installed to its newest version.
//!
//! This process makes the new entry and asks the user. The supervisor tries it, and puts it in place.

use std::collections::BTreeSet;

use serde_json::json;

use crate::cli::input_flags::InputFlags;
use crate::cli::observed::Observed;
use crate::cli::{prompt, render, text};
use crate::config::entry::Entry;
use crate::config::origin::Origin;
use crate::config::store;
use crate::control::protocol::{Operation, Replacement};
use crate::fault::{Code, Result};
use crate::mcp_registry::{Recipe, Source, preview, rewrite};
use crate::receipt::{Answer, Outcome, Receipt, Row, Versions};
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

#[derive(clap::Args)]
#[command(mut_arg("set", |set| set.requires("id")))]
pub struct Update {
    /// [default: every tool that `add --from` has installed]
    pub id: Option<String>,
    /// Run the new version once to show what it changes, and keep the old one
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    inputs: InputFlags,
}

/// A tool that `add --from` has installed, with the text of its entry.
struct Installed {
    id: ServerId,
    text: String,
    entry: Entry,
    origin: Origin,
}

impl Installed {
    fn load(state: &StateDir, id: &ServerId) -> Result<Self> {
        let text = store::text(state, id)?;
        let entry = store::parse(state, id, &text)?;
        let origin = entry.from.clone().ok_or_else(|| {
            let hint = format!("Change its command, and run `chatloop-tools pin {id}`.");
            Code::InvalidArgument.fault(format!("{id} was not installed with `add --from`"), hint)
        })?;
        Ok(Self { id: id.clone(), text, entry, origin })
    }

    /// The variables and headers that the user has set by hand.
    fn own_keys(&self) -> BTreeSet<&str> {
        let written = &self.origin.written;
        let tables = [(&self.entry.env, &written.env), (&self.entry.headers, &written.headers)];
        let own = tables
            .map(|(now, written)| now.iter().filter(|(name, value)| written.get(*name) != Some(&value.0)));
        own.into_iter().flatten().map(|(name, _)| name.as_str()).collect()
    }
}

impl Update {
    /// `receipt` is this command's receipt, with no results yet.
    pub async fn run(self, receipt: Receipt) -> Result<Answer> {
        let state = StateDir::open()?;
        let tools = match &self.id {
            Some(id) => vec![Installed::load(&state, &id.parse()?)?],
            None => store::ids(&state).iter().filter_map(|id| Installed::load(&state, id).ok()).collect(),
        };
        let mut results = Vec::new();
        for tool in &tools {
            let mut versions = Versions { installed: tool.origin.version.clone(), newest: None };
            let mut result = match self.update(&state, tool, &mut versions).await {
                Ok(result) => result,
                Err(fault) => Observed::status(&state, &tool.id).await?.failing(fault),
            };
            result.members.insert("versions".into(), json!(versions));
            results.push(result);
        }
        Ok(receipt.by_manager(results.last().and_then(|last| last.supervisor_pid)).with_rows(results))
    }

    async fn update(&self, state: &StateDir, tool: &Installed, versions: &mut Versions) -> Result<Observed> {
        let Installed { id, origin: old, .. } = tool;
        let unchanged = async || Ok(Observed::status(state, id).await?.with_outcome(Outcome::Unchanged));
        let source = Source::newest(old)?;
        let server = source.load().await?;
        versions.newest = Some(server.version.clone());
        if server.is_older_than(&old.version) {
            return unchanged().await;
        }
        let recipe = Recipe::choose(&server, Some(old.kind))?;
        let gathered = self.inputs.gather(state, id, &recipe.questions(), &old.inputs, &tool.own_keys())?;
        let new = source.origin(&server, &recipe, gathered.answers.clone())?;
        if (&new.version, &new.written) == (&old.version, &old.written) {
            return unchanged().await;
        }
        let text = rewrite::updated(&tool.text, &tool.entry, &old.written, &new)?;
        let entry = store::parse(state, id, &text)?;
        let warnings = recipe.warnings(&server);
        render::print_aside(&[warnings.clone(), preview(&entry)].concat().join("\n"));
        // An agent's `update` may try what a sandbox holds. Anything else that runs needs a yes.
        if prompt::can_ask() || entry.url.is_none() && entry.sandbox.is_none() {
            prompt::require_approval(
                self.yes,
                &format!("Run it once, to compare its tools with those of {id}?"),
            )?;
        }
        let replacement = Replacement { old: tool.text.clone(), new: text };
        Ok(gathered.storing(state, id, self.replace(state, id, replacement)).await?.noting(warnings))
    }

    async fn replace(&self, state: &StateDir, id: &ServerId, replacement: Replacement) -> Result<Observed> {
        let tried =
            Observed::after(state, Operation::Try { id: id.clone(), entry: replacement.clone() }).await?;
        if self.dry_run || tried.error().is_some() {
            return Ok(tried);
        }
        if !self.yes && prompt::can_ask() {
            text::print_changes(&json!(tried));
        }
        match prompt::require_approval(self.yes, &format!("Update {id}?")) {
            Ok(()) => Observed::after(state, Operation::Update { id: id.clone(), entry: replacement }).await,
            Err(fault) => Ok(tried.failing(fault)),
        }
    }
}
