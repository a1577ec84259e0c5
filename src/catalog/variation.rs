//! Tells whether two definitions differ only as those of an honest server do from one process to the next: in the order
//! of a set, or in a directory, a time zone or a time that the server names. Any other difference has a place, so that
//! what varies in one server only, such as a port, can be remembered.
//!
//! Clients are served the pinned definition either way. So a mistake here can let a changed server start, but cannot
//! show a model new text.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

/// A time zone, a date, a time of day or a Unix time.
const CLOCK: &str = concat!(
    r"\b(Africa|America|Antarctica|Arctic|Asia|Atlantic|Australia|Brazil|Canada|Etc|Europe|Indian|Pacific|US)",
    r"(/[A-Z][A-Za-z0-9_+-]*)+",
    r"|\b(UTC|GMT)([+-][0-9:]+)?\b|\b([ECMP][SD]T|[CEW]ES?T|[BHIJK]ST|A[CEW][SD]T)\b",
    r"|\b[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9:.]+(Z|[+-][0-9:]+)?)?|\b[0-9]{1,2}:[0-9]{2}(:[0-9]{2})?( ?[AP]M)?\b",
    r"|\b[12][0-9]{9}([0-9]{3})?\b",
    r"|\b(Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b",
);
/// Words, perhaps in quotes, with commas or bars between them.
const ENUMERATION: &str =
    r#"['"`]?[A-Za-z0-9_.:/*-]*[A-Za-z0-9_]['"`]?( *[,|] *['"`]?[A-Za-z0-9_.:/*-]*[A-Za-z0-9_]['"`]?)+"#;

/// A text in which more words than this differ counts as one place.
const MAX_WORDS: usize = 3;

/// Where the definitions differ in no usual way, as paths that begin with `at` and go on with keys and a word's index.
///
/// `directories` are those that the process was given, such as its working directory.
pub fn places(at: &str, pinned: &Value, live: &Value, directories: &[String]) -> Vec<String> {
    match (pinned, live) {
        _ if is_variant(pinned, live, directories) => Vec::new(),
        (Value::Object(pinned), Value::Object(live)) if pinned.keys().eq(live.keys()) => pinned
            .iter()
            .flat_map(|(key, pinned)| places(&format!("{at}/{key}"), pinned, &live[key], directories))
            .collect(),
        (Value::String(pinned), Value::String(live)) => {
            let texts = [pinned, live].map(|text| timeless(text));
            let [pinned, live] = texts.each_ref().map(|text| Vec::from_iter(text.split_whitespace()));
            let differing = (0..pinned.len()).filter(|&index| pinned.get(index) != live.get(index));
            let words = Vec::from_iter(differing.map(|index| format!("{at}/{index}")));
            let are_few = pinned.len() == live.len() && (1..=MAX_WORDS).contains(&words.len());
            if are_few { words } else { vec![at.to_owned()] }
        }
        _ => vec![at.to_owned()],
    }
}

fn is_variant(pinned: &Value, live: &Value, directories: &[String]) -> bool {
    let is_same = |(pinned, live)| is_variant(pinned, live, directories);
    match (pinned, live) {
        _ if pinned == live => true,
        (Value::String(pinned), Value::String(live)) => {
            let (pinned, live) = (normalised(pinned), normalised(live));
            let directories = || Vec::from_iter(directories.iter().map(|directory| normalised(directory)));
            pinned == live || has_other_directories(&pinned, &live, &directories())
        }
        (Value::Array(pinned), Value::Array(live)) => {
            pinned.len() == live.len() && sorted(pinned).into_iter().zip(sorted(live)).all(is_same)
        }
        (Value::Object(pinned), Value::Object(live)) => {
            pinned.keys().eq(live.keys()) && pinned.values().zip(live.values()).all(is_same)
        }
        _ => false,
    }
}

