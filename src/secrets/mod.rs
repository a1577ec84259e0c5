//! Redacts known secrets from a program's output, however the program has spelled them.
//!
//! An encoding that changes every character, such as base64, is looked for as one of a secret's [`spellings`].
//! Programs differ in which characters they escape and how often, so [`escapes`] are undone in the output instead.

mod escapes;
pub mod parts;
mod spellings;

use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use self::escapes::Escaping;
use self::spellings::Spelling;
use crate::fault::Fault;

const REDACTED: &str = "[redacted]";
const SECRET_WORDS: [&str; 5] = ["KEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIAL"];
/// How many layers of escapes are undone. A URL in JSON in a JSON log has three.
const MAX_LAYERS: usize = 3;
/// Less of a secret than this may stay at a cut, since ordinary text often ends as some secret begins.
const MIN_AT_CUT: usize = 4;

/// Whether a text was cut out of a line at its start or its end, and so may hold only a part of a secret.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Cuts {
    pub at_start: bool,
    pub at_end: bool,
}

impl Cuts {
    pub const START: Self = Self { at_start: true, at_end: false };
    pub const END: Self = Self { at_start: false, at_end: true };
}

pub struct Secrets {
    values: Vec<String>,
    /// Made for the first text, which many servers never print.
    finder: OnceLock<Finder>,
}

impl Secrets {
    pub fn new(values: &[String]) -> Self {
        Self { values: values.to_vec(), finder: OnceLock::new() }
    }

    pub fn redact(&self, text: &str) -> String {
        self.redact_cut(text, Cuts::default())
    }

    pub fn redact_fault(&self, fault: Fault) -> Fault {
        Fault {
            message: self.redact(&fault.message),
            stderr: fault.stderr.map(|it| self.redact(&it)),
            ..fault
        }
    }

    pub fn redact_cut(&self, text: &str, cuts: Cuts) -> String {
        if text.is_empty() || self.values.is_empty() {
            return text.to_owned();
        }
        let mut found = self.finder.get_or_init(|| Finder::new(&self.values)).find(text, cuts, MAX_LAYERS);
        found.sort_unstable_by_key(|secret| secret.start);
        let (mut redacted, mut done) = (String::with_capacity(text.len()), 0);
        for secret in found {
            if secret.start >= done {
                redacted.extend([&text[done..secret.start], REDACTED]);
            }
            done = done.max(secret.end);
        }
        redacted + &text[done..]
    }
}

struct Finder {
    spellings: Vec<Spelling>,
    /// Finds the anchor of each spelling. An automaton for whole spellings takes megabytes for an environment.
    anchors: AhoCorasick,
}

impl Finder {
    fn new(values: &[String]) -> Self {
        let spellings = spellings::of(values);
        // The default kind is faster, and several times as large.
        let anchors = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .dense_depth(1)
            .build(spellings.iter().map(Spelling::anchor));
        Self { spellings, anchors: anchors.expect("an environment is far below the automaton's limits") }
    }

    /// Where `text` has a secret, under at most so many `layers` of escapes. The ranges may overlap.
    fn find(&self, text: &str, cuts: Cuts, layers: usize) -> Vec<Range<usize>> {
        let mut found = Vec::from_iter(self.spellings.iter().flat_map(|it| at_cuts(&it.text, text, cuts)));
        let mut may_be_escaped = cuts != Cuts::default();
        for anchor in self.anchors.find_overlapping_iter(text) {
            match self.spellings[anchor.pattern()].around(text, anchor.start()) {
                Some(secret) => found.push(secret),
                None => may_be_escaped = true,
            }
        }
        // A line break may fall within an anchor, and an escape cannot.
        let escapings = if may_be_escaped { &Escaping::ALL[..] } else { &[Escaping::Wrapping] };
        for escaping in escapings.iter().filter(|_| layers > 0) {
            if let Some(plain) = escaping.undo(text) {
                let layers = if escaping.may_hide_more() { layers - 1 } else { 0 };
                found.extend(self.find(&plain.text, cuts, layers).into_iter().map(|it| plain.source_of(it)));
            }
        }
        found
    }
}

