//! The front that serves the `claude__*` tools.

mod asking;
mod board;
mod follow;
mod names;
mod shown;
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

use self::asking::Bookmark;
use self::board::{Board, Tracked};
use self::names::{Habits, Named, Names};
use self::tools::{OfRun, Query};
use super::driver::launch::{self, History, Options};
use super::driver::{about, transcript};
use super::runs::{self, Job, Runs, causes};
use super::schema::Schema;
use super::session::SessionId;
use super::setup::{self, Setup};
use crate::builtin::rmcp::{
    failure, structured, {self as server},
};
use crate::fault::{Code, Result};
use crate::process::signals::Signals;

const LISTED: usize = 20;
const SUBJECT_LEN: usize = 80;

type Context = RequestContext<RoleServer>;

struct Server {
    runs: Runs,
    names: Names,
    /// Held while a run is begun, so that two first queries of one name agree on its conversation.
    board: Mutex<Board>,
    /// Held while the CLI is asked about itself, so that no number of calls makes more than one process.
    inquiry: Mutex<()>,
}

pub async fn serve(setup: Setup) -> Result<()> {
    let (names, runs, mut signals) = (Names::new(&setup.folder), Runs::new(setup), Signals::listen());
    let server = Server { runs: runs.clone(), names, board: Mutex::default(), inquiry: Mutex::default() };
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
        Ok(response.unwrap_or_else(|fault| failure(&fault).into()))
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
        let (run, round) = match request.request_state.as_deref().map(Bookmark::read).transpose()? {
            Some(Bookmark { run, question, round }) => {
                let run = self.board.lock().await.get(&run)?;
                let open = run.view.borrow().questions.iter().find(|open| open.id == question).cloned();
                if let Some(open) = open {
                    run.answer(question, asking::answer(&open, request.input_responses.as_ref()));
                }
                (run, round)
            }
            None if is_query => (self.begin(tools::read(request.arguments)?, context).await?, 0),
            None => (self.board.lock().await.get(&tools::read::<OfRun>(request.arguments)?.run_id)?, 0),
        };
        let response = follow::follow(&run, time_limit, round, context).await;
        // Whoever gives up a `wait` has the run's id. Whoever gives up a `query` has not.
        if is_query && context.ct.is_cancelled() {
            run.remote.cancel();
        }
        Ok(response)
    }

    async fn begin(&self, query: Query, context: &Context) -> Result<Tracked> {
        let (setup, origin) = (&self.runs.setup, server::origin(&context.meta));
        let mut board = self.board.lock().await;
        let named = query.name.as_deref().map(|name| self.names.get(name)).transpose()?.flatten();
        let (session, history) = self.conversation(&query, named.as_ref())?;
        let Query { cwd, model, system_prompt, skills, .. } = query;
        let habits = Habits { cwd, model, system_prompt, skills }
            .or(named.map(|named| named.habits).unwrap_or_default());
        let cwd = setup::working_directory(Path::new(&origin.cwd), habits.cwd.as_deref())?;
        let usual = Options::new(setup, cwd.clone());
        let options = Options {
            model: habits.model.clone().or(usual.model.clone()),
            mode: query.permission_mode.unwrap_or(usual.mode),
            system_prompt: habits.system_prompt.clone(),
            skills: habits.skills.clone().and_then(launch::skills),
            schema: query.schema.map(Schema::new).transpose()?,
            depth: origin.depth.max(usual.depth),
            ..usual
        };
        let keep_warm = if query.name.is_some() { setup.flags.keep_warm } else { Duration::ZERO };
        let subject = query.prompt.chars().take(SUBJECT_LEN).collect();
        let run =
            self.runs.submit(Job { session, history, prompt: query.prompt, options, keep_warm }).await?;
        if let Some(name) = query.name.clone() {
            // Only now, so that the disk does not hold up the prompt.
            let stored = self.names.put(Named::new(name, session, Habits { cwd: Some(cwd), ..habits })).await;
            stored.map_err(|fault| {
                let message =
                    format!("the run was cancelled, since its name is not stored: {}", fault.message);
                causes::cancelled(message, true, session)
            })?;
        }
        Ok(board.add(run, session, query.name, subject, asking::can_ask(&context.meta)))
    }

    fn conversation(&self, query: &Query, named: Option<&Named>) -> Result<(SessionId, History)> {
        let resume = query.resume.as_deref().map(str::parse).transpose()?;
        let (session, history) = runs::conversation(resume, query.fork == Some(true))?;
        match named {
            Some(named) if resume.is_none() => Ok((named.session_id, History::IfAny)),
            Some(Named { name, session_id, .. })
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
        let run = self.board.lock().await.get(&tools::read::<OfRun>(request.arguments)?.run_id)?;
        run.remote.cancel();
        let _ = run.view.subscribe().wait_for(|view| view.outcome.is_some()).await;
        Ok(follow::result(&run))
    }

    async fn list(&self) -> Value {
        let conversation = |named: Named| {
            let Habits { cwd, model, .. } = named.habits;
            json!({"name": named.name, "sessionId": named.session_id, "cwd": cwd, "model": model})
        };
        let conversations: Vec<_> = self.names.all().take(LISTED).map(conversation).collect();
        json!({"runs": self.board.lock().await.listed(LISTED), "conversations": conversations})
    }

    async fn models(&self) -> Result<Value> {
        let _alone = self.inquiry.lock().await;
        let about = about::ask(&self.runs.setup).await?;
        Ok(json!({"models": about.models, "version": about.version, "loggedIn": about.is_logged_in}))
    }
}
