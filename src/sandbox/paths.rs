//! How paths relate to each other on disk.

use std::path::{Path, PathBuf};

use crate::state_dir;

/// As many as Linux follows in one path.
const MAX_LINKS: usize = 40;

pub fn is_within(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

/// Whether `path` is reached through a link that lies in one of `writable`. A server may have made that link, to choose
/// what its next start grants it.
pub fn has_link_in(path: &Path, writable: &[PathBuf]) -> bool {
    let mut pending = vec![path.to_owned()];
    for _ in 0..MAX_LINKS {
        let Some(path) = pending.pop() else { return false };
        // Collecting the components drops a final slash, which would make the system follow the last link.
        for link in path.components().collect::<PathBuf>().ancestors() {
            let Some((target, folder)) = link.read_link().ok().zip(link.parent()) else { continue };
            let Some(folder) = folder.canonicalize().ok().filter(|it| !is_within(it, writable)) else {
                return true;
            };
            pending.push(folder.join(target));
        }
    }
    true
}

/// All of `path` but for the `holes` in it. A rule can only grant, so a folder with a hole is granted item by item.
pub fn around(path: PathBuf, holes: &[PathBuf]) -> Vec<PathBuf> {
    if holes.contains(&path) {
        return Vec::new();
    }
    if !holes.iter().any(|hole| hole.starts_with(&path)) {
        return vec![path];
    }
    let items = state_dir::names_in(&path).map(|name| path.join(name));
    items.filter(|item| !item.is_symlink()).flat_map(|item| around(item, holes)).collect()
}
