//! The commands that are for people: tables and streams in place of receipts.

pub mod logs;
pub mod ps;
pub mod top;