/// Where a cut `text` starts with the end of `secret`, or ends with its start.
fn at_cuts(secret: &str, text: &str, cuts: Cuts) -> impl Iterator<Item = Range<usize>> {
    let longest = |is_cut: bool, is_part: &dyn Fn(usize) -> bool| {
        is_cut.then(|| (MIN_AT_CUT..=secret.len().min(text.len())).rev().find(|&len| is_part(len))).flatten()
    };
    let line = text.trim_end_matches(['\r', '\n']);
    let start = longest(cuts.at_start, &|len| {
        secret.get(secret.len() - len..).is_some_and(|it| text.starts_with(it))
    });
    let end = longest(cuts.at_end, &|len| secret.get(..len).is_some_and(|it| line.ends_with(it)));
    start.map(|len| 0..len).into_iter().chain(end.map(|len| line.len() - len..line.len()))
}

pub fn is_named_as_secret(name: &str) -> bool {
    SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(word))
}

/// A stricter test than [`is_named_as_secret`], which `--max-tokens` and `KEY_FILE` pass too.
pub fn ends_as_secret(name: &str) -> bool {
    SECRET_WORDS.iter().any(|word| name.to_uppercase().ends_with(word))
}

#[cfg(test)]
mod tests {
    use base64::prelude::*;
    use proptest::prelude::*;

    use super::*;

    fn redact(secret: &str, text: &str) -> String {
        Secrets::new(&[secret.into()]).redact(text)
    }

    #[test]
    fn a_secret_goes_whole_when_another_is_its_start_and_by_lines_when_it_has_several() {
        let secrets =
            Secrets::new(&["sk-abc", "sk-abc-and-more", "first line\nsecond line", "true"].map(String::from));
        assert_eq!(secrets.redact("sk-abc-and-more, second line, true"), "[redacted], [redacted], true");
    }

    #[test]
    fn secrets_that_overlap_both_go() {
        assert_eq!(
            Secrets::new(&["one-two".into(), "two-three".into()]).redact("one-two-three!"),
            "[redacted]!"
        );
    }

