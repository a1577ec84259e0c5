//! What is known of interpreters: their names, their scripts, and how a script names its own.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

const INTERPRETERS: &str =
    "node nodejs bun deno tsx ts-node python pypy ruby perl php java dotnet lua sh bash dash zsh";
const SCRIPT_TYPES: &str = "js mjs cjs ts mts cts py rb pl php lua sh jar dll";
/// After these, the program is in the arguments or is a module, and any file that follows is data.
const NO_SCRIPT_FLAGS: [&str; 6] = ["-c", "-e", "-m", "-p", "--eval", "--print"];
/// What makes a folder something that `node` or `python` runs.
const ENTRY_POINTS: [&str; 3] = ["package.json", "index.js", "__main__.py"];
const MAX_HEAD_LEN: u64 = 512;

/// By its name, which may end in a version.
pub fn is_interpreter(program: &Path) -> bool {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let name = name.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
    INTERPRETERS.split(' ').any(|known| known == name)
}

pub fn is_code(file: &Path) -> bool {
    file.extension().is_some_and(|ending| SCRIPT_TYPES.split(' ').any(|known| ending == known))
}

/// The script among an interpreter's arguments.
pub fn script(args: &[OsString]) -> Option<PathBuf> {
    let mut candidates = args.iter().take_while(|word| !NO_SCRIPT_FLAGS.iter().any(|flag| *word == flag));
    let first = Path::new(candidates.clone().next()?);
    let entry_point = ENTRY_POINTS.iter().map(|name| first.join(name)).find(|file| file.is_file());
    // What follows an option may be its value, so there only a file that is named as code counts.
    let named_as_code =
        || candidates.find(|word| is_code(word.as_ref()) && Path::new(word).is_file()).map(PathBuf::from);
    let script = first.is_file().then(|| first.into()).or(entry_point).or_else(named_as_code)?;
    std::path::absolute(script).ok()
}

/// The programs of a file's `#!` line: one, or `env` and the one that it runs.
pub fn shebang(file: &Path) -> Vec<String> {
    let head = head(file);
    let line = head.strip_prefix("#!").and_then(|rest| rest.lines().next()).unwrap_or_default();
    let words = line.split_whitespace().filter(|word| !word.starts_with('-') && !word.contains('='));
    words.take(if line.contains("/env ") { 2 } else { 1 }).map(str::to_owned).collect()
}

/// The Python that the virtual environment in `folder` was made from.
pub fn base_python(folder: &Path) -> Option<PathBuf> {
    let settings = head(&folder.join("pyvenv.cfg"));
    let (_, home) =
        settings.lines().filter_map(|line| line.split_once('=')).find(|(key, _)| key.trim() == "home")?;
    Some(Path::new(home.trim()).join("python3"))
}

/// The start of a regular file. Opening a pipe would wait for good.
fn head(file: &Path) -> String {
    let mut head = Vec::new();
    if file.is_file() {
        let _ = File::open(file).and_then(|file| file.take(MAX_HEAD_LEN).read_to_end(&mut head));
    }
    String::from_utf8_lossy(&head).into()
}
