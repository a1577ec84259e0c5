//! The frames on a connection between the supervisor and a gateway or a window: MCP messages with their ids cut out.
//!
//! The process that reads a message from outside parses it once, and notes the holes in the frame's header. The other
//! process fills the holes with its own ids, and never looks at the rest.

use serde::{Deserialize, Serialize};
use strum::FromRepr;

use crate::mcp::splice::{Holes, Splice};

/// The hole where the id of the request goes; for progress, its token.
pub const ID: usize = 0;
/// In a request, the hole for the progress token. In a valid reply, the place where the result's members begin.
pub const EXTRA: usize = 1;
/// Fills the id's hole when a message is needed only to be parsed.
pub const PLACEHOLDER_ID: &str = "0";

/// Begins the body of a `Subscribe` frame that names a task of a stateless server, by the server's own id.
pub const TASK_TOPIC: char = '\0';

/// A server may go on with a cancelled call. For this long, the server's messages may still be sent to the connection
/// that the call came from.
pub const CANCEL_GRACE: std::time::Duration = std::time::Duration::from_secs(5);
const HEADER: usize = 21;
const NO_HOLE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, FromRepr)]
#[repr(u8)]
pub enum Kind {
    // From the gateway. The frame's number is the gateway's own for a call, or the one that a server request came with.
    Request,
    Cancel,
    Answer,
    Notify,
    /// The body is a URI, or a [`TASK_TOPIC`].
    Subscribe,
    Unsubscribe,
    WantLogs,
    // From the supervisor.
    Reply,
    /// The body is a fault.
    Failed,
    Progress,
    ServerRequest,
    /// The server has cancelled its request.
    Withdrawn,
    /// The body is empty, or the server's error.
    Subscribed,
    Notice,
    /// The server's process has ended. A request that has had no reply by now never reached the server.
    /// For a window, the body is an [`Ending`].
    Closed,
    // From a window. The server hears each of these once, whichever window sends it.
    Initialize,
    Initialized,
    // To a window.
    Stderr,
    /// The body is the result of `roots/list` that the server has.
    Roots,
    // From a window. The body is the notification.
    RootsChanged,
}

/// How a server's own process has ended.
#[derive(Serialize, Deserialize)]
pub struct Ending {
    /// Words that follow the server's name, as in "exited with status 1".
    pub how: String,
    /// The status that a shell would report.
    pub code: u8,
    /// The last lines that the process printed, without secrets.
    pub last_output: String,
}

impl Kind {
    pub fn write(self, out: &mut Vec<u8>, number: u64, body: &str) {
        self.write_spliced(out, number, &Splice::new(body));
    }

    pub fn write_spliced(self, out: &mut Vec<u8>, number: u64, body: &Splice) {
        let start = out.len();
        out.extend_from_slice(&[0; HEADER]);
        let holes = body.write(out).map(|hole| hole.map_or(NO_HOLE, |at| at as u32));
        let len = (out.len() - start - HEADER) as u32;
        let header = &mut out[start..start + HEADER];
        header[..4].copy_from_slice(&len.to_le_bytes());
        header[4..8].copy_from_slice(&holes[ID].to_le_bytes());
        header[8..12].copy_from_slice(&holes[EXTRA].to_le_bytes());
        header[12..20].copy_from_slice(&number.to_le_bytes());
        header[20] = self as u8;
    }
}

#[derive(Debug)]
pub struct Frame<'a> {
    pub kind: Kind,
    pub number: u64,
    pub holes: Holes,
    pub body: &'a [u8],
}

impl Frame<'_> {
    /// Appends the message to `out` with its holes filled.
    pub fn fill(&self, out: &mut Vec<u8>, with: [&[u8]; 2]) {
        let order = if self.holes[EXTRA] < self.holes[ID] { [EXTRA, ID] } else { [ID, EXTRA] };
        let mut done = 0;
        out.reserve(self.body.len() + 64);
        for hole in order {
            if let Some(at) = self.holes[hole] {
                out.extend_from_slice(&self.body[done..at]);
                out.extend_from_slice(with[hole]);
                done = at;
            }
        }
        out.extend_from_slice(&self.body[done..]);
    }

    /// The message with `id` in its place.
    pub fn text(&self, id: &str) -> String {
        let mut out = Vec::new();
        self.fill(&mut out, [id.as_bytes(), b""]);
        String::from_utf8(out).unwrap_or_default()
    }
}

fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(*bytes[at..].first_chunk().expect("within the header"))
}

/// The first frame's header and body, if all of it is there.
fn split_off<'a>(bytes: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let len = word(bytes.get(..HEADER)?, 0) as usize;
    Some(bytes.split_off(..HEADER + len)?.split_at(HEADER))
}

/// How many of these bytes make whole frames.
pub fn complete_len(bytes: &[u8]) -> usize {
    let mut rest = bytes;
    while split_off(&mut rest).is_some() {}
    bytes.len() - rest.len()
}

/// The whole frames in `bytes`, but for those of a kind that this build does not know.
pub fn frames(mut bytes: &[u8]) -> impl Iterator<Item = Frame<'_>> {
    std::iter::from_fn(move || {
        let (header, body) = split_off(&mut bytes)?;
        let holes = [4, 8].map(|at| Some(word(header, at) as usize).filter(|&hole| hole <= body.len()));
        let number = u64::from_le_bytes(*header[12..].first_chunk()?);
        Some(Kind::from_repr(header[20]).map(|kind| Frame { kind, number, holes, body }))
    })
    .flatten()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_frame_of_an_unknown_kind_hides_no_later_one() {
        let mut bytes = Vec::new();
        [1, 2].into_iter().for_each(|number| Kind::Reply.write(&mut bytes, number, "{}"));
        bytes[20] = u8::MAX;
        assert_eq!(Vec::from_iter(frames(&bytes).map(|frame| frame.number)), [2]);
    }

    proptest! {
        #[test]
        fn holes_are_filled_where_they_were_cut(
            parts in prop::array::uniform3("[a-zé]{1,9}"),
            swap: bool,
            kind in (0..=Kind::RootsChanged as u8).prop_map(|number| Kind::from_repr(number).unwrap()),
            number: u64,
        ) {
            let [a, b, c] = &parts;
            let text = format!("{a}1{b}2{c}");
            let (one, two) = (text.matches('1').next().unwrap(), text.matches('2').next().unwrap());
            let mut bytes = Vec::new();
            kind.write_spliced(&mut bytes, number, Splice::new(&text).cut(one, swap.into()).cut(two, (!swap).into()));
            prop_assert_eq!((complete_len(&bytes), complete_len(&bytes[..bytes.len() - 1])), (bytes.len(), 0));

            let frame = frames(&bytes).next().unwrap();
            let mut filled = Vec::new();
            frame.fill(&mut filled, if swap { [b"2", b"1"] } else { [b"1", b"2"] });
            prop_assert_eq!((frame.kind, frame.number, filled), (kind, number, text.into_bytes()));
        }

        #[test]
        fn any_bytes_can_be_read(len in 0..40_u32, rest in prop::collection::vec(0..20_u8, 0..80)) {
            let bytes = [&len.to_le_bytes()[..], &rest].concat();
            for frame in frames(&bytes) {
                let mut filled = Vec::new();
                frame.fill(&mut filled, [b"", b""]);
                prop_assert_eq!(filled, frame.body);
            }
        }
    }
}
