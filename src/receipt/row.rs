//! What every result in a receipt has in common, and the overall status of a receipt.

use schemars::JsonSchema;
use serde::Serialize;

use crate::fault::Fault;

/// `OK` says that the receipt is valid, not that anything runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    Ok,
    Partial,
    Failed,
    Unknown,
}

/// One of a receipt's `results`.
pub trait Row: Serialize {
    fn error(&self) -> Option<&Fault>;

    fn status(&self) -> Status {
        self.error().map_or(Status::Ok, |_| Status::Failed)
    }
}
