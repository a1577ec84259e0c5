//! Translation between the two eras of MCP, as functions of text. When both ends are of one era, a
//! message passes as it is.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::fault::{Code, Fault};
use crate::mcp::compose::{INVALID_PARAMS, RESOURCE_NOT_FOUND, URL_ELICITATION_REQUIRED};
use crate::mcp::json::{self, Object};
use crate::mcp::origin;
use crate::mcp::revision::{Era, IMPLEMENTATION, meta};
use crate::mcp::splice::Splice;

const COMPLETE: &str = r#""resultType":"complete""#;
/// What we list depends on files that may change at any time, and on who asks.
pub const NOT_CACHED: &str = r#""ttlMs":0,"cacheScope":"private""#;
/// The one extension that needs no methods of its own, so that we route all of it.
const ROUTED_EXTENSION: &str = "io.modelcontextprotocol/ui";

#[derive(Clone, Copy, PartialEq)]
pub enum Crossing {
    None(Era),
    /// The client is stateless and the server is not.
    ToHandshake,
    /// The server is stateless and the client is not.
    ToStateless,
}

impl Crossing {
    pub fn between(client: Era, server: Era) -> Self {
        match (client, server) {
            (Era::Stateless, Era::Handshake) => Self::ToHandshake,
            (Era::Handshake, Era::Stateless) => Self::ToStateless,
            _ => Self::None(client),
        }
    }
}

/// Members joined by commas, without the empty ones.
pub fn join(members: &[&str]) -> String {
    members.iter().filter(|members| !members.is_empty()).copied().collect::<Vec<_>>().join(",")
}

