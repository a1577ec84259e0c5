//! One call's watch over a run: until it ends, asks something, or outlasts the call's time_limit.

use std::time::Duration;

use rmcp::model::{CallToolResponse, ProgressNotificationParam};
use rmcp::service::{RequestContext, RoleServer};
use tokio::time::{Instant, sleep_until};

use super::asking::{self, Bookmark};
use super::board::{Tracked, View};
use super::shown::Stage;
use crate::builtin::claude::runs::question::Answer;
use crate::builtin::rmcp::structured;

/// Some clients give up on a call at its tenth question. Before that it returns, and `wait` goes on.
const MAX_ROUNDS: u32 = 8;
const PROGRESS_PAUSE: Duration = Duration::from_millis(250);
const PROGRESS_LEN: usize = 200;

pub fn result(run: &Tracked) -> CallToolResponse {
    let shown = run.whole();
    let mut result = structured(&shown);
    result.is_error = Some(shown.status == Stage::Failed);
    result.into()
}

/// `round` is how many questions the call has asked so far.
pub async fn follow(
    run: &Tracked,
    time_limit: Duration,
    round: u32,
    context: &RequestContext<RoleServer>,
) -> CallToolResponse {
    let (mut view, give_up) = (run.view.subscribe(), Instant::now() + time_limit);
    let mut progress = Progress { count: 0.0, last: String::new(), next_at: Instant::now() };
    while !run.has_ended() {
        let (question, message) = {
            let view = view.borrow_and_update();
            (view.questions.first().cloned(), message(&view))
        };
        match question {
            Some(question) if !asking::can_ask(&context.meta) => run.answer(question.id, Answer::NobodyToAsk),
            Some(_) if round >= MAX_ROUNDS => break,
            Some(question) => {
                run.view.send_modify(|view| view.is_posed = true);
                let bookmark =
                    Bookmark { run: run.id.clone(), question: question.id.clone(), round: round + 1 };
                return asking::pose(&question, &bookmark).into();
            }
            None => {}
        }
        let is_unsaid = !message.is_empty() && message != progress.last;
        if is_unsaid && progress.next_at <= Instant::now() {
            progress.say(message, context).await;
            continue;
        }
        tokio::select! {
            biased;
            () = context.ct.cancelled() => break,
            () = sleep_until(give_up) => break,
            _ = view.changed() => {}
            () = sleep_until(progress.next_at), if is_unsaid => {}
        }
    }
    result(run)
}

/// What it does, or else its latest words.
fn message(view: &View) -> String {
    let latest =
        || view.tail[view.tail.ceil_char_boundary(view.tail.len().saturating_sub(PROGRESS_LEN))..].into();
    view.activity.clone().unwrap_or_else(latest)
}

struct Progress {
    count: f64,
    last: String,
    next_at: Instant,
}

impl Progress {
    async fn say(&mut self, message: String, context: &RequestContext<RoleServer>) {
        self.count += 1.0;
        if let Some(token) = context.meta.get_progress_token() {
            let progress = ProgressNotificationParam::new(token, self.count).with_message(message.clone());
            let _ = context.peer.notify_progress(progress).await;
        }
        (self.last, self.next_at) = (message, Instant::now() + PROGRESS_PAUSE);
    }
}
