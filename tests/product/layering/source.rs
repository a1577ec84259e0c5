//! What one source file names. The file is read as tokens, so comments do not count and macro arguments do.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// A module's path from the root of the crate.
pub type Module = Vec<String>;

#[derive(Default)]
pub struct Facts {
    /// The modules that the code imports from.
    pub imports: BTreeSet<Module>,
    /// Every identifier and literal, and each step of a path, as in `Instant::now`.
    pub words: BTreeSet<String>,
}

#[derive(Default)]
pub struct Source {
    pub product: Facts,
    /// Of the file's inline `mod tests`.
    pub tests: Facts,
    pub types: BTreeSet<String>,
    /// The types that have an inherent `impl` here.
    pub impls: BTreeSet<String>,
}

/// The module of a file that is named from `src`.
pub fn module_of(file: &str) -> Module {
    file.trim_end_matches(".rs").trim_end_matches("/mod").split('/').map(String::from).collect()
}

pub fn read(module: &Module, text: &str, modules: &BTreeSet<Module>) -> Source {
    let mut scanner = Scanner { modules, aliases: BTreeMap::new(), source: Source::default() };
    scanner.scan(module, text.parse().unwrap());
    scanner.source
}

struct Scanner<'a> {
    modules: &'a BTreeSet<Module>,
    /// The modules that a `use` has brought into scope.
    aliases: BTreeMap<String, Module>,
    source: Source,
}

impl Scanner<'_> {
    fn scan(&mut self, scope: &Module, tokens: TokenStream) {
        let tokens = Vec::from_iter(tokens);
        let mut is_in_use = false;
        for (at, token) in tokens.iter().enumerate() {
            let (before, rest) = tokens.split_at(at);
            let earlier = |steps: usize| before.iter().nth_back(steps - 1).map_or(String::new(), text);
            is_in_use = (is_in_use || earlier(1) == "use") && text(token) != ";";
            match token {
                // An attribute may be a doc comment, and `pub(super)` imports nothing.
                TokenTree::Group(group) if is_doc(group.stream()) || earlier(1) == "pub" => {}
                TokenTree::Group(group) if earlier(2) == "mod" => {
                    self.scan(&[scope.clone(), vec![earlier(1)]].concat(), group.stream());
                }
                TokenTree::Group(_) if is_in_use => {}
                TokenTree::Group(group) => self.scan(scope, group.stream()),
                TokenTree::Punct(_) => {}
                _ if earlier(1) == ":" && earlier(2) == ":" => {}
                _ => {
                    if matches!(earlier(1).as_str(), "struct" | "enum") {
                        self.source.types.insert(text(token));
                    }
                    if text(token) == "impl" && matches!(earlier(1).as_str(), "" | ";") {
                        self.source.impls.extend(inherent_impl(&rest[1..]));
                    }
                    for path in paths(rest) {
                        self.note(scope, &path, is_in_use);
                    }
                }
            }
        }
    }

    fn note(&mut self, scope: &Module, path: &[String], is_in_use: bool) {
        let resolved = self.resolve(scope, path);
        let is_test = scope.iter().any(|name| name == "tests");
        let facts = if is_test { &mut self.source.tests } else { &mut self.source.product };
        facts.words.extend(path.iter().cloned());
        facts.words.extend(path.windows(2).map(|pair| pair.join("::")));
        let Some(resolved) = resolved else { return };
        let module = (1..=resolved.len()).map(|len| &resolved[..len]).rfind(|it| self.modules.contains(*it));
        // What names no module, such as `crate::*`, stands for itself.
        facts.imports.insert(module.unwrap_or(&resolved).to_vec());
        if is_in_use && self.modules.contains(&resolved) {
            self.aliases.insert(resolved[resolved.len() - 1].clone(), resolved);
        }
    }

    /// The path from the root of the crate; `None` if it leads into no module of ours.
    fn resolve(&self, scope: &Module, path: &[String]) -> Option<Module> {
        let (first, rest) = path.split_first().filter(|(_, rest)| !rest.is_empty())?;
        let child = [scope.clone(), vec![first.clone()]].concat();
        let mut resolved = match first.as_str() {
            "crate" => Vec::new(),
            "self" => scope.clone(),
            "super" => scope[..scope.len() - 1].to_vec(),
            _ if self.modules.contains(&child) => child,
            alias => self.aliases.get(alias)?.clone(),
        };
        for step in rest {
            match step.as_str() {
                "self" => {}
                "super" => drop(resolved.pop()),
                _ => resolved.push(step.clone()),
            }
        }
        Some(resolved)
    }
}

/// Empty for a group.
fn text(token: &TokenTree) -> String {
    if matches!(token, TokenTree::Group(_)) { String::new() } else { token.to_string() }
}

fn is_doc(attribute: TokenStream) -> bool {
    attribute.into_iter().next().is_some_and(|first| text(&first) == "doc")
}

/// The paths that begin at the first token. Braces make several.
fn paths(tokens: &[TokenTree]) -> Vec<Vec<String>> {
    match tokens {
        [TokenTree::Group(group), ..] if group.delimiter() == Delimiter::Brace => {
            Vec::from_iter(group.stream()).split(|token| text(token) == ",").flat_map(paths).collect()
        }
        [step, a, b, rest @ ..] if text(a) == ":" && text(b) == ":" => {
            paths(rest).into_iter().map(|rest| [vec![text(step)], rest].concat()).collect()
        }
        [name, ..] => vec![vec![text(name)]],
        [] => Vec::new(),
    }
}

/// The type that follows `impl`, unless a trait is implemented for it.
fn inherent_impl(tokens: &[TokenTree]) -> Option<String> {
    let is_body =
        |token: &&TokenTree| matches!(token, TokenTree::Group(it) if it.delimiter() == Delimiter::Brace);
    let header = Vec::from_iter(tokens.iter().take_while(|token| !is_body(token)).map(text));
    let mut depth = 0;
    let mut outside_generics = header.iter().filter(|word| {
        depth += i32::from(*word == "<") - i32::from(*word == ">");
        depth == 0 && *word != ">"
    });
    let has_body = header.len() < tokens.len();
    outside_generics.next().filter(|_| has_body && !header.contains(&"for".into())).cloned()
}
