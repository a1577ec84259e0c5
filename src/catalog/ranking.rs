//! Ranks tools for a query, by BM25 over their names, descriptions and parameters.

use bm25::{Embedder, EmbedderBuilder, Scorer, Tokenizer};
use rust_stemmers::{Algorithm, Stemmer};
use serde_json::Value;

use super::entry::CatalogEntry;
use super::item::Item;

/// A word in a tool's name counts this many times as much as a word in its description.
const NAME_WEIGHT: usize = 3;
/// How many bytes of a description or a query are used. A description says first what the tool does.
const MAX_TEXT: usize = 1000;
/// Stop words. They match nearly every tool, which costs time and does not help the ranking.
const FILLERS: [&str; 16] =
    ["a", "an", "and", "by", "for", "from", "in", "is", "it", "my", "of", "on", "or", "the", "to", "with"];

/// A tokenizer that also splits `snake_case` and `camelCase`, and stems each word.
#[derive(Default)]
struct Words;

impl Tokenizer for Words {
    fn tokenize(&self, text: &str) -> Vec<String> {
        let stemmer = Stemmer::create(Algorithm::English);
        let mut spaced = String::new();
        for (before, c) in std::iter::once(' ').chain(text.chars()).zip(text.chars()) {
            if before.is_lowercase() && c.is_uppercase() {
                spaced.push(' ');
            }
            spaced.extend(c.to_lowercase());
        }
        let words = spaced
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty() && !FILLERS.contains(word));
        words.map(|word| stemmer.stem(word).into_owned()).collect()
    }
}

pub struct Ranking {
    embedder: Embedder<u64, Words>,
    scorer: Scorer<usize, u64>,
    names: Vec<String>,
}

fn beginning(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT)]
}

fn document(entry: &CatalogEntry, item: &Item) -> String {
    let tool: Value = serde_json::from_str(&item.definition).unwrap_or_default();
    let parameters = tool["inputSchema"]["properties"]
        .as_object()
        .into_iter()
        .flat_map(|all| all.keys().map(String::as_str));
    let texts = [&tool["title"], &tool["description"]].into_iter().filter_map(Value::as_str).map(beginning);
    let names = [&*item.own_name; NAME_WEIGHT].into_iter().chain([entry.id.as_str()]);
    let new_names = [item.listed_name.as_str(); NAME_WEIGHT].into_iter().filter(|_| item.is_renamed);
    names.chain(new_names).chain(texts).chain(parameters).collect::<Vec<_>>().join(" ")
}

impl Ranking {
    pub fn new<'a>(tools: impl Iterator<Item = (&'a CatalogEntry, &'a Item)>) -> Self {
        let (names, documents): (_, Vec<_>) =
            tools.map(|(entry, item)| (item.listed_name.clone(), document(entry, item))).unzip();
        let words: usize = documents.iter().map(|document| document.split([' ', '_']).count()).sum();
        let embedder =
            EmbedderBuilder::<u64, Words>::with_avgdl(words as f32 / documents.len().max(1) as f32).build();
        let mut scorer = Scorer::new();
        for (at, document) in documents.iter().enumerate() {
            scorer.upsert(&at, embedder.embed(document));
        }
        Self { embedder, scorer, names }
    }

    /// The listed names that match, best first. Names with equal scores stay in the order of the list.
    pub fn rank(&self, query: &str) -> Vec<&str> {
        let mut matches = self.scorer.matches(&self.embedder.embed(beginning(query)));
        matches.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.id.cmp(&b.id)));
        matches.iter().map(|found| self.names[found.id].as_str()).collect()
    }
}
