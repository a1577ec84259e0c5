//! Finds what a server must read in order to run at all: its program, its interpreter and script, and their libraries.
//!
//! These are granted without the user's asking, so only what has the shape of code counts, and never the data beside it.
//! A server may have changed whatever it can write to. From there, the search follows nothing but an interpreter.

use std::path::{Path, PathBuf};

use super::interpreter::{self, is_code, is_interpreter};
use super::paths::{has_link_in, is_within};
use super::server::Server;
use crate::state_dir;

/// The folders of a prefix, such as one version of nvm or an environment of conda.
const PREFIX_FOLDERS: [&str; 7] = ["bin", "lib", "lib64", "libexec", "share", "ssl", "conf"];
const PROJECT_FILES: [&str; 3] = ["package.json", "pyproject.toml", "tsconfig.json"];
const CODE_FOLDERS: [&str; 4] = ["build", "dist", "lib", "src"];
/// A version manager's shim looks for these from the working directory upwards.
const VERSION_FILES: [&str; 5] =
    [".python-version", ".node-version", ".ruby-version", ".nvmrc", ".tool-versions"];
/// How many programs may each need the next.
const MAX_DEPTH: usize = 6;

/// The paths have no links.
#[derive(Default)]
pub struct Installation {
    pub read: Vec<PathBuf>,
    /// Python lists a script's folder to find the modules in it.
    pub list: Vec<PathBuf>,
}

struct Search<'a> {
    server: &'a Server,
    user_home: &'a Path,
    writable: &'a [PathBuf],
    found: Installation,
}

impl Installation {
    pub fn of(server: &Server, user_home: &Path, writable: &[PathBuf]) -> Self {
        let mut search = Search { server, user_home, writable, found: Self::default() };
        search.program(&server.file, true, 0);
        if is_interpreter(&server.file)
            && let Some(script) = interpreter::script(&server.args)
            && let Some(real) = search.untouched(&script)
        {
            search.script(&real);
        }
        // uv runs each Python that it might use.
        if server.file.ends_with("uv") {
            let folders = std::env::split_paths(server.variable("PATH").unwrap_or_default());
            folders.for_each(|folder| search.program(&folder.join("python3"), true, 1));
        }
        search.found
    }
}

impl Search<'_> {
    /// The real path, unless the server may have had a hand in it.
    fn untouched(&self, path: &Path) -> Option<PathBuf> {
        path.canonicalize()
            .ok()
            .filter(|real| !is_within(real, self.writable) && !has_link_in(path, self.writable))
    }

    fn add(&mut self, path: &Path) {
        self.found.read.extend(self.untouched(path));
    }

    /// `is_chosen` tells that the user has named the program, or a file that the server cannot change.
    fn program(&mut self, path: &Path, is_chosen: bool, depth: usize) {
        let Some(real) = self.server.find(path).and_then(|it| it.canonicalize().ok()) else { return };
        if depth > MAX_DEPTH {
            return;
        }
        let is_trusted = is_chosen && self.untouched(path).is_some();
        let shebang = interpreter::shebang(&real);
        if is_trusted || is_interpreter(&real) {
            self.add(&real);
            self.prefix(&real, is_trusted);
        }
        if is_trusted {
            self.version_manager(path);
            if !shebang.is_empty() {
                self.script(&real);
            }
        }
        for environment in [path, &real].into_iter().filter_map(|it| it.parent()?.parent()) {
            let Some(python) = interpreter::base_python(environment) else { continue };
            if is_trusted {
                ["pyvenv.cfg", "bin", "lib", "lib64"]
                    .iter()
                    .for_each(|name| self.add(&environment.join(name)));
            }
            self.program(&python, false, depth + 1);
        }
        for next in shebang.iter().filter_map(|name| self.server.find(name)) {
            self.program(&next, is_trusted, depth + 1);
        }
    }

    /// The libraries of a program in `PREFIX/bin`.
    fn prefix(&mut self, real: &Path, is_trusted: bool) {
        let Some(prefix) = real.parent().filter(|it| it.ends_with("bin")).and_then(Path::parent) else {
            return;
        };
        // The other folders of `~/.local` hold the user's own data and scripts.
        if prefix == self.user_home.join(".local") {
            self.add(&prefix.join("lib"));
        } else if prefix != self.user_home
            && prefix.join("lib").is_dir()
            && (is_trusted || is_interpreter(real))
        {
            PREFIX_FOLDERS.iter().for_each(|name| self.add(&prefix.join(name)));
        }
    }

    /// A shim of pyenv and its like runs the manager, which runs one of its versions.
    fn version_manager(&mut self, program: &Path) {
        let Some(root) = program.parent().filter(|it| it.ends_with("shims")).and_then(Path::parent) else {
            return;
        };
        if root.canonicalize().is_ok_and(|root| root != self.user_home) {
            self.add(root);
        }
        let cwd = std::env::current_dir().unwrap_or_default();
        let files = cwd.ancestors().flat_map(|folder| VERSION_FILES.map(|name| folder.join(name)));
        files.filter(|file| !file.is_symlink()).for_each(|file| self.add(&file));
    }

    /// A script, and the code that it may import.
    fn script(&mut self, real: &Path) {
        self.add(real);
        let folders = || real.ancestors().skip(1);
        // The outermost one is granted whole, since packages find each other in it.
        if let Some(packages) = folders().filter(|it| it.ends_with("node_modules")).last() {
            return self.add(packages);
        }
        let is_project = |folder: &Path| PROJECT_FILES.iter().any(|name| folder.join(name).is_file());
        let below_home = || folders().take_while(|folder| !self.user_home.starts_with(folder));
        let (own_folder, project) = (below_home().next(), below_home().find(|it| is_project(it)));
        // A script that has no type is a command, and its neighbours are other commands.
        if project.is_none() && !is_code(real) {
            return;
        }
        folders().for_each(|folder| self.add(&folder.join("node_modules")));
        own_folder.into_iter().chain(project).for_each(|folder| self.code_in(folder, real));
    }

    /// The modules in `folder`, and its folders of code.
    fn code_in(&mut self, folder: &Path, script: &Path) {
        for name in state_dir::names_in(folder).filter(|name| !name.starts_with('.')) {
            let item = folder.join(&name);
            let is_python =
                item.extension().is_some_and(|it| it == "py") || item.join("__init__.py").is_file();
            let is_code_folder = CODE_FOLDERS.contains(&name.as_str()) && item.is_dir();
            if item.is_symlink() || item == script {
                continue;
            }
            if is_python && script.extension().is_some_and(|it| it == "py") && script.parent() == Some(folder)
            {
                self.found.list.push(folder.into());
            }
            if is_python
                || is_code_folder
                || is_code(&item) && item.is_file()
                || PROJECT_FILES.contains(&name.as_str())
            {
                self.add(&item);
            }
        }
    }
}
