//! Ids, session names and listed names are safe where they are used, and two never become one.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use super::Parser;
use crate::builtin::terminal::name::Name;
use crate::catalog::names;
use crate::config::prefix::{self, MAX_NAME_LEN};
use crate::server_id::ServerId;

pub const PARSER: Parser = Parser {
    check: |input| {
        let text = String::from_utf8_lossy(input);
        let words = Vec::from_iter(text.split('\n').take(8).collect::<BTreeSet<_>>());
        ids(&words);
        sessions(&words);
        listed(&words);
    },
    seeds: &[
        "my-tool\nMy Tool\nme@host.1\nme@host,1\n..\n",
        "a.b\na_b\né\na-name-that-is-so-long-that-it-must-be-cut-short-for-all-clients-0123456789",
    ],
    words: "\n|-|_|__|.|/|:|=|é|A|0|aaaaaaaaaaaaaaaaaaaaaaa",
};

fn is_file_name(text: &str) -> bool {
    Path::new(text).file_name().is_some_and(|name| name == text) && !text.starts_with(['-', '.'])
}

fn ids(words: &[&str]) {
    let mut taken = BTreeSet::new();
    for word in words {
        let like = ServerId::like(word, "");
        assert_eq!(word.parse().ok(), Some(like.clone()).filter(|id: &ServerId| id.as_str() == *word));
        // A listed name is cut at its first `__`.
        assert!(is_file_name(like.as_str()) && !(prefix::default_for(&like) + "_").contains("__"));
        assert!((0..3).all(|_| taken.insert(ServerId::free(word, words[0], &taken))));
    }
}

fn sessions(words: &[&str]) {
    let mut in_tmux = HashSet::new();
    for name in words.iter().filter_map(|word| word.parse::<Name>().ok()) {
        assert!(is_file_name(&name.to_string()) && !name.in_tmux().contains(['.', ':', ';', '#', ' ']));
        assert!(in_tmux.insert(name.in_tmux()));
    }
}

fn listed(own: &[&str]) {
    for (prefix, max_len) in
        [(String::new(), 24), (prefix::default_for(&ServerId::like(own[0], "")), MAX_NAME_LEN)]
    {
        let listed = names::assign(&prefix, own, max_len);
        assert_eq!(listed.iter().collect::<HashSet<_>>().len(), own.len());
        for name in &listed {
            assert!((1..=max_len).contains(&name.len()) && name.chars().all(prefix::is_legal));
            assert!(name.starts_with(&names::join(&prefix, "")));
        }
        // A server may list the very name that another of its names would be given.
        let given = listed[0].strip_prefix(&names::join(&prefix, "")).unwrap();
        if given != own[0] {
            let both = names::assign(&prefix, &[own[0], given], max_len);
            assert!(both[1] == listed[0] && both[0] != both[1]);
        }
    }
}
