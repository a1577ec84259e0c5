//! The terminal's MCP server. It turns each tool call into a request to a session's host.

use std::time::Duration;

use rmcp::ServerHandler;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ErrorData, InputResponses, JsonObject, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerConfig,
};
use rmcp::service::{RequestContext, RoleServer};
use serde_json::json;

use super::arguments::{self, SessionOnly, Waiting, parse};
use super::driver::{Config, Driver};
use super::launch::Launch;
use super::name::Name;
use super::protocol::{Open, Reply, Report, Request};
use super::question::{self, Question, REACTION_TIME};
use super::sessions::{PendingRequest, Sessions};
use super::settings::Settings;
use super::{listing, text, tmux};
use crate::builtin::elicitation;
use crate::builtin::rmcp::{failure, info, origin, structured, structured_in, take_format, with_status_line};
use crate::fault::{Code, Result};
use crate::mcp::origin::{Origin, ResultFormat};

/// How long `screen` waits for tmux to draw all output before it returns the screen as it is.
const DRAW_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Terminal {
    pub sessions: Sessions,
    pub settings: Settings,
    /// The idle time after which a caller's default shell is closed. Named sessions stay open.
    pub idle: Duration,
}

impl ServerHandler for Terminal {
    fn get_info(&self) -> ServerConfig {
        info("terminal")
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(listing::tools()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let mut call = ToolCall { terminal: self, origin: origin(&context.meta), context, progress: 0.0 };
        let response = call.serve(request).await;
        Ok(response.unwrap_or_else(|fault| failure(call.origin.format, &fault).into()))
    }
}

/// One call of a tool.
struct ToolCall<'a> {
    terminal: &'a Terminal,
    context: RequestContext<RoleServer>,
    origin: Origin,
    /// How many progress notifications have been sent.
    progress: f64,
}

