//! The matrix's server on rmcp, which takes up the stateless era when it is probed.

use std::env;

use rmcp::model::*;
use rmcp::service::{RequestContext, RoleServer};
use rmcp::task_manager::{TaskManager, TaskOptions};
use rmcp::{ServerHandler, ServiceExt};
use serde_json::{Value, json};
use tokio::sync::Notify;

#[derive(Default)]
struct Server {
    cancelled: Notify,
    tasks: TaskManager,
}

fn typed<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn elicitation() -> Value {
    let schema = json!({"type": "object", "properties": {"name": {"type": "string"}}});
    json!({"method": "elicitation/create", "params": {"message": "Name?", "requestedSchema": schema}})
}

type Context = RequestContext<RoleServer>;

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder()
                .enable_tools()
                .enable_prompts()
                .enable_resources()
                .enable_tasks()
                .build(),
        )
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let tool = |name| typed(json!({"name": name, "inputSchema": {"type": "object"}}));
        // An argument names a further tool, which the matrix's other servers lack.
        let names =
            ["hello", "hang", "await_cancel", "ask"].map(String::from).into_iter().chain(env::args().skip(1));
        Ok(ListToolsResult::with_all_items(names.map(tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let text = match (request.name.as_ref(), request.input_responses) {
            ("hang", _) => {
                let token = context.meta.get_progress_token().unwrap();
                let progress = typed(json!({"progressToken": token, "progress": 1, "message": "hanging"}));
                // rmcp reports an error if the cancellation comes before it has seen that the progress was sent.
                let _ = context.peer.notify_progress(progress).await;
                context.ct.cancelled().await;
                self.cancelled.notify_one();
                "too late".into()
            }
            ("await_cancel", _) => {
                self.cancelled.notified().await;
                "cancelled".into()
            }
            ("ask", None) => {
                return Ok(InputRequiredResult::new(Some(typed(json!({"who": elicitation()}))), None).into());
            }
            ("ask", Some(answers)) => {
                format!("hello {}", answers["who"]["content"]["name"].as_str().unwrap())
            }
            ("task", _) => {
                let task = self.tasks.spawn(TaskOptions::new().with_poll_interval_ms(20), |task| {
                    Box::pin(async move {
                        let answer = task.request_input("who", typed(elicitation())).await?;
                        let greeting = format!("hello {}", answer["content"]["name"].as_str().unwrap());
                        Ok(CallToolResult::success(vec![ContentBlock::text(greeting)]))
                    })
                });
                return Ok(CallToolResponse::Task(CreateTaskResult::new(task)));
            }
            (name, _) => name.into(),
        };
        Ok(CallToolResult::success(vec![ContentBlock::text(text)]).into())
    }

    async fn get_task(&self, request: GetTaskParams, _: Context) -> Result<GetTaskResult, ErrorData> {
        Ok(GetTaskResult::new(self.tasks.get_task(&request.task_id)?))
    }

    async fn update_task(&self, request: UpdateTaskParams, _: Context) -> Result<(), ErrorData> {
        self.tasks.update_task(&request.task_id, request.input_responses)
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        Ok(ListPromptsResult::with_all_items(vec![typed(json!({"name": "greet"}))]))
    }

    async fn get_prompt(
        &self,
        _: GetPromptRequestParams,
        _: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        Ok(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, "greetings")]).into())
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        Ok(ListResourcesResult::with_all_items(vec![typed(json!({"name": "note", "uri": "note://one"}))]))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        Ok(ReadResourceResult::new(vec![ResourceContents::text("a note", request.uri)]).into())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    Server::default().serve(rmcp::transport::stdio()).await.unwrap().waiting().await.unwrap();
}
