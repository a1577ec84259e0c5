//! Guesses what a server needs from the look of its command line. Nothing is run.

use std::path::Path;

use super::definition::Identity;
use super::template::bare;
use super::variables::PROJECT;

/// A relative path with one of these extensions is taken for a file of the project.
const FILE_ENDINGS: &str = "js mjs cjs ts py rb php sh jar json toml yaml yml db sqlite env";
/// A server whose last argument is one of these works on the client's directory or roots.
const PROJECT_BOUND: [&str; 3] = ["server-filesystem", "mcp-server-git", "--project-from-cwd"];

/// Splits `command` into words if it is a whole command line, which some clients accept in place of a
/// program.
pub fn words_of(command: &str) -> Vec<String> {
    let is_program = |word: &String| !word.contains('/') || word.contains('=') || Path::new(word).is_file();
    let words = shlex::split(command).filter(|words| words.len() > 1 && is_program(&words[0]));
    // `NAME=value program` needs a shell, or `env`, which treats it in the same way.
    let words =
        words.map(|words| if words[0].contains('=') { [vec!["env".into()], words].concat() } else { words });
    words.filter(|_| !Path::new(command).exists()).unwrap_or_else(|| vec![command.to_owned()])
}

/// The variables that a server inherits, to judge by its arguments: `docker run -e NAME`, or `$NAME` in `sh
/// -c`.
pub fn inherited(words: &[String]) -> Vec<String> {
    let named = words.windows(2).flat_map(|pair| match pair[0].as_str() {
        "-e" | "--env" => Vec::from_iter(bare(&pair[1]).filter(|(_, rest)| rest.is_empty())),
        "-c" | "-lc" | "-ic" => {
            pair[1].split('$').skip(1).filter_map(|rest| bare(rest.trim_start_matches('{'))).collect()
        }
        _ => Vec::new(),
    });
    named.map(|(name, _)| name.to_owned()).collect()
}

/// Whether the server depends on the client's project, and so needs a process for each project.
pub fn needs_project(identity: &Identity) -> bool {
    let is_relative = |word: &String| {
        let path = word.rsplit('=').next().unwrap_or(word);
        let is_file = path.rsplit_once('.').is_some_and(|(_, end)| FILE_ENDINGS.split(' ').any(|e| e == end));
        matches!(path.split(['/', ':']).next(), Some("." | ".."))
            || (is_file && !path.starts_with(['/', '~', '$', '@']) && !path.contains([':', ' ']))
    };
    let last = identity.args.last().unwrap_or(&identity.command);
    let is_bound = |name: &&str| last.split('@').any(|part| part.ends_with(name));
    let has_relative_command = identity.command.contains('/') && !identity.command.starts_with(['/', '~']);
    let has_relative_paths =
        has_relative_command || identity.args.iter().chain(identity.env.values()).any(is_relative);
    (identity.project.is_some() && identity.url.is_none())
        || identity.templates().any(|written| written.contains(PROJECT))
        || PROJECT_BOUND.iter().any(is_bound)
        || (identity.cwd.is_none() && has_relative_paths)
}
