//! `--sandbox` and the `--allow-` flags, which `add` and `run` share.

use std::path::Path;

use crate::config::sandbox::Sandbox;
use crate::config::template;
use crate::grants::{HostRule, Network};

#[derive(clap::Args)]
#[command(next_help_heading = "Sandbox")]
pub struct SandboxFlags {
    /// Keep it from your files, your other processes and the network; each --allow- flag implies this
    #[arg(long)]
    sandbox: bool,
    /// Let it read this file or folder
    #[arg(long, value_name = "PATH", value_parser = parse_path)]
    allow_read: Vec<String>,
    /// Let it read and change this file or folder
    #[arg(long, value_name = "PATH", value_parser = parse_path)]
    allow_write: Vec<String>,
    /// Let it reach this host, such as api.github.com or *.example.org:8443
    #[arg(long, value_name = "HOST[:PORT]|all", value_parser = parse_hosts)]
    allow_net: Vec<Network>,
}

impl SandboxFlags {
    /// `None` if no flag was given.
    pub fn table(&self) -> Option<Sandbox> {
        let network = match self.allow_net.contains(&Network::All) {
            true => Network::All,
            false => Network::Hosts(self.allow_net.iter().flat_map(Network::hosts).cloned().collect()),
        };
        let table = Sandbox { read: self.allow_read.clone(), write: self.allow_write.clone(), network };
        (self.sandbox || table != Sandbox::default()).then_some(table)
    }
}

/// A path as an entry writes it. A relative one starts from here, wherever the server will run.
fn parse_path(text: &str) -> Result<String, &'static str> {
    if Path::new(text).starts_with("~") || text.starts_with('/') || text.starts_with("${") {
        return Ok(text.into());
    }
    let here = std::env::current_dir().ok().filter(|_| !text.is_empty()).ok_or("it leads to no file")?;
    let here = template::escape(here.to_str().ok_or("this directory's path is not UTF-8")?);
    Ok(Path::new(&here).join(text).components().collect::<std::path::PathBuf>().to_string_lossy().into())
}

fn parse_hosts(text: &str) -> Result<Network, &'static str> {
    if text == "all" { Ok(Network::All) } else { Ok(Network::Hosts(vec![text.parse::<HostRule>()?])) }
}
