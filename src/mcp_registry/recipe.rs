//! Chooses one of the ways to run a server, and makes the keys of its entry.

use std::collections::BTreeMap;

use super::input::{self, Place, Question};
use super::package::Ecosystem;
use super::server_json::{Input, Package, Server, Transport};
use super::value::Value;
use crate::config::entry::Text;
use crate::config::origin::{Answers, Kind, Launch};
use crate::config::variables;
use crate::fault::{Code, Fault, Result};
use crate::visible;

pub enum Recipe<'a> {
    Package(&'a Package, &'static Ecosystem),
    Remote { url: Box<Input>, headers: &'a [Input] },
}

impl<'a> Recipe<'a> {
    /// The first way that works and is of that `kind`. A package comes before a remote, which would see the user's data.
    pub fn choose(server: &'a Server, kind: Option<Kind>) -> Result<Self> {
        let packages = server.packages.iter().map(|it| Ok(Self::Package(it, Ecosystem::of(it)?)));
        let mut others = Vec::new();
        for way in packages.chain(server.remotes.iter().map(Self::remote)) {
            match way {
                Ok(recipe) if kind.is_none_or(|kind| kind == recipe.kind()) => return Ok(recipe),
                Ok(Self::Package(package, _)) => {
                    others.push(format!("a package on {}", package.registry_type))
                }
                Ok(Self::Remote { .. }) => others.push("a remote server".into()),
                Err(what) => others.push(visible::excerpt(&what)),
            }
        }
        others.dedup();
        let offer = if others.is_empty() {
            "no package and no remote".into()
        } else {
            format!("only {}", others.join(", and "))
        };
        let hint = match kind {
            Some(_) => {
                "None of that is of the kind that is wanted. Add it with another `--kind`, or by its command."
            }
            None => {
                "Only npm and PyPI packages on stdio, and remote servers, are installed. Add any other by its \
                command, as in `chatloop-tools add ID -- docker run -i --rm IMAGE`."
            }
        };
        Err(Code::InvalidArgument.fault(format!("{} offers {offer}", visible::excerpt(&server.name)), hint))
    }

    fn remote(remote: &'a Transport) -> Result<Self, String> {
        if !matches!(remote.kind.as_str(), "streamable-http" | "sse") {
            return Err(format!("a remote server on `{}`", remote.kind));
        }
        let mut url = Input {
            value: Some(Text(remote.url.clone())),
            variables: remote.variables.clone(),
            ..Input::default()
        };
        // A URL cannot be left out, so it does without an optional variable.
        for variable in url.variables.values_mut().filter(|variable| !variable.is_required) {
            variable.default.get_or_insert(Text(String::new()));
        }
        Ok(Self::Remote { url: url.into(), headers: &remote.headers })
    }

    /// What a user should know of `server` before it is installed in this way.
    pub fn warnings(&self, server: &Server) -> Vec<String> {
        let why = &server.standing.status_message;
        let deprecated = server.is_deprecated().then(|| format!("Its publisher has deprecated it. {why}"));
        let unusable = server.packages.iter().filter_map(|package| Ecosystem::of(package).err());
        let passed_over =
            unusable.filter(|_| self.kind() == Kind::Remote).map(|what| format!("Not usable: {what}."));
        deprecated
            .into_iter()
            .chain(passed_over.take(1))
            .map(|line| visible::excerpt(line.trim_end()))
            .collect()
    }

    pub fn kind(&self) -> Kind {
        if let Self::Package(_, ecosystem) = self { ecosystem.kind } else { Kind::Remote }
    }

