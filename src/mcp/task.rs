//! Reads the messages about tasks, in the forms of both eras.
//!
//! | | Handshake era | Stateless era |
//! |---|---|---|
//! | Who decides on a task | The client, by `params.task` | The server, if the client has the extension |
//! | The handle | `result.task` | The result itself, with `resultType: "task"` |
//! | The outcome | `tasks/result`, which blocks | Within the result of `tasks/get` |
//! | Questions | Requests that name a [`RELATED`] task | `inputRequests` in `tasks/get`, answered by `tasks/update` |

use std::sync::LazyLock;
use std::time::Duration;

use memchr::memmem::Finder;

use super::json::Object;

/// The key of `_meta` under which a message of the handshake era names the task that it belongs to.
pub const RELATED: &str = "io.modelcontextprotocol/related-task";
pub const STATUS_NOTIFICATION: &str = "notifications/tasks/status";
/// The [`support`] of a tool that runs only as a task.
pub const REQUIRED: &str = r#""required""#;
/// The [`support`] of a tool that never runs as a task.
pub const FORBIDDEN: &str = r#""forbidden""#;
/// For a task that states no limit, or a longer one.
pub const MAX_LIFE: Duration = Duration::from_secs(24 * 60 * 60);

/// Whether a message is worth parsing for a task.
pub fn may_be_named_in(message: &[u8]) -> bool {
    static SIGN: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""taskId""#));
    SIGN.find(message).is_some()
}

/// The `taskSupport` in a tool's definition, as JSON.
pub fn support(definition: &str) -> Option<&str> {
    let tool = Object::parse(Some(definition).filter(|text| text.contains(r#""taskSupport""#))?)?;
    tool.object("execution")?.get("taskSupport")
}

/// The task that a tool call has created in place of a `result`.
pub fn created<'a>(result: &Object<'a>) -> Option<Object<'a>> {
    let is_flat = result.string("resultType").as_deref() == Some("task");
    // A tool's own result may have any further member.
    let nested = || result.object("task").filter(|_| result.items("content").is_empty());
    (if is_flat { Some(result.clone()) } else { nested() }).filter(|task| id(task).is_some())
}

/// The id in a task or in the params of a request about it, as JSON.
pub fn id<'a>(object: &Object<'a>) -> Option<&'a str> {
    object.get("taskId").filter(|id| id.starts_with('"'))
}

/// The id of the task that these params or this result belong to, as JSON.
pub fn related<'a>(object: &Object<'a>) -> Option<&'a str> {
    id(&object.object("_meta")?.object(RELATED)?)
}

pub fn is_over(task: &Object) -> bool {
    matches!(task.string("status").as_deref(), Some("completed" | "failed" | "cancelled"))
}

/// For how long the server keeps the task.
pub fn life(task: &Object) -> Duration {
    milliseconds(task, ["ttl", "ttlMs"]).map_or(MAX_LIFE, |life| life.min(MAX_LIFE))
}

pub fn poll_interval(task: &Object) -> Option<Duration> {
    milliseconds(task, ["pollInterval", "pollIntervalMs"])
}

fn milliseconds(task: &Object, keys: [&str; 2]) -> Option<Duration> {
    keys.into_iter().find_map(|key| task.get(key)?.parse().ok()).map(Duration::from_millis)
}
