//! Real servers send the same bytes through `run` as directly: on first use, and on later use from the record.
//! They are the same through the [`merged`] gateway too.
//!
//! Each test is one row: a server, and what a client asks of it. [`Server::compare`] treats them all alike.

mod conversation;
mod merged;
mod reference;
mod shared;
mod third_party;

use std::ops::Range;

use regex::Regex;
use rustix::process::Signal;
use serde_json::json;

use super::account::Account;
use super::assert_same;
use crate::harness::{Era, PROGRAM};
use conversation::Conversation;

const PROJECT: &str = "project";

#[derive(Default)]
struct Server {
    command: Vec<String>,
    env: Vec<(&'static str, String)>,
    speaks_stateless: bool,
    uses_roots: bool,
    /// The client ends it with this, and not by closing its input.
    ended_by: Option<Signal>,
    /// A regular expression for what differs between two direct uses, such as the time.
    varies: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Use {
    Direct,
    First,
    Later,
}

/// All that a client can see of a server.
struct Transcript {
    responses: Vec<String>,
    /// The indices of the responses that a shared process cannot give.
    private: Range<usize>,
    unasked: Vec<String>,
    stderr: Vec<String>,
    exit_code: Option<i32>,
}

fn account() -> Account {
    let account = Account::new();
    account.folder(PROJECT);
    account
}

impl Server {
    fn new(program: String, args: &[&str]) -> Self {
        let command = [program].into_iter().chain(args.iter().map(|&arg| arg.into())).collect();
        Self { command, ..Self::default() }
    }

    /// `work` must leave the server's files as it found them, or at least get the same answers again.
    fn compare(&self, account: &Account, work: impl Fn(&mut Conversation)) {
        merged::add(self, account);
        account.ok(&["shutdown"]);
        account.await_no_process();
        for era in Era::BOTH {
            // The first use in each era is to find no record.
            let _ = std::fs::remove_dir_all(account.state.join("runs"));
            let mut direct = self.transcript(account, era, Use::Direct, &work);
            for usage in [Use::First, Use::Later] {
                let ours = self.transcript(account, era, usage, &work);
                if usage == Use::Later {
                    // The record holds the lists as they settled, so the changes on the way there are no news.
                    let settling = direct.unasked.iter().take_while(|line| line.contains("/list_changed"));
                    direct.unasked.drain(..settling.count());
                }
                let case = format!("{usage:?} use by a {era:?} client");
                assert_same(&case, &direct.responses, &ours.responses);
                assert_same(&case, &direct.unasked, &ours.unasked);
                assert_same(&case, &direct.stderr, &ours.stderr);
                assert_eq!(direct.exit_code, ours.exit_code, "{case}");
            }
            // A stateless client would otherwise be compared with one that has fallen back on the handshake.
            if era == Era::Handshake || self.speaks_stateless {
                merged::compare(self, account, era, &direct, &work);
            }
        }
    }

    fn transcript(
        &self,
        account: &Account,
        era: Era,
        usage: Use,
        work: impl Fn(&mut Conversation),
    ) -> Transcript {
        eprintln!("{usage:?} use by a {era:?} client");
        let prefix = if usage == Use::Direct { &[][..] } else { &[PROGRAM, "run", "--"] };
        let line: Vec<_> = prefix.iter().copied().chain(self.command.iter().map(String::as_str)).collect();
        let mut command = account.in_project(PROJECT, line[0]);
        command.args(&line[1..]).envs(self.env.clone());

        let mut conversation = Conversation::open(command, era, &account.path(PROJECT));
        assert_eq!(conversation.era(), if self.speaks_stateless { era } else { Era::Handshake });
        let running = account.other_programs();
        assert_eq!(running.is_empty(), usage == Use::Later, "before the first call: {running:?}");

        conversation.started_early = !running.is_empty();

        work(&mut conversation);
        let refusal = conversation.request("vendor/unheard-of", json!({}));
        assert!(refusal["error"].is_object(), "{refusal}");
        let exit_code = conversation.end(self.ended_by);
        match usage {
            Use::Direct => account.kill_all(),
            Use::First | Use::Later => account.await_no_process(),
        }
        Transcript {
            responses: self.masked(&conversation.responses),
            private: conversation.private.clone(),
            unasked: self.masked(&conversation.unasked),
            stderr: self.masked(account.read("stderr").lines()),
            exit_code,
        }
    }

    fn masked(&self, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
        let varies = self.varies.map(|pattern| Regex::new(pattern).unwrap());
        let mask = |line: &str| varies.as_ref().map_or(line.into(), |it| it.replace_all(line, "…").into());
        lines.into_iter().map(|line| mask(line.as_ref())).collect()
    }
}
