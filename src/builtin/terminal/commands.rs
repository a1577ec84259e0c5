//! The user's commands `terminal list` and `terminal attach`.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::protocol::Description;
use super::sessions::Sessions;
use super::{launch, tmux};
use crate::fault::{Code, Result};
use crate::receipt::{Answer, Finish, Receipt};

#[derive(Serialize, JsonSchema)]
pub struct SessionList {
    #[serde(flatten)]
    receipt: Receipt,
    sessions: Vec<Description>,
}

pub async fn list(sessions: &Sessions, as_json: bool, receipt: &Receipt) -> Finish {
    let listed = sessions.list().await;
    if as_json || !io::stdout().is_terminal() {
        return Finish::Report(Answer::new(&SessionList { receipt: receipt.clone(), sessions: listed }, 0));
    }
    let text = if listed.is_empty() { "No session is open.\n".into() } else { table(&listed) };
    let _ = io::stdout().write_all(text.as_bytes());
    Finish::Exit(0)
}

fn table(listed: &[Description]) -> String {
    let row = |session: &Description| {
        [
            session.session.to_string(),
            launch::location(&session.driver, session.target.as_deref(), session.launch_cmd),
            json!(session.status).as_str().unwrap_or_default().replace('_', " "),
            humantime::format_duration(Duration::from_secs(session.idle_seconds)).to_string(),
            session.cwd.clone().unwrap_or_default(),
        ]
        .map(|cell| cell.replace(char::is_control, "?"))
    };
    let heading = ["SESSION", "WHERE", "STATUS", "IDLE", "DIRECTORY"].map(String::from);
    let rows: Vec<_> = [heading].into_iter().chain(listed.iter().map(row)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0) + 2;
    let line = |row: &[String; 5]| {
        let cells = row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column)));
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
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
