//! What a release has stored. See released/README.md.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::harness::{World, files, schema};

pub const HOME: &str = "/home/user";

pub fn released(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/product/upgrade/released").join(name)
}

/// A copy of its HOME, with the modes that git does not keep, and with settings that refer to the copy.
pub fn restored(release: &str) -> World {
    let world = World::with_state_in(".chat-loop/local-tools");
    let kept = released(release);
    for name in files::under(&kept) {
        let (mut bytes, path) = (fs::read(kept.join(&name)).unwrap(), world.home.join(&name));
        if ["/registry/", "/tunnel/", "/setup.json"].iter().any(|part| name.contains(part)) {
            bytes = moved(&world, str::from_utf8(&bytes).unwrap()).into();
        }
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o600)).unwrap();
    }
    world
}

pub fn moved(world: &World, text: &str) -> String {
    text.replace(HOME, world.home.to_str().unwrap())
}

pub fn assert_fits_schemas(world: &World) {
    for (format, folder) in [("entry", "registry"), ("profile", "profiles")] {
        let validator = schema::validator(format);
        for name in files::under(&world.state.join(folder)) {
            let text = world.stored(&format!("{folder}/{name}"));
            schema::assert_fits(&validator, &toml_edit::de::from_str(&text).unwrap());
        }
    }
}
