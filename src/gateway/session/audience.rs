//! What a client can do with a definition, and the edits that follow from that.

use std::borrow::Cow;

use super::client::ClientState;
use crate::catalog::entry::CatalogEntry;
use crate::mcp::json::Object;
use crate::mcp::revision::{APPS, Era, meta};
use crate::mcp::splice::Splice;
use crate::mcp::task;

/// Claude Code passes on only this many characters of a server's instructions.
const INSTRUCTION_LIMITS: [(&str, usize); 1] = [(r#""claude-code""#, 4096)];

#[derive(Clone, Copy)]
pub struct Audience {
    pub era: Era,
    /// Whether the client has declared the tasks of the handshake era.
    pub has_tasks: bool,
    /// Whether the client is a host of MCP Apps.
    pub has_apps: bool,
    /// In UTF-16 code units, if the client is known to cut instructions short.
    pub max_instructions: Option<usize>,
}

impl Audience {
    /// Sees every change that any client would see.
    pub const WIDEST: Self =
        Self { era: Era::Stateless, has_tasks: false, has_apps: true, max_instructions: None };

    /// The client that has sent a request of `era` with this `_meta`.
    pub fn of(client: &mut ClientState, era: Era, meta: &Object) -> Self {
        let name = client.name_for(meta);
        let declared = match client.handshake().filter(|_| era == Era::Handshake) {
            Some(handshake) => Object::parse(&handshake.capabilities),
            None => meta.object(meta::CAPABILITIES),
        };
        let declared = declared.unwrap_or_default();
        Self {
            era,
            has_tasks: era == Era::Handshake && declared.get("tasks").is_some(),
            has_apps: declared.object("extensions").is_some_and(|extensions| extensions.get(APPS).is_some()),
            max_instructions: INSTRUCTION_LIMITS
                .into_iter()
                .find(|(client, _)| **client == *name)
                .map(|(_, max)| max),
        }
    }

    /// A definition of `server` in a form that this client can use.
    pub fn fit<'a>(self, server: &CatalogEntry, definition: Cow<'a, str>) -> Cow<'a, str> {
        let may_have_odd_output = self.era == Era::Handshake && definition.contains(r#""outputSchema""#);
        let support = if server.has_tasks { task::support(&definition) } else { None };
        if !may_have_odd_output && support.is_none() {
            return definition;
        }
        let tool = Object::parse(&definition).unwrap_or_default();
        let mut splice = Splice::new(&definition);
        let server_era = server.info.as_ref().map_or(self.era, |info| info.era);
        // A task that the server decides on cannot be asked for.
        let hides_tasks = support.is_some() && (self.era, server_era) == (Era::Handshake, Era::Stateless);
        // A client without tasks would refuse to call the tool, which the gateway can run for it.
        if let Some(support) =
            support.filter(|&it| it == task::REQUIRED && server_era == Era::Handshake && !self.has_tasks)
        {
            splice.replace(support, r#""optional""#);
        }
        // In the handshake era an output schema must describe an object, and a strict client refuses the whole list
        // for any other schema.
        let is_odd = |schema: Object| schema.string("type").as_deref() != Some("object");
        let has_odd_output = may_have_odd_output && tool.object("outputSchema").is_some_and(is_odd);
        splice.amend(
            &tool,
            |name| has_odd_output && name == "outputSchema" || hides_tasks && name == "execution",
            "",
        );
        if splice.is_unchanged() { definition } else { splice.finish().into() }
    }
}