pub fn own_result(era: Era, members: &str) -> String {
    match era {
        Era::Handshake => format!("{{{members}}}"),
        Era::Stateless => {
            let signature = format!(r#""_meta":{{"{}":{IMPLEMENTATION}}}"#, meta::SERVER);
            format!("{{{}}}", join(&[COMPLETE, members, &signature]))
        }
    }
}

/// What a handshake said, as a stateless server needs to hear it in every request.
pub fn introduction(capabilities: &str, client: &str, log_level: &str) -> String {
    let parsed = Object::parse(capabilities).unwrap_or_default();
    let mut routed = Splice::new(capabilities);
    routed.amend(&parsed, |name| name == "tasks", "");
    drop_unrouted_extensions(&mut routed, &parsed);
    format!(r#"{},"{}":{log_level}"#, meta::introduction(&routed.finish(), client), meta::LOG_LEVEL)
}

/// A server that sees an extension may answer in its terms, and the client's next step would go nowhere.
fn drop_unrouted_extensions(splice: &mut Splice, capabilities: &Object) {
    if let Some(extensions) = capabilities.object("extensions") {
        splice.amend(&extensions, |name| name != ROUTED_EXTENSION, "");
    }
}

fn is_introduction(name: &str) -> bool {
    [meta::VERSION, meta::CAPABILITIES, meta::CLIENT, meta::LOG_LEVEL].contains(&name)
}

/// What a request is to carry that its client did not write, as members.
pub struct Additions<'a> {
    /// What its client said in a handshake, for a stateless server.
    pub introduction: &'a str,
    pub origin: &'a str,
    /// For a request that is repeated.
    pub answers: &'a str,
}

/// Fits a request to its server.
pub fn request(
    splice: &mut Splice,
    crossing: Crossing,
    (params, meta): (&Object, &Object),
    additions: Additions,
) {
    if crossing == Crossing::None(Era::Stateless) {
        let capabilities = meta.get(meta::CAPABILITIES).filter(|text| text.contains("extensions"));
        drop_unrouted_extensions(splice, &capabilities.and_then(Object::parse).unwrap_or_default());
    }
    let (crosses, Additions { introduction, origin, answers }) =
        (!matches!(crossing, Crossing::None(_)), additions);
    if !crosses && origin.is_empty() {
        return;
    }
    let added = join(&[if crossing == Crossing::ToStateless { introduction } else { "" }, origin]);
    if meta.text.is_some() {
        let unwanted =
            |name: &str| crosses && is_introduction(name) || !origin.is_empty() && name == origin::KEY;
        splice.amend(meta, unwanted, &added).add(params, answers);
    } else {
        splice.amend(params, |name| name == "_meta", &join(&[&format!(r#""_meta":{{{added}}}"#), answers]));
    }
}

/// What to put at the start of a result's members, or `None` if the reply needs a closer look.
///
/// Searching for a word is many times faster than parsing, and a false alarm costs only the parse.
pub fn shortcut(crossing: Crossing, reply: &[u8], members: Option<usize>) -> Option<&'static str> {
    static RESULT_TYPE: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""resultType""#));
    static INPUT_REQUIRED: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""input_required""#));
    static STRUCTURED: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""structuredContent""#));
    let first_after = |at: usize| json::first_of_value(&reply[at..]);

    match crossing {
        Crossing::None(_) => Some(""),
        Crossing::ToHandshake => {
            let is_plain = first_after(members?) == Some(b'"') && RESULT_TYPE.find(reply).is_none();
            is_plain.then_some(r#""resultType":"complete","#)
        }
        Crossing::ToStateless => {
            let is_object = |at| first_after(at + STRUCTURED.needle().len()) == Some(b'{');
            (INPUT_REQUIRED.find(reply).is_none() && STRUCTURED.find_iter(reply).all(is_object)).then_some("")
        }
    }
}

/// Fits a finished result to its client.
pub fn result(splice: &mut Splice, crossing: Crossing, result: &Object, is_cacheable: bool) {
    match crossing {
        Crossing::None(_) => {}
        Crossing::ToHandshake => {
            let added = join(&[COMPLETE, if is_cacheable { NOT_CACHED } else { "" }]);
            splice.amend(
                result,
                |name| name == "resultType" || is_cacheable && matches!(name, "ttlMs" | "cacheScope"),
                &added,
            );
        }
        Crossing::ToStateless => {
            if let Some(content) = result.get("structuredContent").filter(|content| !content.starts_with('{'))
            {
                splice.replace(content, format!(r#"{{"result":{content}}}"#));
            }
        }
    }
}

/// Fits an error to its client, or says what to answer instead where its era has no such error.
pub fn error(splice: &mut Splice, crossing: Crossing, error: &Object) -> Result<(), Fault> {
    let Some(code) = error.get("code").filter(|_| crossing == Crossing::ToHandshake) else { return Ok(()) };
    match code.parse() {
        Ok(RESOURCE_NOT_FOUND) => drop(splice.replace(code, INVALID_PARAMS.to_string())),
        Ok(URL_ELICITATION_REQUIRED) => {
            let visits = error.object("data").unwrap_or_default().items("elicitations");
            let urls: Vec<_> =
                visits.into_iter().filter_map(|visit| Object::parse(visit)?.string("url")).collect();
            let hint = format!("Have the user open {}, then repeat the call.", urls.join(" and "));
            return Err(
                Code::Denied.fault(error.string("message").unwrap_or_default().trim_end_matches('.'), hint)
            );
        }
        _ => {}
    }
    Ok(())
}

/// A tool's definition for a client of `era`. Before the stateless one, an output schema describes an
/// object, and a strict client refuses the whole list for any other.
pub fn definition(era: Era, definition: Cow<'_, str>) -> Cow<'_, str> {
    if era == Era::Stateless || !definition.contains(r#""outputSchema""#) {
        return definition;
    }
    let tool = Object::parse(&definition).unwrap_or_default();
    match tool.object("outputSchema").filter(|schema| schema.string("type").as_deref() != Some("object")) {
        Some(_) => Splice::new(&definition).amend(&tool, |name| name == "outputSchema", "").finish().into(),
        None => definition,
    }
}

/// A stateless server's question as a request to a client of the handshake era.
pub fn input_request(id: u64, method: &str, params: Option<Object>) -> String {
    let mut params = params.as_ref().and_then(|params| Some((Splice::new(params.text?), params)));
    if let Some((splice, params)) = &mut params
        && params.string("mode").as_deref() == Some("url")
        && params.get("elicitationId").is_none()
    {
        splice.add(params, &format!(r#""elicitationId":"{}""#, uuid::Uuid::new_v4()));
    }
    crate::mcp::compose::request(id, method, &params.map_or("{}".into(), |(splice, _)| splice.finish()))
}

/// The result that puts `questions`, by their keys, to a stateless client.
pub fn input_required<'a>(state: &str, questions: impl Iterator<Item = (u64, &'a str)>) -> String {
    let questions: Vec<_> = questions.map(|(key, question)| format!(r#""{key}":{question}"#)).collect();
    let (questions, state) = (questions.join(","), json::text(state));
    format!(r#"{{"resultType":"input_required","inputRequests":{{{questions}}},"requestState":{state}}}"#)
}

/// A notification as it goes to the `subscriptions/listen` request `id`, or to a client that has none.
pub fn for_listener(line: &str, id: Option<&str>) -> String {
    let params = Object::parse(line).and_then(|message| message.object("params")).unwrap_or_default();
    let tag = id.map_or(String::new(), |id| format!(r#""{}":{id}"#, meta::SUBSCRIPTION));
    let mut splice = Splice::new(line);
    match params.object("_meta") {
        Some(meta) => drop(splice.amend(&meta, |name| name == meta::SUBSCRIPTION, &tag)),
        None if id.is_some() && params.text.is_some() => {
            splice.amend(&params, |name| name == "_meta", &format!(r#""_meta":{{{tag}}}"#));
        }
        None => {}
    }
    splice.finish()
}
