//! Reads and writes snapshots. A snapshot is a server's listing on disk, pinned by its SHA-256.

use std::borrow::Cow;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::listing::{Items, Listing, Resources, ServerInfo};
use super::strict::{self, Kind};
use crate::config::builtin;
use crate::config::text_file::read_text;
use crate::fault::{Code, Fault, Result};
use crate::mcp::json::{self, Object};
use crate::server_id::ServerId;
use crate::state_dir::{self, StateDir};

const VERSION: u32 = 1;
/// Room for four lists of the greatest size that is accepted from a server.
const MAX_LEN: usize = 80 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    version: u32,
    sha256: String,
    /// See [`seal`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    seal: Option<String>,
    server: ServerInfo,
    tools: Items,
    prompts: Items,
    resources: Items,
    resource_templates: Items,
}

/// `None` if the server has not been pinned yet. A snapshot that the user has pinned overrides a built-in one.
pub fn load(state: &StateDir, id: &ServerId) -> Result<Option<Listing>> {
    Ok(load_sealed(state, id)?.map(|(listing, _)| listing))
}

/// As [`load`], and also says whether the seal matches, in which case every definition can be listed unchanged.
pub fn load_sealed(state: &StateDir, id: &ServerId) -> Result<Option<(Listing, bool)>> {
    let path = state.snapshot(id);
    let stored = read_text(&path, MAX_LEN)?;
    let Some(text) = stored.as_deref().or_else(|| builtin::snapshot(id)) else { return Ok(None) };
    parse(&path, id, text).map(Some)
}

/// Reads a listing that [`save_as`] has put aside. `None` if there is no such file.
pub fn load_from(path: &Path, id: &ServerId) -> Result<Option<Listing>> {
    read_text(path, MAX_LEN)?.map(|text| Ok(parse(path, id, &text)?.0)).transpose()
}

fn parse(path: &Path, id: &ServerId, text: &str) -> Result<(Listing, bool)> {
    let broken = |why: String| {
        let hint = format!("Restore it, or delete it and run `chatloop-tools pin {id}`.");
        Code::InvalidConfig.fault(format!("the snapshot {} {why}", path.display()), hint)
    };
    let stored = serde_json::from_str::<Stored>(text);
    let version = match &stored {
        Ok(stored) => Some(stored.version),
        Err(_) => Object::parse(text).and_then(|object| object.get("version")?.parse().ok()),
    };
    if let Some(version) = version.filter(|&version| version != VERSION) {
        return Err(Fault::other_format(path, version, VERSION));
    }
    let stored = stored.map_err(|error| broken(format!("cannot be read: {error}")))?;
    let listing = Listing {
        server: stored.server,
        tools: on_one_line(stored.tools),
        prompts: on_one_line(stored.prompts),
        resources: Resources {
            listed: on_one_line(stored.resources),
            templates: on_one_line(stored.resource_templates),
        },
    };
    let is_sealed = stored.seal == Some(seal(&listing, &stored.sha256));
    if !is_sealed && listing.sha256() != stored.sha256 {
        return Err(broken("does not match its SHA-256".into()));
    }
    Ok((listing, is_sealed))
}

/// A cheap hash which records that these exact bytes match their canonical hash and have passed [`strict`]. Repeating
/// both checks would take most of a gateway's start-up time. If a snapshot's seal does not match, the checks are simply
/// run.
fn seal(listing: &Listing, sha256: &str) -> String {
    let mut hash = Sha256::new();
    let head = json::text(&(strict::RULES, sha256, &listing.server.instructions, listing.tools.len()));
    let definitions = listing.tools.iter().chain(&listing.prompts).map(|definition| definition.get());
    hash.update(head);
    for definition in definitions {
        hash.update(definition);
    }
    hex::encode(hash.finalize())
}

fn is_fit(kind: Kind, definitions: &Items) -> bool {
    definitions.iter().all(|definition| matches!(strict::vet(kind, definition.get()), Ok(Cow::Borrowed(_))))
}

/// Puts each definition on one line, because it is sent within a line and an editor may have reformatted it.
fn on_one_line(items: Items) -> Items {
    let join = |item: Box<RawValue>| match item.get().contains('\n') {
        true => RawValue::from_string(json::on_one_line(item.get())).expect("only white space was removed"),
        false => item,
    };
    items.into_iter().map(join).collect()
}

/// Pins `listing`. A snapshot that cannot be read is never overwritten.
pub fn save(state: &StateDir, id: &ServerId, listing: &Listing) -> Result<()> {
    let pinned = load(state, id)?;
    let text = render(listing);
    if pinned.is_some_and(|pinned| render(&pinned) == text) {
        return Ok(());
    }
    state_dir::write_atomically(&state.snapshot(id), &text)
}

/// Puts `listing` aside, and pins nothing.
pub fn save_as(path: &Path, listing: &Listing) -> Result<()> {
    state_dir::write_atomically(path, &render(listing))
}

fn render(listing: &Listing) -> String {
    let sha256 = listing.sha256();
    let is_fit = is_fit(Kind::Tool, &listing.tools) && is_fit(Kind::Prompt, &listing.prompts);
    let seal = is_fit.then(|| seal(listing, &sha256));
    let Listing { server, tools, prompts, resources: Resources { listed, templates } } = listing.clone();
    let stored = Stored {
        version: VERSION,
        sha256,
        seal,
        server,
        tools,
        prompts,
        resources: listed,
        resource_templates: templates,
    };
    serde_json::to_string_pretty(&stored).expect("a listing serialises") + "\n"
}
