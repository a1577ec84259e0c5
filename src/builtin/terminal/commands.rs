//! The user's commands `terminal list` and `terminal attach`.

use std::io::{self, IsTerminal};

use schemars::JsonSchema;
use serde::Serialize;

use super::protocol::Description;
use super::sessions::Sessions;
use super::tmux;
use crate::fault::{Code, Result};
use crate::receipt::{Answer, Finish, Receipt};

#[derive(Serialize, JsonSchema)]
pub struct SessionList {
    #[serde(flatten)]
    receipt: Receipt,
    sessions: Vec<Description>,
}

pub async fn list(sessions: &Sessions, receipt: Receipt) -> Answer {
    Answer::new(&SessionList { receipt, sessions: sessions.list().await }, 0)
}

pub async fn attach(sessions: &Sessions, session: Option<String>, read_only: bool) -> Result<Finish> {
    let listed = sessions.list().await;
    let is_match =
        |listed: &&Description| session.as_ref().is_none_or(|name| *name == listed.session.to_string());
    let Some(chosen) = listed.iter().filter(is_match).min_by_key(|listed| listed.idle_seconds) else {
        let message =
            session.map_or("no session is open".into(), |name| format!("there is no session {name:?}"));
        return Err(Code::UnknownSession.fault(message, "`chatloop-tools terminal list` shows the sessions."));
    };
    if !io::stdin().is_terminal() {
        let hint = "Run it in one, or use `chatloop-tools call terminal__screen`.";
        return Err(Code::InvalidArgument.fault("`attach` needs a terminal", hint));
    }
    tmux::attach(&sessions.paths, &chosen.session, read_only).await.map(Finish::Exit)
}
