//! The calls that a filter of the page picks: their statistics over time, and the latest of them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::audit::line::Kind;
use crate::audit::traffic::{self, Call, Summary, Traffic};
use crate::server_id::ServerId;

const PERIODS: u64 = 60;
const MAX_LISTED: usize = 200;
/// Of the servers and the clients that are offered as filters.
const MAX_CHOICES: usize = 1000;

/// An empty text matches every call.
#[derive(Deserialize)]
pub struct Filter {
    tool: String,
    client: String,
    /// A part of the name, the outcome or the project.
    text: String,
    failed: bool,
    /// How far to look back.
    seconds: u32,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Selection<'a> {
    summary: Summary,
    period_seconds: u64,
    /// Newest first, as are the calls.
    periods: Vec<Summary>,
    calls: Vec<Listed<'a>>,
    tools: Vec<&'a ServerId>,
    clients: Vec<&'a String>,
}

#[derive(Serialize)]
struct Listed<'a> {
    time: String,
    micros: u128,
    failed: bool,
    #[serde(flatten)]
    kind: &'a Kind,
}

impl Filter {
    fn matcher(&self) -> impl Fn(&Kind) -> bool {
        let wanted = self.text.trim().to_lowercase();
        move |kind| {
            let is_chosen = |choice: &str, value: Option<&str>| choice.is_empty() || value == Some(choice);
            let texts = [kind.name.as_ref(), Some(&kind.method), Some(&kind.outcome), kind.project.as_ref()];
            let has_text = |text: &String| text.to_lowercase().contains(&wanted);
            is_chosen(&self.tool, kind.server.as_ref().map(ServerId::as_str))
                && is_chosen(&self.client, kind.client.as_deref())
                && (!self.failed || kind.has_failed())
                && (wanted.is_empty() || texts.into_iter().flatten().any(has_text))
        }
    }
}

pub fn select<'a>(traffic: &'a Traffic, filter: &Filter) -> Selection<'a> {
    let oldest = SystemTime::now() - Duration::from_secs(filter.seconds.into());
    let matches = filter.matcher();
    let mut calls =
        Vec::from_iter(traffic.calls().filter(|call| call.ended >= oldest && matches(&call.kind)));
    // Of the calls of one millisecond, the one that was logged last comes first.
    calls.reverse();
    calls.sort_by_key(|call| Reverse(call.ended));
    let period_seconds = u64::from(filter.seconds).div_ceil(PERIODS).max(1);
    let listed = |call: &&'a Call| Listed {
        time: humantime::format_rfc3339_millis(call.ended).to_string(),
        micros: call.took.as_micros(),
        failed: call.kind.has_failed(),
        kind: &call.kind,
    };
    Selection {
        summary: Summary::of(&calls),
        period_seconds,
        periods: traffic::over_time(calls.iter().copied(), period_seconds, PERIODS as usize),
        calls: calls.iter().take(MAX_LISTED).map(listed).collect(),
        tools: choices(traffic.kinds().map(|kind| &kind.server)),
        clients: choices(traffic.kinds().map(|kind| &kind.client)),
    }
}

fn choices<'a, T: Ord>(values: impl Iterator<Item = &'a Option<T>>) -> Vec<&'a T> {
    BTreeSet::from_iter(values.flatten()).into_iter().take(MAX_CHOICES).collect()
}
