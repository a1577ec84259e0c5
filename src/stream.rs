//! What readers, writers and the cores between them agree on: the unit of input, and the limits on output.

use bytes::Bytes;

/// How many bytes may wait for one peer. The message that crosses the limit is still accepted.
pub const BUDGET: usize = 64 << 20;
/// Replies up to this size are always sent: the requests bound their number, and an error would be no smaller.
pub const SMALL: usize = 4096;
/// A buffer that a large message has grown past this size is freed afterwards.
pub const MAX_IDLE_BUFFER: usize = 4 << 20;

/// What one read of a line-delimited stream yields.
pub enum Chunk {
    /// One or more whole lines.
    Lines(Bytes),
    /// The two ends of a line that was over the limit.
    Overlong { head: Bytes, tail: Bytes },
}