    /// `None` for a remote server.
    pub fn command(&self) -> Option<&'static str> {
        if let Self::Package(_, ecosystem) = self { Some(ecosystem.runner) } else { None }
    }

    pub fn questions(&self) -> Vec<Question<'_>> {
        let groups = match self {
            Self::Package(package, _) => vec![
                (&package.environment_variables[..], Place::Variable),
                (&package.runtime_arguments, Place::Argument),
                (&package.package_arguments, Place::Argument),
            ],
            Self::Remote { url, headers } => {
                vec![(std::slice::from_ref(&**url), Place::Url), (headers, Place::Header)]
            }
        };
        let ask =
            |(inputs, place)| <[Input]>::iter(inputs).flat_map(move |input| input::questions(input, place));
        groups.into_iter().flat_map(ask).collect()
    }

    pub fn launch(&self, answers: &Answers) -> Result<Launch> {
        match self {
            Self::Package(package, ecosystem) => {
                let args = ecosystem.arguments(package, answers).ok_or_else(|| {
                    refusal(format!(
                        "its `runtimeArguments` would make {} run more than its package",
                        ecosystem.runner
                    ))
                })?;
                // These variables choose what runs and where packages come from, which is for the user to say.
                let is_allowed = |it: &&Input| {
                    !variables::is_reserved(&it.name) || it.value.is_none() && answers.contains_key(&it.name)
                };
                let env = table(package.environment_variables.iter().filter(is_allowed), answers)?;
                Ok(Launch { args, env, ..Launch::default() })
            }
            Self::Remote { url, headers } => {
                let url = written(url, answers)?
                    .filter(|url| url.starts_with("https://") || url.starts_with("http://"));
                let url =
                    Some(url.ok_or_else(|| {
                        refusal("its `url` does not begin with https:// or http://".into())
                    })?);
                Ok(Launch { url, headers: table(headers.iter(), answers)?, ..Launch::default() })
            }
        }
    }
}

fn table<'a>(inputs: impl Iterator<Item = &'a Input>, answers: &Answers) -> Result<BTreeMap<String, String>> {
    let member = |input: &Input| Ok(written(input, answers)?.map(|value| (input.name.clone(), value)));
    inputs.map(member).filter_map(Result::transpose).collect()
}

/// `None` for an input that is left out.
fn written(input: &Input, answers: &Answers) -> Result<Option<String>> {
    let unwritable =
        || refusal(format!("`{}` would have a `$` beside a reference", visible::excerpt(&input.name)));
    input::values(input, answers).first().map(|parts| Value::join(parts).ok_or_else(unwritable)).transpose()
}

