//! The calls that are timed against the echo server.

use serde_json::{Value, json};

use super::client::Client;

/// The echo server answers each of these with its argument `text`.
pub const TOOLS: [&str; 4] = ["echo", "read_file", "search", "list_directory"];
const VARIED_CALLS: usize = 256;
const SOURCE: &str = "a line of ordinary \"source\" text\n";

/// The params of each call, and the text that answers it. The calls are made in turn, over and over.
pub struct Workload(Vec<(String, String)>);

impl Workload {
    pub fn repeating(client: &Client, tool: &str, text: &str) -> Self {
        Self(vec![(client.params(json!({"name": tool, "arguments": {"text": text}})), text.into())])
    }

    /// Short calls, none like the one before: so nothing is gained by remembering the last name, size or shape.
    pub fn varied(client: &Client, prefix: &str) -> Self {
        let (mut random, mut tool) = (fastrand::Rng::with_seed(1), 0);
        let call = |number| {
            tool = (tool + random.usize(1..TOOLS.len())) % TOOLS.len();
            let text = &SOURCE[..random.usize(2..=SOURCE.len())];
            let mut params = json!({"name": format!("{prefix}{}", TOOLS[tool]), "arguments": {"text": text}});
            if random.bool() {
                params["arguments"]["limit"] = random.u16(..).into();
            }
            if random.bool() {
                params["_meta"] = json!({"progressToken": number});
            }
            (client.params(params), text.into())
        };
        Self((0..VARIED_CALLS).map(call).collect())
    }

    pub fn of_one_mib(client: &Client, prefix: &str) -> Self {
        Self::repeating(client, &format!("{prefix}echo"), &SOURCE.repeat(32 << 10))
    }

    fn params(&self, call: usize) -> &str {
        &self.0[call % self.0.len()].0
    }

    fn answers(&self, call: usize, result: &Value) -> bool {
        result["content"][0]["text"] == self.0[call % self.0.len()].1
    }

    /// The median seconds of `count` calls, one after another.
    pub fn latency(&self, client: &mut Client, count: usize) -> f64 {
        super::report::median(
            (0..count).map(|call| client.time(self.params(call), |it| self.answers(call, it))),
        )
    }

    /// Calls a second, with 32 open at any time.
    pub fn throughput(&self, client: &mut Client, count: usize) -> f64 {
        const IN_FLIGHT: usize = 32;
        let began = std::time::Instant::now();
        let first_id = client.last_id + 1;
        for call in 0..count + IN_FLIGHT {
            if call >= IN_FLIGHT {
                let reply = client.reply().0;
                assert!(self.answers((reply["id"].as_u64().unwrap() - first_id) as usize, &reply["result"]));
            }
            if call < count {
                client.send("tools/call", self.params(call));
            }
        }
        count as f64 / began.elapsed().as_secs_f64()
    }
}
