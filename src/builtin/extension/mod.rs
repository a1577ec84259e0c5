//! The built-in server `chat-loop-extension`: seven actions on the Chat Loop browser extension.
//!
//! For each call, [`action`] checks the arguments, [`launch`] runs the extension's own command once, and
//! [`outcome`] checks that command's receipt. No command is ever repeated, since its effect may have
//! happened.

mod action;
mod failure;
mod launch;
mod outcome;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ListToolsResult, PaginatedRequestParams,
    ServerConfig,
};
use rmcp::service::{RequestContext, RoleServer};
use rmcp::{ErrorData, ServerHandler};

use self::action::Action;
use self::failure::Failure;
use self::launch::Launcher;
use crate::fault::Result;

type Context = RequestContext<RoleServer>;

/// The MCP server, as the entry `chat-loop-extension` runs it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  chatloop-tools start chat-loop-extension")]
pub struct Extension {
    /// For one action, with the time that its command takes to install itself
    #[arg(long, value_name = "T", default_value = "90s")]
    timeout: humantime::Duration,
    /// The extension's command, to which the words of an action are added
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<String>,
}

impl Extension {
    pub async fn serve(self) -> Result<()> {
        super::rmcp::serve(Server(Launcher::new(self.command, *self.timeout))).await
    }
}

struct Server(Launcher);

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        super::rmcp::info("chat-loop-extension")
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(Action::ALL.map(Action::tool).into()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let action = Action::ALL.into_iter().find(|action| action.name() == call.name);
        let action = action
            .ok_or_else(|| ErrorData::invalid_params(format!("there is no action `{}`", call.name), None))?;
        let content = async {
            let invocation = action.invocation(call.arguments.unwrap_or_default())?;
            outcome::content(&invocation, &self.0.run(&invocation, context.ct.cancelled()).await?)
        };
        Ok(content.await.map_or_else(Failure::into_result, CallToolResult::success).into())
    }
}
