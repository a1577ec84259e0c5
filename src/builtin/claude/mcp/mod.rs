//! The front end that serves the `claude__*` MCP tools.

mod archive;
mod elicitation;
mod follow;
mod names;
mod results;
mod run_state;
mod run_table;
mod text;
mod tools;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, JsonObject, ListToolsResult, PaginatedRequestParams,
    ServerConfig,
};
use rmcp::service::{RequestContext, RoleServer};
use rmcp::{ErrorData, ServerHandler};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use self::archive::Archive;
use self::elicitation::RequestState;
use self::names::{NameStore, NamedConversation, Settings};
use self::run_table::{Found, RunTable, TrackedRun};
use self::tools::{Query, RunArguments};
use super::driver::launch::{self, History, Options};
use super::driver::{info, transcript};
use super::runs::event::Delivery;
use super::runs::question::Question;
use super::runs::{self, Job, Runs, faults};
use super::schema::Schema;
use super::session::SessionId;
use super::setup::{self, Flags, Setup};
use crate::builtin::elicitation::{can_ask, state};
use crate::builtin::rmcp::{self as server, failure, structured};
use crate::fault::{Code, Result};
use crate::mcp::origin::Origin;
use crate::process::signals::Signals;

const MAX_LISTED: usize = 20;
const PROMPT_START_LEN: usize = 80;

type Context = RequestContext<RoleServer>;

struct Server {
    runs: Runs,
    names: NameStore,
    /// The lock is held while a run is begun, so that two first queries under one name agree on its
    /// conversation.
    table: Arc<Mutex<RunTable>>,
    /// The lock is held while the CLI is asked about itself, so that concurrent calls start no more than one
    /// process at a time.
    info_lock: Mutex<()>,
}

#[derive(clap::Args)]
pub struct Mcp {
    /// Keep a process waiting for the next new conversation in this directory or below it. Each holds about 130 MB
    #[arg(long, value_name = "DIR")]
    spare: Vec<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

impl Mcp {
    pub async fn serve(self) -> Result<()> {
        let spares =
            self.spare.iter().map(|path| setup::flag_directory("--spare", path)).collect::<Result<_>>()?;
        let setup = Setup::new(self.flags)?;
        let names = NameStore::new(&setup.folder);
        let table = Arc::new(Mutex::new(RunTable::new(Archive::new(&setup.folder))));
        let mut signals = Signals::listen();
        let runs = Runs::with_spares(setup, spares);
        let server = Server { runs: runs.clone(), names, table: table.clone(), info_lock: Mutex::default() };
        let served = tokio::select! {
            served = server::serve(server) => served,
            () = signals.next() => Ok(()),
        };
        runs.close().await;
        table.lock().await.drain().await;
        served
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        server::info("claude")
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::listing()))
    }

    async fn call_tool(
        &self,
        mut request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let mut origin = server::origin(&context.meta);
        if let Err(fault) = server::take_format(request.arguments.get_or_insert_default(), &mut origin) {
            return Ok(failure(origin.format, &fault).into());
        }
        let response = match request.name.as_ref() {
            "query" | "wait" => self.query_or_wait(request, &origin, &context).await,
            "cancel" => self.cancel(request).await.map(|result| text::result(result, origin.format)),
            "list" => Ok(structured(&self.list().await).into()),
            "models" => self.models().await.map(|models| structured(&models).into()),
            other => return Err(ErrorData::invalid_params(format!("there is no tool `{other}`"), None)),
        };
        Ok(response.unwrap_or_else(|fault| failure(origin.format, &fault).into()))
    }
}

impl Server {
    async fn query_or_wait(
        &self,
        mut request: CallToolRequestParams,
        origin: &Origin,
        context: &Context,
    ) -> Result<CallToolResponse> {
        let is_query = request.name == "query";
        let time_limit = tools::time_limit(&mut request.arguments)?;
        let asked: Option<RequestState> = state(request.request_state.as_deref())?;
        let found = match &asked {
            Some(asked) => self.table.lock().await.get(&asked.run)?,
            None if is_query => {
                Found::Tracked(self.begin(tools::read(request.arguments)?, origin, context).await?)
            }
            None => self.find(request.arguments).await?,
        };
        let run = match found {
            Found::Tracked(run) => run,
            Found::Archived(result) => return Ok(text::result(result, origin.format)),
        };
        let is_asked = |open: &&Question| asked.as_ref().is_some_and(|asked| asked.question == open.id);
        let open = run.state.borrow().questions.iter().find(is_asked).cloned();
        if let Some(open) = open {
            run.answer(open.id.clone(), elicitation::answer(&open, request.input_responses.as_ref()));
        }
        let round = asked.map_or(0, |asked| asked.round);
        let response = follow::follow(&run, time_limit, round, origin.format, context).await;
        // A client that cancels a `wait` has the run's id and can come back. A client that cancels a `query`
        // has not.
        if is_query && context.ct.is_cancelled() {
            run.handle.cancel();
        }
        Ok(response)
    }

