//! The files from which the CLI takes instructions and settings when it starts in a directory.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::setup::Setup;

const PROJECT_FILES: [&str; 10] = [
    "CLAUDE.md",
    "CLAUDE.local.md",
    ".mcp.json",
    ".claude/CLAUDE.md",
    ".claude/rules",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/skills",
    ".claude/agents",
    ".claude/commands",
];

/// Those of `names` that exist in `cwd` or above it.
fn existing<'a>(cwd: &'a Path, names: &'a [&str]) -> impl Iterator<Item = PathBuf> {
    cwd.ancestors().flat_map(|folder| names.iter().map(|name| folder.join(name))).filter(|file| file.exists())
}

/// The note for a run in `cwd`, if the directory has files that are not loaded because it is not trusted.
pub fn untrusted_note(setup: &Setup, cwd: &Path) -> Option<String> {
    // `cwd` has its links resolved. The folder itself may be a link to the user's dotfiles, which is not followed below.
    let users_own =
        setup.cli_folder().and_then(|own| Some(own.parent()?.canonicalize().ok()?.join(own.file_name()?)));
    let is_projects = |file: &PathBuf| users_own.as_ref().is_none_or(|own| !file.starts_with(own));
    let skipped = existing(cwd, &PROJECT_FILES).find(is_projects).filter(|_| !setup.trusts(cwd))?;
    Some(format!(
        "Claude has not loaded {} or any other project setting, since the directory is not trusted. The user can trust it \
         with `--trust`.",
        skipped.display()
    ))
}

/// Whether a process that started in `cwd` at the time `since` may have read instructions, settings or a git branch
/// that have changed.
pub fn has_changed(setup: &Setup, cwd: &Path, since: SystemTime) -> bool {
    let users_own = PROJECT_FILES
        .iter()
        .filter_map(|name| Some(setup.cli_folder()?.join(name.strip_prefix(".claude/")?)));
    let mut files = existing(cwd, &PROJECT_FILES).chain(existing(cwd, &[".git/HEAD"])).chain(users_own);
    files.any(|file| file.metadata().and_then(|metadata| metadata.modified()).is_ok_and(|at| at >= since))
}
