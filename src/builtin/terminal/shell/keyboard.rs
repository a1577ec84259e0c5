//! The bytes that wait to be typed into a shell, and the numbering of the commands among them.

use super::framing::{self, Address, Command, Dialect, Framed, Setup};

pub const CTRL_C: u8 = 3;

pub struct Keyboard {
    pending: Vec<u8>,
    /// The random token that the shell is told to put in its markers.
    token: String,
    last_number: u64,
    /// Whether keys have been pressed since the latest command was typed. Some may be left at the prompt.
    has_stray_keys: bool,
    /// The latest command or setup script of the shell in front. A marker with another number is not about it.
    pub address: Address,
}

impl Keyboard {
    pub fn new(token: String) -> Self {
        Self {
            pending: Vec::new(),
            token,
            last_number: 0,
            has_stray_keys: false,
            address: Address::default(),
        }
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

    pub fn push(&mut self, bytes: &[u8]) {
        self.pending.extend_from_slice(bytes);
        self.has_stray_keys = true;
    }

    /// Types the beginning of a framed command. Returns the lines to type when the shell asks for them.
    pub fn type_command(&mut self, command: &Command, dialect: Dialect) -> String {
        let Framed { first, rest } =
            framing::command(command, self.next_address(), dialect, self.has_stray_keys);
        self.push(first.as_bytes());
        self.has_stray_keys = false;
        rest
    }

    pub fn type_setup(&mut self, setup: Setup) {
        let address = self.next_address();
        self.push(framing::setup_script(&self.token, address, setup).as_bytes());
    }

    fn next_address(&mut self) -> Address {
        self.last_number += 1;
        self.address.number = self.last_number;
        self.address
    }
}