    async fn find(&self, arguments: Option<JsonObject>) -> Result<Found> {
        self.table.lock().await.get(&tools::read::<RunArguments>(arguments)?.run_id)
    }

    async fn begin(&self, mut query: Query, origin: &Origin, context: &Context) -> Result<TrackedRun> {
        let setup = &self.runs.setup;
        query.check_limits()?;
        let mut table = self.table.lock().await;
        let named = query.name.as_deref().map(|name| self.names.get(name)).transpose()?.flatten();
        let (session, history) = self.conversation(&query, named.as_ref())?;
        // The name stays with the original.
        query
            .name
            .take_if(|_| named.as_ref().is_some_and(|named| history == History::CopyOf(named.session_id)));
        let Query { cwd, model, system_prompt, skills, .. } = query;
        let settings = Settings { cwd, model, system_prompt, skills }
            .or(named.map(|named| named.settings).unwrap_or_default());
        let cwd = setup::working_directory(Path::new(&origin.cwd), settings.cwd.as_deref())?;
        let usual = Options::new(setup, cwd.clone());
        let options = Options {
            model: settings.model.clone().or(usual.model.clone()),
            mode: query.permission_mode.unwrap_or(usual.mode),
            system_prompt: settings.system_prompt.clone().filter(|prompt| !prompt.is_empty()),
            is_prompt_reset: settings.system_prompt.as_deref() == Some(""),
            max_turns: query.max_turns,
            max_cost: query.max_cost_usd,
            only_tools: query.allowed_tools,
            denied_tools: query.disallowed_tools.unwrap_or_default(),
            skills: settings.skills.clone().and_then(launch::skills),
            schema: query.schema.map(Schema::new).transpose()?,
            depth: origin.depth.max(usual.depth),
            ..usual
        };
        let keep_warm = if query.name.is_some() { setup.flags.keep_warm } else { Duration::ZERO };
        let prompt_start = query.prompt.chars().take(PROMPT_START_LEN).collect();
        let run = self
            .runs
            .submit(Job { session, history, prompt: query.prompt.into(), options, keep_warm })
            .await?;
        let session = run.session;
        if let Some(name) = query.name.clone() {
            // The name is stored after the submission, so that the disk does not hold up the prompt.
            let stored = self
                .names
                .put(NamedConversation::new(name, session, Settings { cwd: Some(cwd), ..settings }))
                .await;
            stored.map_err(|fault| {
                let message =
                    format!("the run was cancelled, since its name is not stored: {}", fault.message);
                faults::cancelled(message, Delivery::Sent, session)
            })?;
        }
        Ok(table.add(run, query.name, prompt_start, can_ask(&context.meta)))
    }

    fn conversation(&self, query: &Query, named: Option<&NamedConversation>) -> Result<(SessionId, History)> {
        let resume = query.resume.as_deref().map(str::parse).transpose()?;
        let is_fork = query.fork == Some(true);
        let earlier = resume.or(named.map(|named| named.session_id));
        let (session, history) = runs::choose_conversation(earlier, is_fork)?;
        match named {
            Some(named) if is_fork && earlier == Some(named.session_id) => Ok((session, history)),
            Some(named) if resume.is_none() => Ok((named.session_id, History::IfAny)),
            Some(NamedConversation { name, session_id, .. })
                if *session_id != session && transcript::find(&self.runs.setup, *session_id).is_some() =>
            {
                let message = format!("the name `{name}` is taken by the conversation {session_id}");
                Err(Code::NameClash
                    .fault(message, "Leave out `resume` to continue that one, or give another name."))
            }
            _ => Ok((session, history)),
        }
    }

    async fn cancel(&self, request: CallToolRequestParams) -> Result<Value> {
        match self.find(request.arguments).await? {
            Found::Tracked(run) => {
                run.handle.cancel();
                run.ended().await;
                Ok(run.result())
            }
            Found::Archived(result) => Ok(result),
        }
    }

    async fn list(&self) -> Value {
        let conversation = |named: NamedConversation| {
            let Settings { cwd, model, .. } = named.settings;
            json!({"name": named.name, "sessionId": named.session_id, "cwd": cwd, "model": model})
        };
        let conversations: Vec<_> = self.names.all().take(MAX_LISTED).map(conversation).collect();
        json!({"runs": self.table.lock().await.listed(MAX_LISTED), "conversations": conversations})
    }

    async fn models(&self) -> Result<Value> {
        let _guard = self.info_lock.lock().await;
        let info = info::ask(&self.runs.setup).await?;
        Ok(json!({"models": info.models, "version": info.version, "loggedIn": info.is_logged_in}))
    }
}