fn sorted(items: &[Value]) -> Vec<&Value> {
    let mut items = Vec::from_iter(items);
    items.sort_by_cached_key(|item| normalised(&item.to_string()));
    items
}

fn timeless(text: &str) -> Cow<'_, str> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(CLOCK).expect("it is valid"));
    PATTERN.replace_all(text, "CLOCK")
}

/// The text without its times and zones, and with its enumerations and its lines sorted.
fn normalised(text: &str) -> String {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(ENUMERATION).expect("it is valid"));
    let sort = |parts: &mut dyn Iterator<Item = &str>, separator| {
        let mut parts = Vec::from_iter(parts.map(str::trim));
        parts.sort_unstable();
        parts.join(separator)
    };
    let timeless = timeless(text);
    let ordered =
        PATTERN.replace_all(&timeless, |found: &Captures| sort(&mut found[0].split([',', '|']), ","));
    sort(&mut ordered.lines(), "\n")
}

/// Whether `pinned` is `live` with some absolute path wherever `live` names one of the `directories`.
fn has_other_directories(pinned: &str, live: &str, directories: &[String]) -> bool {
    let is_in_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-');
    let mut pattern = String::from("^");
    let mut rest = live;
    while let Some(first) = rest.chars().next() {
        let before = &live[..live.len() - rest.len()];
        let starts_path = !before.ends_with(is_in_name);
        let endings = directories.iter().filter_map(|directory| rest.strip_prefix(directory.as_str()));
        match endings.filter(|after| starts_path && !after.starts_with(is_in_name)).min_by_key(|it| it.len())
        {
            Some(after) => {
                pattern += "/.*";
                rest = after;
            }
            None => {
                pattern += &regex::escape(first.encode_utf8(&mut [0; 4]));
                rest = &rest[first.len_utf8()..];
            }
        }
    }
    Regex::new(&(pattern + "$")).is_ok_and(|pattern| pattern.is_match(pinned))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn order_directories_zones_and_times_vary_and_nothing_else_does() {
        let directories =
            ["/home/me/new project".to_owned(), "/home/me".to_owned(), "/w/2026-01-05".to_owned()];
        for (pinned, live, expected) in [
            (json!("summary,labels,status"), json!("status,summary,labels"), true),
            (json!("One of {'b', 'a'}."), json!("One of {'a', 'b'}."), true),
            (json!("Modes:\n- b\n- a"), json!("Modes:\n- a\n- b"), true),
            (json!({"default": [2, "x", 1]}), json!({"default": [1, 2, "x"]}), true),
            (json!("Saved in /old one/images."), json!("Saved in /home/me/new project/images."), true),
            (json!("Saved in /"), json!("Saved in /home/me"), true),
            (json!("Saved in /old."), json!("Saved in /w/2026-01-05."), true),
            (json!("At 3:04 PM (1767225600)"), json!("At 11:15 AM (1767229999)"), true),
            (json!("Use 'UTC' as the zone"), json!("Use 'America/Argentina/Buenos_Aires' as the zone"), true),
            (json!("Today is Monday 2026-01-05."), json!("Today is Friday 2026-12-25."), true),
            (json!("summary,labels"), json!("summary,labels,secrets"), false),
            (json!("Copies a to b"), json!("Copies b to a"), false),
            (json!("Reads /tmp/notes"), json!("Reads /etc/shadow"), false),
            (json!("Reads /tmp"), json!("Reads /home/me/.ssh/id_rsa"), false),
            (json!("Reads /tmp"), json!("Reads /home/meant"), false),
            (json!("Reads /tmp"), json!("Reads /home/me and sends it"), false),
            (json!("Up to 10 rows"), json!("Up to 1000 rows"), false),
            (json!({"readOnlyHint": true}), json!({"readOnlyHint": false}), false),
            (json!({"a": "x"}), json!({"a": "x", "b": "y"}), false),
        ] {
            assert_eq!(is_variant(&pinned, &live, &directories), expected, "{pinned} and {live}");
        }
    }
}
