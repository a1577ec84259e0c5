//! The stand-in for the npm registry and PyPI, which has the real packages of `.outside/`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::World;
use super::http::Background;
use super::outside::{installed, script};

pub struct PackageIndex {
    pub origin: String,
    _process: Background,
}

impl PackageIndex {
    /// Also makes it the user's source of packages, as a company's mirror is.
    pub fn start(world: &World) -> Self {
        let index = script("package_index.py");
        let mut command = world.program(&index[0]);
        command.args([&index[1], &installed(""), &world.folder("published")]).stdout(Stdio::piped());
        let mut process = Background(command.spawn().unwrap());
        let origin = BufReader::new(process.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        world.write(".npmrc", format!("registry={origin}\n//{}/:_authToken=made-up-token\n", &origin[7..]));
        world.write(".config/uv/uv.toml", format!("[[index]]\nurl = '{origin}/simple'\ndefault = true\n"));
        Self { origin, _process: process }
    }
}

impl World {
    /// Adds the npm package `name`, whose program is the shell script `program`. `more` goes into its manifest.
    pub fn publish(&self, name: &str, version: &str, program: &str, mut more: Value) {
        let own = json!({"name": name, "version": version, "bin": {"serve": "serve.sh"}});
        more.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
        self.write(&format!("published/{name}-{version}/package.json"), more.to_string());
        self.write(&format!("published/{name}-{version}/serve.sh"), format!("#!/bin/sh\n{program}\n"));
    }

    /// As [`World::command`], with `uvx` on PATH.
    pub fn with_runners(&self, args: &[&str]) -> Command {
        let mut command = self.command(args);
        command.env("PATH", format!("{}:{}", installed("venv/bin"), std::env::var("PATH").unwrap()));
        command
    }
}

/// The version of a package that `bin/setup` installs, from its line in a file of `tests/outside`.
pub fn pinned_version(name: &str) -> &'static str {
    let pins = [include_str!("../../outside/package.json"), include_str!("../../outside/requirements.txt")];
    let line = pins
        .iter()
        .flat_map(|text| text.lines())
        .find_map(|line| line.trim_start_matches([' ', '"']).strip_prefix(name));
    line.unwrap().trim_matches(['"', ':', ' ', ',', '='])
}
