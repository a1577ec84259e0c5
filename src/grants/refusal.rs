//! The line by which a server's log says what the sandbox has refused, and how to allow it.

use super::network::HostRule;

const START: &str = "chatloop-tools: the sandbox ";
const FIX: &str = ". To allow it: ";

/// Named for the grant that is missing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refusal {
    Read(String),
    Write(String),
    Host(HostRule),
}

impl Refusal {
    /// How many are told for one process, and at once by `doctor`.
    pub const MAX_TOLD: usize = 64;

    /// `what` follows "the sandbox".
    pub fn line(&self, what: &str) -> String {
        format!("{START}{what}{FIX}{}", self.flag())
    }

    /// The refusals that a log tells of.
    pub fn all_in(log: &str) -> impl Iterator<Item = Self> {
        log.lines().filter_map(|line| {
            let words = shlex::split(line.split_once(START)?.1.rsplit_once(FIX)?.1)?;
            match <[String; 2]>::try_from(words).ok()? {
                [flag, path] if flag == "--allow-read" => Some(Self::Read(path)),
                [flag, path] if flag == "--allow-write" => Some(Self::Write(path)),
                [flag, host] if flag == "--allow-net" => host.parse().ok().map(Self::Host),
                _ => None,
            }
        })
    }

    /// Quoted for a shell, since the server has chosen the path.
    pub fn flag(&self) -> String {
        let (kind, value) = match self {
            Self::Read(path) => ("read", path.clone()),
            Self::Write(path) => ("write", path.clone()),
            Self::Host(rule) => ("net", rule.to_string()),
        };
        format!("--allow-{kind} {}", shlex::try_quote(&value).unwrap_or_default())
    }

    /// What to tell a user of these refusals; `None` if there are none.
    pub fn advice(refusals: impl Iterator<Item = Self>) -> Option<String> {
        let flags = std::collections::BTreeSet::from_iter(refusals.map(|refusal| refusal.flag()));
        let flags = Vec::from_iter(flags.into_iter().take(Self::MAX_TOLD)).join(" ");
        (!flags.is_empty()).then(|| {
            format!(
                "Its sandbox seems to have refused it something. If it should have that, grant {flags} \
                 (in an entry: `read`, `write` and `network` under `[sandbox]`)."
            )
        })
    }
}
