//! The lock that orders `logout` and the storing of a renewed token, so that a deleted login never comes back.

use std::fs::File;
use std::time::Duration;

use crate::fault::{Code, Result};
use crate::lock;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

/// The lock's holder only reads and writes one login, though that may wait for the keyring.
const TIMEOUT: Duration = Duration::from_secs(30);

pub async fn take(state: &StateDir, id: &ServerId) -> Result<File> {
    let login = state.login(id);
    within(TIMEOUT, id, || lock::try_folder(login.parent().expect("a file lies in a folder"))).await
}

/// Tries for one of a login's locks until `limit` has passed.
pub async fn within(
    limit: Duration,
    id: &ServerId,
    attempt: impl Fn() -> Result<Option<File>>,
) -> Result<File> {
    lock::within(limit, attempt).await?.ok_or_else(|| {
        let message = format!("another process is stuck in renewing the login of {id}");
        Code::ToolUnavailable.fault(message, format!("Run `chatloop-tools restart {id}`."))
    })
}
