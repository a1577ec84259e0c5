//! The source keeps the rules in "Rules of the source" of docs/architecture.md.

mod rules;
mod source;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use self::rules::{CORES, ROWS, breaches};

#[test]
fn the_source_keeps_its_layers() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    assert!(
        ROWS.concat().iter().chain(&CORES).all(|module| root.join(module).is_dir()),
        "a rule names no module"
    );
    let files = crate::harness::files::under(&root).into_iter().filter(|file| file.ends_with(".rs"));
    let files = files.map(|file| (file.clone(), fs::read_to_string(root.join(file)).unwrap()));
    let found = breaches(&files.collect());
    assert!(found.is_empty(), "{found:#?}");
}

/// The breaches in a small tree, after `file` has been given `text`.
fn breaches_with(file: &str, text: &str) -> String {
    let mut files = BTreeMap::from([
        ("builtin/claude/mod.rs", ""),
        ("cli/mod.rs", ""),
        ("config/entry.rs", ""),
        ("config/mod.rs", ""),
        ("config/store.rs", "use std::fs;"),
        ("control/mod.rs", ""),
        ("gateway/driver.rs", "use super::session::Session;"),
        ("gateway/mod.rs", "mod driver; fn serve() { driver::run() }"),
        ("gateway/session/mod.rs", "use crate::config::entry::Entry; struct Session;"),
        ("mcp/mod.rs", ""),
        ("process/mod.rs", ""),
        ("supervisor/mod.rs", ""),
    ]);
    files.insert(file, text);
    breaches(&files.into_iter().map(|(file, text)| (file.into(), text.into())).collect()).join("; ")
}

#[test]
fn a_breach_is_found_however_it_is_spelled() {
    for (file, text, expected) in [
        ("gateway/mod.rs", "use crate::supervisor::Table;", "gateway imports supervisor"),
        ("gateway/mod.rs", "use super::builtin;", "gateway imports builtin"),
        ("gateway/http.rs", "use super::super::cli::run;", "gateway::http imports cli"),
        ("gateway/http.rs", "use super::{session, super::{mcp, cli}};", "gateway::http imports cli"),
        ("config/watch.rs", "use crate::{mcp::{A, B}, control as c};", "config::watch imports control"),
        ("fault.rs", "fn f() { println!(\"{}\", crate::control::VERSION) }", "fault imports control"),
        ("fault.rs", "mod tests { use super::super::process; }", "fault imports process"),
        ("mcp/json.rs", "use crate::*;", "mcp::json imports *"),
        ("process/mod.rs", "use crate::config::entry::Entry;", "process imports config::entry"),
        ("builtin/tunnel/mod.rs", "use super::claude;", "builtin::tunnel imports builtin::claude"),
        (
            "gateway/session/calls.rs",
            "use crate::gateway::driver;",
            "session imports gateway::driver in a circle",
        ),
        ("gateway/driver.rs", "use super::serve;", "gateway::driver imports gateway in a circle"),
        ("process/mod.rs", "fn f() { unsafe {} }", "has the OS code unsafe"),
        ("cli/mod.rs", "const A: bool = cfg!(target_os = \"linux\");", "has the OS code target_os"),
        ("cli/mod.rs", "#[cfg(target_os = \"linux\")] fn f() {}", "has the OS code target_os"),
        ("cli/mod.rs", "fn f() { format!(\"/proc/{pid}\") }", "has the OS code \"/proc/"),
        ("gateway/session/calls.rs", "use std::{fmt, fs};", "uses std::fs"),
        ("gateway/session/calls.rs", "fn f() { Instant::now() }", "uses Instant::now"),
        ("gateway/session/tests.rs", "fn f() { std::thread::sleep(A) }", "uses std::thread"),
        (
            "config/entry.rs",
            "use crate::config; fn f() { config::store::load() }",
            "config::store, which a core",
        ),
        (
            "gateway/http.rs",
            "use super::session::Session; impl Session {}",
            "methods of another file's Session",
        ),
    ] {
        let found = breaches_with(file, text);
        assert!(found.contains(expected), "{file}: {text}: {found}");
    }
}

#[test]
fn what_only_looks_like_a_breach_passes() {
    for (file, text) in [
        ("gateway/http.rs", "use super::driver; pub(crate) fn f() { \"crate::cli\"; } // unsafe"),
        (
            "gateway/driver.rs",
            "/// Reads \"/proc/\".\npub(super) fn f(a: impl Sized) {} impl<T> Drop for A<T> {}",
        ),
        ("fault.rs", "mod tests { use super::*; }"),
        ("os/linux.rs", "use crate::mcp; unsafe fn f() { \"/proc\"; }"),
        ("gateway/session/tests.rs", "use super::*; fn f() { Instant::now() }"),
    ] {
        assert_eq!(breaches_with(file, text), "", "{file}: {text}");
    }
}

#[test]
fn the_code_map_names_files_and_functions_that_exist() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let map = fs::read_to_string(docs.join("architecture.md")).unwrap();
    let link = regex::Regex::new(r"(?:`(\w+)` in )?\[`[^`]+`\]\((\.\./[^)]+)\)").unwrap();
    assert!(link.is_match(&map));
    for found in link.captures_iter(&map) {
        let source = fs::read_to_string(docs.join(&found[2])).expect(&found[0]);
        if let Some(name) = found.get(1).map(|name| name.as_str()) {
            let is_defined = ["fn", "struct"].iter().any(|kind| source.contains(&format!("{kind} {name}")));
            assert!(is_defined, "{}", &found[0]);
        }
    }
}
