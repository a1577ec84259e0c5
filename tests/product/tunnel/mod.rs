//! The tunnel, against a stand-in for OpenAI's service, and other tunnels as entries.

mod calls;
mod chats;
mod connection;
mod delivery;
mod others;
pub mod service;
mod setup;

use std::ops::Deref;

use serde_json::{Value, json};

use self::service::{ID, KEY, Service, call};
use crate::harness::{World, assert_has, eventually, text_of};

const PROFILE: &str = ".chat-loop/tunnel/profiles/chat-loop.yaml";

/// A world whose tunnel is set up for a stand-in, and exposes the test server `t`.
pub struct Rig {
    world: World,
    pub service: Service,
}

impl Deref for Rig {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Rig {
    /// Adds only the tunnel's profile and key to `world`.
    pub fn around(world: World) -> Self {
        let rig = Self { world, service: Service::start() };
        rig.write("key", KEY);
        rig.profile("  api_key: file:~/key\n");
        rig
    }

    fn stopped() -> Self {
        let rig = Self::around(World::new());
        rig.store("registry/tunnel.toml", "");
        rig.store("profiles/tunnel.toml", "allow = ['t__*']");
        rig.on_demand("t", &[], "");
        rig
    }

    fn running() -> Self {
        Self::stopped().started()
    }

    pub fn started(self) -> Self {
        self.ok(&["start", "tunnel"]);
        self.await_connection("VERIFIED", "");
        self
    }

    /// Writes the tunnel's profile. `rest` continues the section `control_plane`.
    fn profile(&self, rest: &str) {
        let origin = &self.service.origin;
        self.write(
            PROFILE,
            format!("config_version: 1\ncontrol_plane:\n  base_url: {origin}\n  tunnel_id: {ID}\n{rest}"),
        );
    }

    #[track_caller]
    fn await_connection(&self, connection: &str, reason: &str) {
        eventually(&format!("the tunnel is {connection} {reason}"), || {
            let status = self.status("tunnel");
            status["connection"] == connection
                && status["connectionReason"].as_str().unwrap_or_default().contains(reason)
        });
    }

    /// Checks that a call succeeds, which also shows that the tunnel has fetched all earlier commands.
    #[track_caller]
    fn assert_echoes(&self) {
        let request = uuid::Uuid::new_v4().to_string();
        let reply = self.service.exchange(call(&request, "t__echo", json!({"text": "still here"})));
        assert_has(
            &reply,
            json!({"resp_code": 200, "resp_type": "jsonrpc_response", "resp_json": {"id": 0}}),
        );
        assert_eq!(text_of(&reply["resp_json"]), "still here");
    }

    /// A call that returns `request` once the file of that name exists.
    fn waiting(&self, request: &str) -> Value {
        call(request, "t__wait", json!({"text": request, "gate": self.path(request)}))
    }

    #[track_caller]
    fn text(&self, request: &str) -> String {
        text_of(&self.service.reply(request).body["resp_json"]).into()
    }

    fn posts(&self, request: &str) -> Vec<service::Recorded> {
        self.service.state().posts.iter().filter(|post| post.body["request_id"] == request).cloned().collect()
    }

    #[track_caller]
    fn await_log(&self, part: &str) {
        eventually(&format!("the log has {part}"), || self.stored("tools/tunnel/tool.log").contains(part));
    }
}

fn with(mut command: Value, key: &str, value: impl Into<Value>) -> Value {
    command[key] = value.into();
    command
}
