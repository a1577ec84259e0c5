//! What a receipt says of a sandbox. A sandbox is enforced whole or its server does not start, so for a running server
//! that is what was granted.

use schemars::JsonSchema;
use serde::Serialize;

use crate::grants::{Grants, HostRule, Network};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Enforced {
    files: Files,
    network: Reach,
    /// The only hosts that it can reach, if `network` is `HOSTS`.
    hosts: Vec<HostRule>,
}

/// What it can use besides system files, its own program, and its private HOME and TMPDIR.
#[derive(Clone, Debug, Serialize, JsonSchema)]
struct Files {
    read: Vec<String>,
    write: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Reach {
    None,
    Hosts,
    All,
}

impl From<&Grants> for Enforced {
    fn from(Grants { read, write, network }: &Grants) -> Self {
        let reach = match network {
            Network::All => Reach::All,
            Network::Hosts(hosts) if hosts.is_empty() => Reach::None,
            Network::Hosts(_) => Reach::Hosts,
        };
        Self {
            files: Files { read: read.clone(), write: write.clone() },
            network: reach,
            hosts: network.hosts().into(),
        }
    }
}