impl ToolCall<'_> {
    async fn serve(&mut self, request: CallToolRequestParams) -> Result<CallToolResponse> {
        let mut arguments = request.arguments.unwrap_or_default();
        take_format(&mut arguments, &mut self.origin)?;
        if let Some(question) = elicitation::state(request.request_state.as_deref())? {
            return self.answer(question, request.input_responses.as_ref(), parse(arguments)?).await;
        }
        let sessions = &self.terminal.sessions;
        let result = match request.name.as_ref() {
            "screen" => self.screen(&self.session_of(arguments)?).await?,
            "list" => structured(&json!({"sessions": sessions.list().await})).into(),
            "close" => structured(&sessions.close(&self.session_of(arguments)?).await?).into(),
            tool => {
                let pending = self.begin(tool, arguments).await?;
                match self.relay(pending).await? {
                    Reply::Report(report) => self.conclude(&report, 0),
                    Reply::Opened(opened) => structured(&opened).into(),
                    _ => unreachable!("a host answers these requests in no other way"),
                }
            }
        };
        Ok(result)
    }

    /// Sends the request of a tool that may have to wait for the shell.
    async fn begin(&self, tool: &str, arguments: JsonObject) -> Result<PendingRequest> {
        let Terminal { sessions, settings, .. } = self.terminal;
        let cwd = &self.origin.cwd;
        match tool {
            "run" => {
                let run: arguments::Run = parse(arguments)?;
                let (name, wait) = (self.name(&run.session)?, settings.wait(run.wait_ms));
                let open = || {
                    let launch = Launch::new(Driver::Local, None, Config::default(), cwd.clone())?;
                    Ok(self.opening(&name, launch.starting_in(Some(cwd.clone()))?, false))
                };
                sessions.run(&name, run.request(settings)?, wait, open).await
            }
            "open" => {
                let arguments::Open { session, driver, target, config, cwd: chosen } = parse(arguments)?;
                let name = self.name(&session)?;
                let config = config.unwrap_or_default();
                let has_location = driver.is_some() || config != Config::default();
                let launch = Launch::new(driver.unwrap_or_default(), target, config, cwd.clone())?;
                let open = self.opening(&name, launch.starting_in(chosen)?, has_location);
                sessions.open(&name, open, settings.wait(None)).await
            }
            "read" => {
                let read: arguments::Read = parse(arguments)?;
                let (name, wait) = (self.name(&read.session)?, settings.wait(read.wait_ms));
                sessions.request(&name, read.request()?, wait).await
            }
            "send" => {
                let send: arguments::Send = parse(arguments)?;
                let (name, wait) = (self.name(&send.session)?, settings.wait(send.wait_ms));
                sessions.request(&name, send.request()?, wait).await
            }
            _ => Err(Code::UnknownTool.fault(format!("there is no tool {tool:.100}"), "List the tools.")),
        }
    }

    fn name(&self, session: &Option<String>) -> Result<Name> {
        match session.as_deref() {
            None | Some("") => Ok(Name::of_caller(&self.origin)),
            Some(name) => name.parse(),
        }
    }

    fn session_of(&self, arguments: JsonObject) -> Result<Name> {
        self.name(&parse::<SessionOnly>(arguments)?.session)
    }

    fn opening(&self, name: &Name, launch: Launch, has_location: bool) -> Open {
        let close_when_idle = (*name == Name::of_caller(&self.origin)).then_some(self.terminal.idle);
        Open { launch, has_location, close_when_idle, prompts: self.terminal.settings.prompts.clone() }
    }

    async fn screen(&self, name: &Name) -> Result<CallToolResponse> {
        let sessions = &self.terminal.sessions;
        sessions.request(name, Request::Draw, DRAW_TIMEOUT).await?.final_reply().await?;
        let (screen, [row, column]) = tmux::screen(&sessions.paths, name).await?;
        let result = json!({"session": name, "screen": screen, "cursor": {"row": row, "column": column}});
        let as_text = || with_status_line(&screen, [Some(format!("cursor at row {row}, column {column}"))]);
        Ok(structured_in(self.origin.format, &result, as_text).into())
    }

    /// Returns the report, or first puts the question at its end to the user.
    fn conclude(&self, report: &Report, round: u32) -> CallToolResponse {
        let may_ask = self.terminal.settings.ask_user && elicitation::can_ask(&self.context.meta);
        match may_ask.then(|| Question::ending(report, round)).flatten() {
            Some(question) => question.ask(&report.excerpt.output).into(),
            None => result(self.origin.format, report),
        }
    }

    /// Continues a call that has been repeated with the user's answer.
    async fn answer(
        &mut self,
        question: Question,
        responses: Option<&InputResponses>,
        waiting: Waiting,
    ) -> Result<CallToolResponse> {
        let Terminal { sessions, settings, .. } = self.terminal;
        let (until, wait) = (waiting.until()?, settings.wait(waiting.wait_ms));
        let mut request = async |request, wait| match self
            .relay(sessions.request(&question.session, request, wait).await?)
            .await?
        {
            Reply::Report(report) => Ok(report),
            _ => unreachable!("a host answers this request in no other way"),
        };
        let Some(answer) = question.answer(responses) else {
            let mut report: Report = request(question.typing("", until), REACTION_TIME).await?;
            report.prefix_note("The user has dismissed the question.");
            report.prefix_note(&question.notes);
            return Ok(result(self.origin.format, &report));
        };
        let typed = request(question.typing(answer, None), REACTION_TIME).await?;
        let mut report = request(question.submitting(answer, &typed, until), wait).await?;
        report.prefix_note(question::events(&typed));
        report.prefix_note(&question.notes);
        Ok(self.conclude(&report, question.round))
    }

    /// Waits for the host's final reply. Meanwhile passes progress to the client, and a cancellation to the host.
    async fn relay(&mut self, mut pending: PendingRequest) -> Result<Reply> {
        let context = &self.context;
        loop {
            let reply = tokio::select! {
                reply = pending.next() => reply?,
                () = context.ct.cancelled() => {
                    pending.cancel().await;
                    return Err(Code::UnknownResult.fault("the call was cancelled", "`read` has its output."));
                }
            };
            let Reply::Progress(tail) = reply else { return Ok(reply) };
            if let Some(token) = context.meta.get_progress_token() {
                self.progress += 1.0;
                let progress = ProgressNotificationParam::new(token, self.progress).with_message(tail);
                let _ = context.peer.notify_progress(progress).await;
            }
        }
    }
}

fn result(format: ResultFormat, report: &Report) -> CallToolResponse {
    structured_in(format, report, || text::report(report)).into()
}
