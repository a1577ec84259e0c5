//! The bytes that wait to be typed into a shell, and the numbering of the commands among them.

use super::framing::{self, Dialect, Framed, Setup};

pub const CTRL_C: u8 = 3;

pub struct Keyboard {
    pending: Vec<u8>,
    /// The random token that the shell is told to put in its markers.
    token: String,
    number: u64,
    dialect: Dialect,
}

impl Keyboard {
    pub fn new(token: String) -> Self {
        Self { pending: Vec::new(), token, number: 0, dialect: Dialect::default() }
    }

    /// The bytes that have yet to be written to the terminal.
    pub fn pending(&self) -> &[u8] {
        &self.pending
    }

    /// Removes the first `len` pending bytes, which the terminal has taken.
    pub fn wrote(&mut self, len: usize) {
        self.pending.drain(..len);
    }

    pub fn clear(&mut self) {
        self.pending.clear();
    }

    /// The number of the latest command or setup script. A marker with another number is stale.
    pub fn number(&self) -> u64 {
        self.number
    }

    pub fn set_dialect(&mut self, dialect: Dialect) {
        self.dialect = dialect;
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.pending.extend_from_slice(bytes);
    }

    /// Types the first line of a framed command. Returns the lines to type when the shell asks for them.
    pub fn type_command(&mut self, command: &str) -> String {
        self.number += 1;
        let Framed { line, rest } = framing::command(command, self.number, self.dialect);
        self.push(line.as_bytes());
        rest
    }

    pub fn type_setup(&mut self, setup: Setup) {
        self.number += 1;
        self.push(framing::setup_script(&self.token, self.number, setup).as_bytes());
    }
}
