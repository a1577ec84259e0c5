//! The rules that docs/architecture.md sets for the source, as functions from files to breaches.

use std::collections::{BTreeMap, BTreeSet};

use super::source::{self, Module, Source, module_of};

/// Imports point down. The modules of one row never import each other. A module that is in no row is a leaf.
pub const ROWS: [&[&str]; 8] = [
    &["cli", "simulation"],
    &["gateway", "dropin", "supervisor", "builtin", "remote", "sandbox"],
    &["clients", "mcp_registry", "telemetry"],
    &["control"],
    &["catalog", "secret_store"],
    &["config", "process", "audit"],
    &["io", "http_client"],
    &["os"],
];
pub const CORES: [&str; 4] = ["dropin/proxy", "gateway/session", "supervisor/lifecycle", "supervisor/mux"];
const BUILTIN_SERVERS: [&str; 4] = ["claude", "extension", "terminal", "tunnel"];
const OS_WORDS: [&str; 6] = ["unsafe", "target_os", "target_family", "target_arch", "libc", "procfs"];
const IO_WORDS: [&str; 13] = [
    "tokio",
    "tracing",
    "rustix",
    "std::env",
    "std::fs",
    "std::io",
    "std::net",
    "std::os",
    "std::process",
    "std::thread",
    "Instant::now",
    "SystemTime::now",
    "elapsed",
];
/// A test of a core needs one instant to count from.
const TEST_CLOCK: &str = "Instant::now";

type Sources = BTreeMap<Module, Source>;

/// `files` has the text of each file under its name from `src`.
pub fn breaches(files: &BTreeMap<String, String>) -> Vec<String> {
    let modules = BTreeSet::from_iter(files.keys().map(|file| module_of(file)));
    // The root and the programs join all the layers.
    let layered = files.iter().filter(|(file, _)| *file != "lib.rs" && !file.starts_with("bin/"));
    let read =
        |(file, text): (&String, &String)| (module_of(file), source::read(&module_of(file), text, &modules));
    let sources = Sources::from_iter(layered.map(read));
    [upward_imports, import_circles, os_code_outside_os, io_in_cores, scattered_methods]
        .iter()
        .flat_map(|rule| rule(&sources))
        .collect()
}

fn imports(sources: &Sources) -> impl Iterator<Item = (&Module, &Module)> {
    let imports = sources.iter().flat_map(|(from, source)| {
        source.product.imports.union(&source.tests.imports).map(move |to| (from, to))
    });
    imports.filter(|(from, to)| from != to)
}

fn upward_imports(sources: &Sources) -> Vec<String> {
    let row = |name: &str| ROWS.iter().position(|row| row.contains(&name)).unwrap_or(ROWS.len());
    let builtin =
        |module: &Module| module.get(1).filter(|name| BUILTIN_SERVERS.contains(&name.as_str())).cloned();
    let is_allowed = |from: &Module, to: &Module| match (from[0].as_str(), to[0].as_str()) {
        (_, "*") => false,
        ("builtin", "builtin") => builtin(to).is_none() || builtin(from) == builtin(to),
        (from, to) => from == to || row(from) < row(to) || row(to) == ROWS.len(),
    };
    let refused = imports(sources).filter(|(from, to)| !is_allowed(from, to));
    refused.map(|(from, to)| format!("{} imports {}", from.join("::"), to.join("::"))).collect()
}

/// An import counts between the two children of the module that holds both ends, where `mod.rs` is one more child.
/// So two folders may not import each other, even through different files.
fn import_circles(sources: &Sources) -> Vec<String> {
    let between_siblings = |(from, to): (&Module, &Module)| {
        let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
        [from, to].map(|module| module[..module.len().min(shared + 1)].join("::"))
    };
    let mut edges = BTreeSet::from_iter(imports(sources).map(between_siblings).map(|[from, to]| (from, to)));
    let reaches = |edges: &BTreeSet<(String, String)>, start: &String, goal: &String| {
        let mut seen = vec![start];
        for at in 0.. {
            let Some(&node) = seen.get(at) else { break };
            let next = edges.iter().filter(|(from, to)| from == node && !seen.contains(&to));
            seen.extend(Vec::from_iter(next.map(|(_, to)| to)));
        }
        seen.contains(&goal)
    };
    let all = edges.clone();
    edges.retain(|(from, to)| reaches(&all, to, from));
    edges.iter().map(|(from, to)| format!("{from} imports {to} in a circle")).collect()
}

fn os_code_outside_os(sources: &Sources) -> Vec<String> {
    let is_os_code = |word: &&String| {
        OS_WORDS.contains(&word.as_str()) || ["\"/proc/", "\"/proc\""].iter().any(|path| word.contains(path))
    };
    let mut found = Vec::new();
    for (module, source) in sources.iter().filter(|(module, _)| module[0] != "os") {
        let words = source.product.words.union(&source.tests.words).filter(is_os_code);
        found.extend(words.map(|word| format!("{} has the OS code {word}", module.join("::"))));
    }
    found
}

/// A core may not do I/O, and neither may anything that it imports, directly or not.
fn io_in_cores(sources: &Sources) -> Vec<String> {
    let is_core = |module: &&Module| CORES.iter().any(|core| module.starts_with(&module_of(core)));
    let mut reached = Vec::from_iter(sources.keys().filter(is_core).map(|module| (module, module)));
    let mut found = Vec::new();
    for at in 0.. {
        let Some(&(module, importer)) = reached.get(at) else { break };
        let Some(Source { product, tests, .. }) = sources.get(module) else { continue };
        let is_used = |word: &&&str| {
            product.words.contains(**word)
                || is_core(&module) && **word != TEST_CLOCK && tests.words.contains(**word)
        };
        for word in IO_WORDS.iter().filter(is_used) {
            found.push(format!(
                "{}, which a core reaches through {}, uses {word}",
                module.join("::"),
                importer.join("::")
            ));
        }
        for import in &product.imports {
            if reached.iter().all(|(known, _)| *known != import) {
                reached.push((import, module));
            }
        }
    }
    found
}

/// Methods in another file than their type's would hide an import circle.
fn scattered_methods(sources: &Sources) -> Vec<String> {
    let mut found = Vec::new();
    for (module, source) in sources {
        let foreign = source.impls.difference(&source.types);
        found.extend(
            foreign.map(|name| format!("{} has methods of another file's {name}", module.join("::"))),
        );
    }
    found
}
