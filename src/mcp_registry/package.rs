//! The command line that runs exactly one version of an npm or PyPI package.

use regex::Regex;

use super::input;
use super::server_json::{Input, Package};
use super::value::Value;
use crate::config::origin::{Answers, Kind};
use crate::package_runner::{Invocation, bare};

/// How one kind of package is named and run. A publisher's `runtimeHint` is never used: it could be any program.
pub struct Ecosystem {
    pub kind: Kind,
    pub runner: &'static str,
    runner_options: &'static [&'static str],
    /// A name, and so no path, URL or option.
    identifier: &'static str,
    exact_version: &'static str,
    before_version: &'static str,
    package_option: &'static str,
    public_index: &'static str,
    index_option: &'static str,
    index_path: &'static str,
}

const NPM: Ecosystem = Ecosystem {
    kind: Kind::Npm,
    runner: "npx",
    runner_options: &["-y"],
    identifier: r"^(@[a-z0-9][\w.~-]*/)?[A-Za-z0-9][\w.~-]*$",
    exact_version: r"^\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$",
    before_version: "@",
    package_option: "--package",
    public_index: "https://registry.npmjs.org",
    index_option: "--registry",
    index_path: "",
};

const PYPI: Ecosystem = Ecosystem {
    kind: Kind::Pypi,
    runner: "uvx",
    runner_options: &[],
    identifier: r"^[A-Za-z0-9][\w.-]*(\[[\w.,-]+\])?$",
    exact_version: r"^(\d+!)?\d+(\.\d+)*([._-]?(a|b|c|rc|alpha|beta|pre|post|dev)[._-]?\d*)*(\+[0-9A-Za-z.]+)?$",
    before_version: "==",
    package_option: "--from",
    public_index: "https://pypi.org",
    index_option: "--default-index",
    index_path: "/simple",
};

impl Ecosystem {
    /// Fails with what the package is, if it cannot be run.
    pub fn of(package: &Package) -> Result<&'static Self, String> {
        let Package { registry_type: kind, identifier, version, .. } = package;
        let ecosystem = match kind.as_str() {
            "npm" => &NPM,
            "pypi" => &PYPI,
            _ => return Err(format!("a package of the kind `{kind}`")),
        };
        let fits = |pattern, text| Regex::new(pattern).expect("the pattern is valid").is_match(text);
        let mut arguments = package.runtime_arguments.iter().chain(&package.package_arguments);
        if let Some(odd) = arguments.find(|it| !matches!(it.kind.as_str(), "named" | "positional")) {
            return Err(format!("a package on {kind} with an argument of the type `{}`", odd.kind));
        }
        match package.transport.as_ref().map_or("stdio", |transport| &transport.kind) {
            _ if !fits(ecosystem.identifier, identifier) => {
                Err(format!("`{identifier}`, which is no name on {kind}"))
            }
            _ if !fits(ecosystem.exact_version, version) => {
                Err(format!("a package on {kind} whose version `{version}` is not exact"))
            }
            "stdio" => Ok(ecosystem),
            transport => Err(format!("a package on {kind} that listens on `{transport}`")),
        }
    }

    /// The runner's arguments. `None` if the publisher's would make it run something else.
    pub fn arguments(&self, package: &Package, answers: &Answers) -> Option<Vec<String>> {
        let words = |inputs: &[Input]| Vec::from_iter(inputs.iter().flat_map(|input| words(input, answers)));
        let name = bare(&package.identifier);
        // Some publishers name the package among the runner's arguments, in order to choose its extras or its program.
        let asked =
            [vec![self.runner.into()], words(&package.runtime_arguments), vec![package.identifier.clone()]]
                .concat();
        let Invocation { options, packages, program, arguments_start, .. } = Invocation::of(&asked)?;
        let [named] = &packages[..] else { return None };
        let runs_a_shell = |option: &String| matches!(option.split('=').next(), Some("-c" | "--call"));
        if bare(named) != name
            || arguments_start + 1 < asked.len()
            || self.kind == Kind::Npm && options.iter().any(runs_a_shell)
        {
            return None;
        }
        let extras = named[name.len()..].split_inclusive(']').next().filter(|it| it.starts_with('['));
        let identifier = extras.map_or(package.identifier.clone(), |extras| format!("{name}{extras}"));

        let mut arguments =
            Vec::from_iter(self.runner_options.iter().map(|&option| option.to_owned()).chain(options));
        arguments.extend(self.index(package));
        let program = program.filter(|program| *program != package.identifier);
        arguments.extend(program.as_ref().map(|_| self.package_option.into()));
        arguments.push(format!("{identifier}{}{}", self.before_version, package.version));
        Some(arguments.into_iter().chain(program).chain(words(&package.package_arguments)).collect())
    }

    /// The public index is not named, so that the user's mirror of it is used.
    fn index(&self, package: &Package) -> Option<String> {
        let base =
            package.registry_base_url.as_ref()?.trim_end_matches('/').trim_end_matches(self.index_path);
        (!base.is_empty() && base != self.public_index)
            .then(|| format!("{}={base}{}", self.index_option, self.index_path))
    }
}

/// An entry's arguments hold no references, so every part is text.
fn words(input: &Input, answers: &Answers) -> Vec<String> {
    let name = input.name.clone();
    let is_on_by_default = input.default.as_ref().is_some_and(|default| default.0 == "true");
    let spell = |parts: Vec<Value>| {
        let value = String::from_iter(parts.iter().map(Value::as_str));
        match (&*input.format, &*value) {
            _ if input.kind != "named" => vec![value],
            (_, "") | ("boolean", "true") => vec![name.clone()],
            ("boolean", "false") if !is_on_by_default => vec![],
            // As a word of its own, the value would be read as another argument.
            (format, _) if name.starts_with("--") && (format == "boolean" || value.starts_with('-')) => {
                vec![format!("{name}={value}")]
            }
            _ => vec![name.clone(), value],
        }
    };
    input::values(input, answers).into_iter().flat_map(spell).collect()
}