fn refusal(why: String) -> Fault {
    let hint = "Read its server.json, and add it by its command or its URL if you trust it.";
    Code::InvalidArgument.fault(format!("the server cannot be installed: {why}"), hint)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A server with one package, which has these members too.
    fn with_package(more: serde_json::Value) -> Server {
        let mut package = json!({"registryType": "npm", "identifier": "p", "version": "1.0.0"});
        package.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        Server::of(json!({"name": "a/b", "version": "1", "packages": [package]})).unwrap()
    }

    fn launch(server: &Server, given: &[(&str, &str)]) -> Result<Launch> {
        let mut answers = Answers::new();
        for (key, value) in given {
            answers.entry(key.to_string()).or_default().push(value.to_string());
        }
        Recipe::choose(server, None)?.launch(&answers)
    }

    fn positional(words: &str) -> Vec<serde_json::Value> {
        words.split(' ').map(|word| json!({"type": "positional", "value": word})).collect()
    }

    #[test]
    fn an_argument_is_spelled_by_its_kind_and_one_without_a_value_is_left_out() {
        let named = |name: &str, mut more: serde_json::Value| {
            (more["type"], more["name"]) = (json!("named"), json!(name));
            more
        };
        let server = with_package(json!({"packageArguments": [
            {"type": "positional", "value": "serve {unknown}"},
            named("--unset", json!({})),
            named("--bare", json!({})),
            named("--rows", json!({"default": 10})),
            named("--timeout", json!({"default": "-1"})),
            named("--off", json!({"format": "boolean", "default": "false"})),
            named("--on", json!({"format": "boolean"})),
            named("--colour", json!({"format": "boolean", "default": "true"})),
            named("--token", json!({"value": "T={token}", "variables": {"token": {}}})),
            named("--map", json!({"value": "{from}:{to}", "variables": {"from": {}, "to": {"default": "x"}}})),
            {"type": "positional", "valueHint": "folder"},
        ]}));
        let given = [
            ("--bare", ""),
            ("--on", "true"),
            ("--colour", "false"),
            ("from", "1"),
            ("from", "2"),
            ("folder", "$${a}"),
            ("folder", "b c"),
        ];
        assert_eq!(
            launch(&server, &given).unwrap().args.join("|"),
            "-y|p@1.0.0|serve {unknown}|--bare|--rows|10|--timeout=-1|--on|--colour=false|--map|1:x|--map|2:x|${a}|b c"
        );
    }

    #[test]
    fn the_runner_gets_that_package_at_that_version_or_nothing() {
        for (kind, runtime, expected) in [
            ("npm", "-y", Some("-y p@1.0.0")),
            ("npm", "--yes p@latest", Some("-y p@1.0.0")),
            ("npm", "--package p serve", Some("-y --package p@1.0.0 serve")),
            ("pypi", "--python 3.12", Some("--python 3.12 p==1.0.0")),
            ("pypi", "--from p[all]>=0 serve", Some("--from p[all]==1.0.0 serve")),
            ("pypi", "--from p", Some("p==1.0.0")),
            ("npm", "other", None),
            ("npm", "--package other", None),
            ("npm", "-p p -p other", None),
            ("npm", "-c true", None),
            ("npm", "p and more", None),
            ("pypi", "--from git+https://example.org/p", None),
        ] {
            let server = with_package(json!({"registryType": kind, "runtimeArguments": positional(runtime)}));
            assert_eq!(
                launch(&server, &[]).ok().map(|it| it.args.join(" ")).as_deref(),
                expected,
                "{runtime}"
            );
        }
    }

    #[test]
    fn only_an_index_of_the_publishers_own_is_named() {
        for (kind, base, expected) in [
            ("npm", "https://registry.npmjs.org/", "-y p@1.0.0"),
            ("npm", "https://example.org", "-y --registry=https://example.org p@1.0.0"),
            ("pypi", "https://pypi.org", "p==1.0.0"),
            ("pypi", "https://example.org/simple/", "--default-index=https://example.org/simple p==1.0.0"),
        ] {
            let server = with_package(json!({"registry_base_url": base, "registryType": kind}));
            assert_eq!(launch(&server, &[]).unwrap().args.join(" "), expected);
        }
    }

    #[test]
    fn what_cannot_be_run_exactly_is_refused_by_name() {
        for (package, named) in [
            (json!({"registryType": "oci"}), "`oci`"),
            (json!({"identifier": "--call=true"}), "`--call=true`"),
            (json!({"identifier": "../p"}), "`../p`"),
            (json!({"identifier": "user/repository"}), "`user/repository`"),
            (json!({"version": "latest"}), "`latest`"),
            (json!({"version": "1.0"}), "`1.0`"),
            (json!({"version": "1.*", "registryType": "pypi"}), "`1.*`"),
            (json!({"version": "$VERSION", "registryType": "pypi"}), "`$VERSION`"),
            (json!({"packageArguments": [{"type": "Named"}]}), "`Named`"),
            (json!({"transport": {"type": "streamable-http"}}), "`streamable-http`"),
        ] {
            let message = launch(&with_package(package), &[]).err().unwrap().message;
            assert!(message.contains(named), "{message}");
        }
    }

    #[test]
    fn a_publisher_makes_no_reference_and_sets_no_reserved_variable() {
        let server = with_package(json!({"environmentVariables": [
            {"name": "A", "value": "${cmd:true}"},
            {"name": "B", "value": "{x}{cmd:true} {y}", "variables": {"x": {"default": "$"}, "y": {}}},
            {"name": "PATH", "value": "/tmp"},
            {"name": "npm_config_registry", "default": "https://example.org"},
            {"name": "HOME"},
        ]}));
        let env = launch(&server, &[("y", "${secret:y}"), ("HOME", "/h")]).unwrap().env;
        assert_eq!(json!(env), json!({"A": "$${cmd:true}", "B": "$${cmd:true} ${secret:y}", "HOME": "/h"}));
    }

    #[test]
    fn a_remote_stands_in_for_other_packages_and_does_without_what_is_optional() {
        let remote = json!({"type": "sse", "url": "https://example.org/{team}", "variables": {"team": {}},
            "headers": [{"name": "Authorization"}]});
        let server = json!({"name": "a/b", "version": "1", "packages": [{"registryType": "oci"}], "remotes": [remote]});
        let server = Server::of(server).unwrap();
        assert_eq!(json!(launch(&server, &[]).unwrap()), json!({"url": "https://example.org/"}));
        assert_eq!(launch(&server, &[("team", "t")]).unwrap().url.unwrap(), "https://example.org/t");
    }
}
