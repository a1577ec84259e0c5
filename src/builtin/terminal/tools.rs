//! The terminal's MCP server. It turns each tool call into a request to a session's host.

use std::time::Duration;

use rmcp::ServerHandler;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ErrorData, JsonObject, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerConfig,
};
use rmcp::service::{RequestContext, RoleServer};
use serde_json::json;

use super::arguments::{self, SessionOnly, parse, wait};
use super::driver::{Config, Driver};
use super::launch::Launch;
use super::name::Name;
use super::protocol::{Open, Reply, Request};
use super::sessions::{PendingRequest, Sessions};
use super::{listing, tmux};
use crate::builtin::rmcp::{failure, info, origin, structured};
use crate::fault::{Code, Result};

type Context = RequestContext<RoleServer>;

/// How long `screen` waits for tmux to draw all output before it returns the screen as it is.
const DRAW_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Terminal {
    pub sessions: Sessions,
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
        _: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(listing::tools()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let result = self.call(&call.name, call.arguments.unwrap_or_default(), &context).await;
        Ok(result.unwrap_or_else(|fault| failure(&fault)).into())
    }
}

impl Terminal {
    async fn call(&self, tool: &str, arguments: JsonObject, context: &Context) -> Result<CallToolResult> {
        let origin = origin(&context.meta);
        let sessions = &self.sessions;
        let named = |session: &Option<String>| match session.as_deref() {
            None | Some("") => Ok(Name::of_caller(&origin)),
            Some(name) => name.parse(),
        };
        let close_when_idle = |name: &Name| (*name == Name::of_caller(&origin)).then_some(self.idle);
        let pending = match tool {
            "run" => {
                let run: arguments::Run = parse(arguments)?;
                let name = named(&run.session)?;
                let wait = wait(run.wait_ms);
                let open = || {
                    let launch = Launch::new(Driver::Local, None, Config::default(), origin.cwd.clone())?;
                    let launch = launch.starting_in(Some(origin.cwd.clone()))?;
                    Ok(Open { launch, has_location: false, close_when_idle: close_when_idle(&name) })
                };
                sessions.run(&name, run.request()?, wait, open).await?
            }
            "open" => {
                let arguments::Open { session, driver, target, config, cwd } = parse(arguments)?;
                let name = named(&session)?;
                let config = config.unwrap_or_default();
                let has_location = driver.is_some() || config != Config::default();
                let launch = Launch::new(driver.unwrap_or_default(), target, config, origin.cwd.clone())?;
                let open = Open {
                    launch: launch.starting_in(cwd)?,
                    has_location,
                    close_when_idle: close_when_idle(&name),
                };
                sessions.open(&name, open, wait(None)).await?
            }
            "read" => {
                let read: arguments::Read = parse(arguments)?;
                let name = named(&read.session)?;
                let wait = wait(read.wait_ms);
                sessions.request(&name, read.request(), wait).await?
            }
            "send" => {
                let send: arguments::Send = parse(arguments)?;
                let name = named(&send.session)?;
                let wait = wait(send.wait_ms);
                sessions.request(&name, send.request()?, wait).await?
            }
            "screen" => {
                let name = named(&parse::<SessionOnly>(arguments)?.session)?;
                sessions.request(&name, Request::Draw, DRAW_TIMEOUT).await?.final_reply().await?;
                let (screen, [row, column]) = tmux::screen(&sessions.paths, &name).await?;
                return Ok(structured(
                    &json!({"session": name, "screen": screen, "cursor": {"row": row, "column": column}}),
                ));
            }
            "list" => return Ok(structured(&json!({"sessions": sessions.list().await}))),
            "close" => {
                return Ok(structured(
                    &sessions.close(&named(&parse::<SessionOnly>(arguments)?.session)?).await?,
                ));
            }
            _ => {
                return Err(
                    Code::UnknownTool.fault(format!("there is no tool {tool:.100}"), "List the tools.")
                );
            }
        };
        relay(pending, context).await
    }
}

/// Waits for the host's final reply. Meanwhile passes progress to the client, and a cancellation to the host.
async fn relay(mut pending: PendingRequest, context: &Context) -> Result<CallToolResult> {
    let mut count = 0.0;
    loop {
        let reply = tokio::select! {
            reply = pending.next() => reply?,
            () = context.ct.cancelled() => {
                pending.cancel().await;
                return Err(Code::UnknownResult.fault("the call was cancelled", "`read` has its output."));
            }
        };
        match (reply, context.meta.get_progress_token()) {
            (Reply::Progress(tail), Some(token)) => {
                count += 1.0;
                let _ = context
                    .peer
                    .notify_progress(ProgressNotificationParam::new(token, count).with_message(tail))
                    .await;
            }
            (Reply::Opened(opened), _) => return Ok(structured(&opened)),
            (Reply::Report(report), _) => return Ok(structured(&report)),
            _ => {}
        }
    }
}