    #[test]
    fn a_secret_goes_in_each_spelling_and_the_escapes_around_it_stay() {
        for (secret, spelled) in [
            (r#"pa"ss\wörd"#, r#"pa\"ss\\wörd"#),
            (r#"pa"ss\wörd"#, r#"pa\"ss\\w\u00f6rd"#),
            (r#"pa"ss\wörd"#, r#"pa\\\"ss\\\\w\\u00F6rd"#),
            (r#"pa"ss\wörd"#, r#"pa"ss\\w\xf6rd"#),
            (r#"pa"ss\wörd"#, r#"pa"ss\\w\xc3\xb6rd"#),
            (r#"pa"ss\wörd"#, r#"pa"ss\\w\303\266rd"#),
            (r#"pa"ss\wörd"#, r#"pa\"ss\\w\u{f6}rd"#),
            (r#"pa"ss\wörd"#, r#"pa\"ss\\w\x{f6}rd"#),
            (r#"pa"ss\wörd"#, "pa%22ss%5Cw%C3%B6rd"),
            (r#"pa"ss\wörd"#, "pa%2522ss%255cw%25c3%25b6rd"),
            (r#"pa"ss\wörd"#, r"pa&quot;ss\w&#246;rd"),
            (r#"pa"ss\wörd"#, r#"pa""ss\wörd"#),
            ("key🔑key", r"key\ud83d\udd11key"),
            ("key🔑key", r"key\U0001f511key"),
            ("пароль", r"\u043f\u0430\u0440\u043e\u043b\u044c"),
            ("a/b<c&d", r"a\/b\u003cc\u0026d"),
            ("a/b<c&d", "a&#x2F;b&lt;c&amp;d"),
            ("a/b<c&d", r"a\/b%3Cc%26d"),
            ("tab\tand $pace", r"tab\tand\ \$pace"),
            ("one two+three", "one+two%2Bthree"),
            ("it's mine", r"it'\''s mine"),
            ("it's mine", r#"it'"'"'s mine"#),
            ("it's mine", "it''s mine"),
            (r#"100%41"sure"#, r#"100%41\"sure"#),
            ("p%40ssword", "p@ssword"),
        ] {
            let text = format!(r#"\u00e4%20&lt;"a": {spelled} \n"#);
            assert_eq!(redact(secret, &text), r#"\u00e4%20&lt;"a": [redacted] \n"#, "{spelled}");
        }
    }

    #[test]
    fn the_part_of_a_secret_at_a_cut_goes() {
        let secrets = Secrets::new(&[r#"made"up-secret"#.into()]);
        assert_eq!(secrets.redact_cut(r#"key: made\"up-s"#, Cuts::END), "key: [redacted]");
        assert_eq!(secrets.redact_cut("p-secret, next", Cuts::START), "[redacted], next");
        assert_eq!(secrets.redact("secret, made"), "secret, made");
    }

    #[test]
    fn the_automaton_for_a_large_environment_is_small_and_is_built_only_for_output() {
        let mut random = fastrand::Rng::with_seed(1);
        let values =
            Vec::from_iter((0..200).map(|_| String::from_iter((0..200).map(|_| random.alphanumeric()))));
        let secrets = Secrets::new(&values);
        assert!(secrets.finder.get().is_none());
        assert_eq!(secrets.redact(&values[7]), REDACTED);
        let bytes = secrets.finder.get().unwrap().anchors.memory_usage();
        assert!(bytes < 200 << 10, "{bytes}");
    }

    proptest! {
        #[test]
        fn a_secret_goes_under_any_three_layers(
            secret in "Z[a-z\"'\\\\/%&+ äß€🔑\t]{5,20}Z",
            layers in prop::collection::vec(0..3, 0..=MAX_LAYERS),
        ) {
            let spell = |text: String, layer: &i32| match layer {
                0 => serde_json::to_string(&text).unwrap(),
                1 => text.escape_default().to_string(),
                _ => url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20"),
            };
            let redacted = redact(&secret, &layers.iter().fold(secret.clone(), spell));
            prop_assert!(redacted.contains(REDACTED) && !redacted.contains('Z'), "{redacted}");
        }

        #[test]
        fn a_secret_goes_wherever_it_lies_in_base64(secret in "[!-~]{6,120}", before in " {0,70}", is_wrapped: bool) {
            for engine in [BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD] {
                let encoded = engine.encode(format!("{before}{secret} and more"));
                let lines = encoded.as_bytes().chunks(if is_wrapped { 76 } else { usize::MAX });
                let redacted = redact(&secret, &Vec::from_iter(lines.map(String::from_utf8_lossy)).join("\n"));
                let left = redacted.replace(REDACTED, "").replace('\n', "").len();
                prop_assert!(left <= encoded.len() - (secret.len() * 8 / 6 - 1), "{redacted}");
            }
        }

        #[test]
        fn text_without_a_secret_stays_as_it_is(text in "(made|up|[\\\\%&#;{}ux0-9a-fä'\"\n]){0,40}", at_start: bool) {
            let secrets = Secrets::new(&["made-up".into()]);
            prop_assume!(!text.contains("2d") && !text.contains("45") && !text.contains("55"));
            prop_assert_eq!(secrets.redact(&text), text.clone());
            let cut = secrets.redact_cut(&text, Cuts { at_start, at_end: true });
            prop_assert!(cut.split(REDACTED).all(|kept| text.contains(kept)));
        }
    }
}
