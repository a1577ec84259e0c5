//! The front end that serves the `claude__*` MCP tools.

mod elicitation;
mod follow;
mod names;
mod results;
mod run_table;
mod tools;

use std::path::Path;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ListToolsResult, PaginatedRequestParams, ServerConfig,
};
use rmcp::service::{RequestContext, RoleServer};
use rmcp::{ErrorData, ServerHandler};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use self::elicitation::RequestState;
use self::names::{NameStore, NamedConversation, Settings};
use self::run_table::{RunTable, TrackedRun};
use self::tools::{Query, RunArguments};
use super::driver::launch::{self, History, Options};
use super::driver::{info, transcript};
use super::runs::event::Delivery;
use super::runs::{self, Job, Runs, faults};
use super::schema::Schema;
use super::session::SessionId;
use super::setup::{self, Setup};
use crate::builtin::rmcp::{self as server, failure, structured};
use crate::fault::{Code, Result};
use crate::process::signals::Signals;

const MAX_LISTED: usize = 20;
const PROMPT_START_LEN: usize = 80;

type Context = RequestContext<RoleServer>;

struct Server {
    runs: Runs,
    names: NameStore,
    /// The lock is held while a run is begun, so that two first queries under one name agree on its
    /// conversation.
    table: Mutex<RunTable>,
    /// The lock is held while the CLI is asked about itself, so that concurrent calls start no more than one
    /// process at a time.
    info_lock: Mutex<()>,
}

pub async fn serve(setup: Setup) -> Result<()> {
    let names = NameStore::new(&setup.folder);
    let runs = Runs::new(setup);
    let mut signals = Signals::listen();
    let server = Server { runs: runs.clone(), names, table: Mutex::default(), info_lock: Mutex::default() };
    let served = tokio::select! {
        served = server::serve(server) => served,
        () = signals.next() => Ok(()),
    };
    runs.close().await;
    served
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
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let response = match request.name.as_ref() {
            "query" | "wait" => self.query_or_wait(request, &context).await,
            "cancel" => self.cancel(request).await,
            "list" => Ok(structured(&self.list().await).into()),
            "models" => self.models().await.map(|models| structured(&models).into()),
            other => return Err(ErrorData::invalid_params(format!("there is no tool `{other}`"), None)),
        };
        Ok(response.unwrap_or_else(|fault| failure(server::origin(&context.meta).format, &fault).into()))
    }
}

impl Server {
    async fn query_or_wait(
        &self,
        mut request: CallToolRequestParams,
        context: &Context,
    ) -> Result<CallToolResponse> {
        let is_query = request.name == "query";
        let time_limit = tools::time_limit(&mut request.arguments)?;
        let (run, round) = match request.request_state.as_deref().map(RequestState::read).transpose()? {
            Some(RequestState { run, question, round }) => {
                let run = self.table.lock().await.get(&run)?;
                let open = run.state.borrow().questions.iter().find(|open| open.id == question).cloned();
                if let Some(open) = open {
                    run.answer(question, elicitation::answer(&open, request.input_responses.as_ref()));
                }
                (run, round)
            }
            None if is_query => (self.begin(tools::read(request.arguments)?, context).await?, 0),
            None => {
                (self.table.lock().await.get(&tools::read::<RunArguments>(request.arguments)?.run_id)?, 0)
            }
        };
        let response = follow::follow(&run, time_limit, round, context).await;
        // A client that cancels a `wait` has the run's id and can come back. A client that cancels a `query`
        // has not.
        if is_query && context.ct.is_cancelled() {
            run.handle.cancel();
        }
        Ok(response)
    }

    async fn begin(&self, query: Query, context: &Context) -> Result<TrackedRun> {
        let setup = &self.runs.setup;
        let origin = server::origin(&context.meta);
        let mut table = self.table.lock().await;
        let named = query.name.as_deref().map(|name| self.names.get(name)).transpose()?.flatten();
        let (session, history) = self.conversation(&query, named.as_ref())?;
        let Query { cwd, model, system_prompt, skills, .. } = query;
        let settings = Settings { cwd, model, system_prompt, skills }
            .or(named.map(|named| named.settings).unwrap_or_default());
        let cwd = setup::working_directory(Path::new(&origin.cwd), settings.cwd.as_deref())?;
        let usual = Options::new(setup, cwd.clone());
        let options = Options {
            model: settings.model.clone().or(usual.model.clone()),
            mode: query.permission_mode.unwrap_or(usual.mode),
            system_prompt: settings.system_prompt.clone(),
            skills: settings.skills.clone().and_then(launch::skills),
            schema: query.schema.map(Schema::new).transpose()?,
            depth: origin.depth.max(usual.depth),
            ..usual
        };
        let keep_warm = if query.name.is_some() { setup.flags.keep_warm } else { Duration::ZERO };
        let prompt_start = query.prompt.chars().take(PROMPT_START_LEN).collect();
        let run =
            self.runs.submit(Job { session, history, prompt: query.prompt, options, keep_warm }).await?;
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
        Ok(table.add(run, session, query.name, prompt_start, elicitation::can_ask(&context.meta)))
    }

    fn conversation(&self, query: &Query, named: Option<&NamedConversation>) -> Result<(SessionId, History)> {
        let resume = query.resume.as_deref().map(str::parse).transpose()?;
        let (session, history) = runs::choose_conversation(resume, query.fork == Some(true))?;
        match named {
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

    async fn cancel(&self, request: CallToolRequestParams) -> Result<CallToolResponse> {
        let run = self.table.lock().await.get(&tools::read::<RunArguments>(request.arguments)?.run_id)?;
        run.handle.cancel();
        let _ = run.state.subscribe().wait_for(|state| state.outcome.is_some()).await;
        Ok(follow::result(&run))
    }

    async fn list(&self) -> Value {
        let conversation = |named: NamedConversation| {
            let Settings { cwd, model, .. } = named.settings;
            json!({"name": named.name, "sessionId": named.session_id, "cwd": cwd, "model": model})
        };
        let conversations: Vec<_> = self.names.all().take(MAX_LISTED).map(conversation).collect();
        let table = self.table.lock().await;
        let runs: Vec<_> = table.listed(MAX_LISTED).into_iter().map(results::brief).collect();
        json!({"runs": runs, "conversations": conversations})
    }

    async fn models(&self) -> Result<Value> {
        let _guard = self.info_lock.lock().await;
        let info = info::ask(&self.runs.setup).await?;
        Ok(json!({"models": info.models, "version": info.version, "loggedIn": info.is_logged_in}))
    }
}
