//! Clients and servers on SDKs that we did not write, in every pairing of eras.

use rmcp::model::*;
use rmcp::service::{
    ClientLifecycleMode, ClientServiceExt, NotificationContext, PeerRequestOptions, RequestContext,
};
use rmcp::transport::TokioChildProcess;
use rmcp::{ClientHandler, RoleClient};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::harness::outside::script;
use crate::harness::{World, assert_has, assert_mentions, example};

/// That of the server `s`.
#[track_caller]
pub fn assert_era(world: &World, era: &str) {
    assert_mentions(world.stored("snapshots/s.json"), &[&format!(r#""era": "{era}""#)]);
}

/// What a client reports of its tour of `s`.
#[track_caller]
pub fn assert_all_seen(seen: &Value) {
    assert_has(
        seen,
        json!({
            "tools": ["s__ask", "s__await_cancel", "s__hang", "s__hello"], "hello": "hello", "ask": "hello you",
            "prompt": "greetings", "resource": "a note", "progress": "hanging", "cancel": "cancelled",
        }),
    );
}

/// The TypeScript client, and those of Python and rmcp in either era, take turns at `server`.
fn assert_serves_every_client(server: &[String], era: &str) {
    let world = World::new();
    // Just after one client's cancellation, a handshake-era server request cannot be attributed to the next client.
    world.add(
        "s",
        if era == "handshake" { &["--on-demand", "--share", "client"] } else { &["--on-demand"] },
        server,
    );
    assert_era(&world, era);
    assert_all_seen(&world.run_client("client.js", &[]));
    let by_revision = world.run_client("client.py", &[]);
    for revision in ["2025-11-25", "2026-07-28"] {
        assert_all_seen(&by_revision[revision]);
    }
    let stateless = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
    for mode in [ClientLifecycleMode::Initialize, stateless] {
        assert_all_seen(&rmcp_client(&world, mode));
    }
}

#[test]
#[ignore = "needs the TypeScript and Python SDKs"]
fn a_typescript_server_serves_clients_of_every_sdk_and_era() {
    assert_serves_every_client(&script("server.js"), "handshake");
}

#[test]
#[ignore = "needs the TypeScript and Python SDKs"]
fn a_python_server_serves_clients_of_every_sdk_and_era() {
    assert_serves_every_client(&script("server.py"), "stateless");
}

#[test]
#[ignore = "needs the TypeScript and Python SDKs"]
fn an_rmcp_server_serves_clients_of_every_sdk_and_era() {
    assert_serves_every_client(&[example("rmcp-server")], "stateless");
}

struct Handler {
    progress: mpsc::UnboundedSender<Option<String>>,
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.capabilities = serde_json::from_value(json!({"elicitation": {"form": {}}})).unwrap();
        info
    }

    async fn create_elicitation(
        &self,
        _: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        Ok(serde_json::from_value(json!({"action": "accept", "content": {"name": "you"}})).unwrap())
    }

    async fn on_progress(&self, progress: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        self.progress.send(progress.message).unwrap();
    }
}

#[tokio::main(flavor = "current_thread")]
async fn rmcp_client(world: &World, mode: ClientLifecycleMode) -> Value {
    let (progress, mut heard) = mpsc::unbounded_channel();
    let gateway = TokioChildProcess::new(tokio::process::Command::from(world.command(&["mcp"]))).unwrap();
    let client = Handler { progress }.serve_with_lifecycle(gateway, mode).await.unwrap();
    let call = async |name: &'static str| {
        json!(client.call_tool(CallToolRequestParams::new(name)).await.unwrap())["content"][0]["text"].take()
    };
    let mut tools: Vec<_> =
        client.list_all_tools().await.unwrap().into_iter().map(|tool| tool.name).collect();
    tools.sort();
    let prompt = GetPromptRequestParams::new(client.list_all_prompts().await.unwrap().remove(0).name);
    let resource = ReadResourceRequestParams::new(client.list_all_resources().await.unwrap().remove(0).uri);
    let mut seen = json!({
        "tools": tools,
        "hello": call("s__hello").await,
        "ask": call("s__ask").await,
        "prompt": json!(client.get_prompt(prompt).await.unwrap())["messages"][0]["content"]["text"],
        "resource": json!(client.read_resource(resource).await.unwrap())["contents"][0]["text"],
    });
    let hang = ClientRequest::CallToolRequest(CallToolRequest::new(CallToolRequestParams::new("s__hang")));
    let hanging = client.send_cancellable_request(hang, PeerRequestOptions::no_options()).await.unwrap();
    seen["progress"] = json!(heard.recv().await);
    hanging.cancel(None).await.unwrap();
    seen["cancel"] = call("s__await_cancel").await;
    client.cancel().await.unwrap();
    seen
}
