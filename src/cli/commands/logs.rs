//! `logs`: prints what a server has written besides its MCP messages.

use crate::cli::log_view::{self, Follow, LogLine};
use crate::cli::text;
use crate::config::store;
use crate::control::window;
use crate::fault::Result;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

pub async fn run(state: &StateDir, id: &ServerId, with_times: bool, follow: Follow) -> Result<()> {
    if !store::ids(state).contains(id) && !window::is_meant(state, id) {
        return Err(store::unknown(state, id));
    }
    let show = |line: LogLine| match with_times {
        true => format!("{}  {}", text::local_time(line.time), line.text),
        false => line.text,
    };
    follow.print(|| log_view::files_of(state, id), show).await;
    Ok(())
}
