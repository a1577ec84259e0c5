//! `add --from`: makes an entry from a `server.json`, and registers it once the user has seen what it runs.

use std::collections::BTreeSet;

use toml_edit::{Array, DocumentMut, table, value};

use crate::cli::input_flags::InputFlags;
use crate::cli::{operation, prompt, render};
use crate::config::caller::Caller;
use crate::config::entry::Entry;
use crate::config::origin::{Answers, Kind, Launch};
use crate::config::{store, variables};
use crate::control::protocol::Operation;
use crate::fault::{Code, Result};
use crate::mcp_registry::{Recipe, Source, preview, rewrite};
use crate::receipt::Answer;
use crate::secrets::{is_named_as_secret, parts};
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

/// The first start fetches the package.
const START_TIMEOUT: &str = "3m";

#[derive(clap::Args)]
#[command(next_help_heading = "From the registry")]
#[command(group = clap::ArgGroup::new("installing").multiple(true).requires("from").conflicts_with_all(["command", "url"]).args(["set", "store", "kind", "no_sandbox"]))]
pub struct FromFlags {
    /// A server of the MCP registry, or a server.json, in place of a command
    #[arg(long, value_name = "NAME[@VERSION]|FILE", conflicts_with_all = ["command", "url"])]
    pub from: Option<String>,
    #[command(flatten)]
    inputs: InputFlags,
    /// How to run a server that offers several ways [default: its first package, or else its remote]
    #[arg(long)]
    kind: Option<Kind>,
    /// Run the package with all your rights
    #[arg(long, conflicts_with_all = ["sandbox", "allow_read", "allow_write", "allow_net"])]
    no_sandbox: bool,
    /// Do not ask before running it
    #[arg(long, short)]
    yes: bool,
}

impl FromFlags {
    /// `draft` makes the entry of a command or a URL from the other flags. `own` names the variables and headers
    /// among those.
    pub async fn install(
        &self,
        id: ServerId,
        source: &str,
        own: &BTreeSet<&str>,
        draft: impl FnOnce(&[String], Option<&str>) -> Result<DocumentMut>,
        request_id: Option<String>,
    ) -> Result<Answer> {
        let state = StateDir::open()?;
        // A repeated request must get the same receipt.
        let is_repeatable = request_id.is_some();
        let register =
            |entry| operation::execute(&state, Operation::Add { id: id.clone(), entry }, request_id);
        // The supervisor refuses the id, or repeats its receipt if this request has registered it.
        if store::ids(&state).contains(&id) {
            return register(store::text(&state, &id)?).await;
        }
        let source = Source::named(source)?;
        let server = source.load().await?;
        let recipe = Recipe::choose(&server, self.kind)?;
        let questions = recipe.questions();
        let gathered = self.inputs.gather(&state, &id, &questions, &Answers::new(), own)?;
        let origin = source.origin(&server, &recipe, gathered.answers.clone())?;

        let command =
            Vec::from_iter(recipe.command().map(String::from).into_iter().chain(origin.written.args.clone()));
        let mut document = draft(&command, origin.written.url.as_deref())?;
        if origin.kind != Kind::Remote {
            self.fit_for_a_package(&mut document);
        } else if document.contains_key("sandbox") {
            let message = "this server is remote, so it runs nothing that a sandbox could hold";
            return Err(
                Code::InvalidArgument.fault(message, "Leave out `--sandbox` and the `--allow-` flags.")
            );
        }
        rewrite::record(&mut document, &Launch::default(), &origin);
        let text = document.to_string();
        let entry =
            Entry::parse(&state.entry(&id), &text).map_err(|fault| fault.with_code(Code::InvalidArgument))?;

        let warnings = recipe.warnings(&server);
        let plan =
            [warnings.clone(), Vec::from_iter(gathered.left_open(&questions)), preview(&entry)].concat();
        render::print_aside(&plan.join("\n"));
        prompt::require_approval(self.yes, &format!("Add it as {id}?")).map_err(|mut fault| {
            if !prompt::can_ask() {
                fault.message = format!("{}. {}", fault.message, plan.join(". "));
            }
            fault
        })?;
        let answer = gathered.storing(&state, &id, register(text)).await?;
        Ok(if warnings.is_empty() || is_repeatable { answer } else { answer.advising(&warnings.join(" ")) })
    }

    fn fit_for_a_package(&self, entry: &mut DocumentMut) {
        entry.entry("start_timeout").or_insert(value(START_TIMEOUT));
        if !self.no_sandbox {
            entry.entry("sandbox").or_insert_with(table);
        }
        // The server gets these too, so a login in one is not passed.
        let is_passed = |(name, text): &(String, String)| {
            variables::is_package_source(name) && !is_named_as_secret(name) && !parts::has_password(text)
        };
        let passed =
            Array::from_iter(Caller::this_process().env.into_iter().filter(is_passed).map(|(name, _)| name));
        if !passed.is_empty() {
            entry["pass_env"] = value(passed);
        }
    }
}
