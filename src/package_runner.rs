//! Reads the command line of `npx` and `uvx`: which packages it wants, and which of their programs it runs.

/// The options that take no value. `npx` and `uvx` give no other way to tell a value from the package.
const SWITCHES: &str = "-y --yes -q --quiet -s --silent -v --verbose --no --no-install --offline --prefer-offline \
    --prefer-online --ignore-scripts --legacy-peer-deps --no-audit --no-fund --no-progress --no-update-notifier \
    --isolated --refresh --reinstall -U --upgrade -n --no-cache --no-index --no-build --no-binary --no-config \
    --no-sources --native-tls --system-certs --managed-python --no-managed-python --no-python-downloads \
    --compile-bytecode";
/// The switches that only say how to run, which an installer does not take.
const RUNNING_SWITCHES: [&str; 3] = ["-y", "--yes", "--isolated"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Runner {
    Npx,
    Uvx,
}

#[derive(Debug, PartialEq)]
pub struct Invocation {
    pub runner: Runner,
    /// Those that matter to an installer.
    pub options: Vec<String>,
    /// With their versions, as they are written.
    pub packages: Vec<String>,
    /// `None` for the one that belongs to the package.
    pub program: Option<String>,
    /// The position in the command of the program's first argument.
    pub arguments_start: usize,
}

impl Invocation {
    /// `None` for any other command, and for one that names no package.
    pub fn of(command: &[String]) -> Option<Self> {
        let (runner, mut at) = match (command.first()?.rsplit('/').next()?, &command[1..]) {
            ("npx", _) => (Runner::Npx, 1),
            ("uvx", _) => (Runner::Uvx, 1),
            ("uv", [tool, run, ..]) if tool == "tool" && run == "run" => (Runner::Uvx, 3),
            _ => return None,
        };
        let (mut options, mut packages) = (Vec::new(), Vec::new());
        while let Some(option) = command.get(at).filter(|word| word.starts_with('-')) {
            let is_whole =
                option == "--" || option.contains('=') || SWITCHES.split(' ').any(|it| it == option);
            let words = command.get(at..at + if is_whole { 1 } else { 2 })?;
            at += words.len();
            let (name, value) = option.split_once('=').unwrap_or((option, &words[words.len() - 1]));
            match (runner, name) {
                (_, "--") => break,
                (Runner::Npx, "-p" | "--package") | (Runner::Uvx, "--from") => packages.push(value.into()),
                _ if RUNNING_SWITCHES.contains(&name) => {}
                _ => options.extend_from_slice(words),
            }
        }
        let named = command.get(at)?.clone();
        let program = if packages.is_empty() {
            packages.push(named);
            None
        } else {
            Some(named)
        };
        Some(Self { runner, options, packages, program, arguments_start: at + 1 })
    }
}

/// A package without its version and its extras.
pub fn bare(package: &str) -> &str {
    let ends = |&(at, c): &(usize, char)| at > 0 && "@=<>~![ ".contains(c);
    &package[..package.char_indices().find(ends).map_or(package.len(), |(at, _)| at)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_package_is_told_from_the_options_before_it_and_the_arguments_after_it() {
        for (line, expected) in [
            ("npx -y @a/b@1.0.0 --port 1", "|@a/b@1.0.0||--port 1"),
            ("/bin/npx --registry http://r --silent -- a", "--registry http://r --silent|a||"),
            ("npx -p a --package=b c -p d", "|a b|c|-p d"),
            ("uvx -p 3.12 --with=c a[b]==1 x", "-p 3.12 --with=c|a[b]==1||x"),
            ("uv tool run --isolated --from a@1 b", "|a@1|b|"),
        ] {
            let command = Vec::from_iter(line.split(' ').map(String::from));
            let Invocation { options, packages, program, arguments_start, .. } =
                Invocation::of(&command).unwrap();
            let parts = [
                options.join(" "),
                packages.join(" "),
                program.unwrap_or_default(),
                command[arguments_start..].join(" "),
            ];
            assert_eq!(parts.join("|"), expected);
        }
        for line in ["node a", "uv run a", "npx", "npx -y", "npx -c a"] {
            assert_eq!(Invocation::of(&Vec::from_iter(line.split(' ').map(String::from))), None, "{line}");
        }
        assert_eq!(["@a/b@1", "a[b]==1", "a>=2", "a"].map(bare), ["@a/b", "a", "a", "a"]);
    }
}
