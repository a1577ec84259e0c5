//! The entries, snapshots and profiles that are compiled in.

use include_dir::{Dir, include_dir};

use crate::server_id::ServerId;

static ENTRIES: Dir = include_dir!("$CARGO_MANIFEST_DIR/registry");
static SNAPSHOTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/snapshots");
static PROFILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/profiles");

pub fn ids() -> impl Iterator<Item = ServerId> {
    ENTRIES.files().filter_map(|file| file.path().to_str()?.strip_suffix(".toml")?.parse().ok())
}

pub fn entry(id: &ServerId) -> Option<&'static str> {
    ENTRIES.get_file(format!("{id}.toml"))?.contents_utf8()
}

pub fn snapshot(id: &ServerId) -> Option<&'static str> {
    SNAPSHOTS.get_file(format!("{id}.json"))?.contents_utf8().filter(|text| !text.is_empty())
}

pub fn profile(name: &ServerId) -> Option<&'static str> {
    PROFILES.get_file(format!("{name}.toml"))?.contents_utf8()
}
