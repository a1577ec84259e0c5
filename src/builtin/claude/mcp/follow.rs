//! Makes one call wait for a run: until the run ends, asks a question, or outlasts the call's time limit.

use std::time::Duration;

use rmcp::model::{CallToolResponse, ProgressNotificationParam};
use rmcp::service::{RequestContext, RoleServer};
use tokio::time::{Instant, sleep_until};

use super::elicitation::{self, RequestState};
use super::run_state::RunState;
use super::run_table::TrackedRun;
use super::text;
use crate::builtin::claude::runs::question::Answer;
use crate::builtin::elicitation::{MAX_ROUNDS, can_ask};
use crate::mcp::origin::ResultFormat;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);
const PROGRESS_LEN: usize = 200;

/// `round` is how many questions the call has asked so far.
pub async fn follow(
    run: &TrackedRun,
    time_limit: Duration,
    round: u32,
    format: ResultFormat,
    context: &RequestContext<RoleServer>,
) -> CallToolResponse {
    let mut state = run.state.subscribe();
    let deadline = Instant::now() + time_limit;
    let mut progress = Progress { count: 0.0, last: String::new(), next_at: Instant::now() };
    while !run.has_ended() {
        let (question, message) = {
            let state = state.borrow_and_update();
            (state.questions.first().cloned(), message(&state))
        };
        match question {
            Some(question) if !can_ask(&context.meta) => run.answer(question.id, Answer::NobodyToAsk),
            Some(_) if round >= MAX_ROUNDS => break,
            Some(question) => {
                run.state.send_modify(|state| state.is_question_sent = true);
                let request_state = RequestState {
                    run: run.info.id.clone(),
                    question: question.id.clone(),
                    round: round + 1,
                };
                return elicitation::request(&question, &request_state, &context.meta).into();
            }
            None => {}
        }
        let is_new = !message.is_empty() && message != progress.last;
        if is_new && progress.next_at <= Instant::now() {
            progress.send(message, context).await;
            continue;
        }
        tokio::select! {
            biased;
            () = context.ct.cancelled() => break,
            () = sleep_until(deadline) => break,
            _ = state.changed() => {}
            () = sleep_until(progress.next_at), if is_new => {}
        }
    }
    text::result(run.result(), format)
}

/// The progress message: what Claude is doing, or else its latest text.
fn message(state: &RunState) -> String {
    let latest =
        || state.tail[state.tail.ceil_char_boundary(state.tail.len().saturating_sub(PROGRESS_LEN))..].into();
    state.activity.clone().unwrap_or_else(latest)
}

struct Progress {
    count: f64,
    last: String,
    next_at: Instant,
}

impl Progress {
    async fn send(&mut self, message: String, context: &RequestContext<RoleServer>) {
        self.count += 1.0;
        if let Some(token) = context.meta.get_progress_token() {
            let progress = ProgressNotificationParam::new(token, self.count).with_message(message.clone());
            let _ = context.peer.notify_progress(progress).await;
        }
        self.last = message;
        self.next_at = Instant::now() + PROGRESS_INTERVAL;
    }
}
