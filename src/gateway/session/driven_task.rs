//! A task that the gateway follows on behalf of a client, which only sees a long call. `task_driving` has the steps.

use std::collections::BTreeSet;

use crate::mcp::revision::Era;

pub struct DrivenTask {
    /// The server's own id, as JSON.
    pub id: String,
    pub server_era: Era,
    /// The members of `_meta` that a stateless server needs in each request.
    pub introduction: String,
    /// The keys of the input requests that are settled. A server lists one until it has read the answer.
    pub asked: BTreeSet<String>,
    /// How often the task's status has been reported as progress. `None` once the server reports progress itself.
    pub reports: Option<u64>,
}

impl DrivenTask {
    /// The method of the request that takes the task a step further. `input_responses` are yet to be delivered.
    pub fn next_method(&self, input_responses: &str) -> &'static str {
        match self.server_era {
            Era::Handshake => "tasks/result",
            Era::Stateless if input_responses.is_empty() => "tasks/get",
            Era::Stateless => "tasks/update",
        }
    }

    /// The params of a request about the task, with `members` among them.
    pub fn params(&self, members: &str) -> String {
        let separator = if members.is_empty() { "" } else { "," };
        match self.server_era {
            Era::Handshake => format!(r#"{{"taskId":{}}}"#, self.id),
            Era::Stateless => {
                format!(r#"{{"taskId":{}{separator}{members},"_meta":{{{}}}}}"#, self.id, self.introduction)
            }
        }
    }
}
