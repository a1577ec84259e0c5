//! Decides whether what a process offers has drifted from its snapshot. This module does no I/O.
//!
//! Clients only ever see the snapshot. The question here is whether the server may go on serving under it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::listing::Listing;
use super::variation::is_variant;
use crate::receipt::Diff;

/// What one process offers, and the circumstances that may explain a difference.
#[derive(Default)]
pub struct Offer {
    pub listing: Listing,
    /// The directories that the process was given.
    pub directories: Vec<String>,
    /// Whether the process has been seen to change its lists while it runs.
    pub is_changing: bool,
}

impl Offer {
    /// The differences from `pinned` that a user is to review.
    pub fn changes(&self, pinned: Option<&Listing>) -> Option<Diff> {
        self.listing.diff_ignoring(pinned, |name, before, after| self.is_usual(pinned, name, before, after))
    }

    /// Returns the names of the added items that are withheld from clients, or else the drift.
    ///
    /// An item that a running server adds is no drift: many servers finish loading after their handshake.
    pub fn judge(&self, pinned: &Listing) -> Result<BTreeSet<String>, Diff> {
        let Some(diff) = self.changes(Some(pinned)) else { return Ok(BTreeSet::new()) };
        // The server may have been too slow with its prompts when it was pinned.
        let lacks_prompts = pinned.prompts.is_empty() && pinned.server.offers("prompts");
        let is_late = |name: &String| {
            self.is_changing
                || pinned.server.late.contains(name)
                || lacks_prompts && name.starts_with("prompts/")
        };
        match diff.changed.is_empty() && diff.removed.is_empty() && diff.added.iter().all(is_late) {
            true => Ok(diff.added.into_iter().collect()),
            false => Err(diff),
        }
    }

    /// Whether a process that has just started may yet come to list what it has listed before. With `wants_withheld`,
    /// that includes the late items that are not pinned.
    pub fn may_catch_up(&self, pinned: &Listing, wants_withheld: bool) -> bool {
        let (names, late) = (self.listing.names(), &pinned.server.late);
        let has_early_form =
            || self.changes(Some(pinned)).is_some_and(|it| it.changed.iter().any(|it| late.contains(it)));
        !pinned.names().is_subset(&names)
            || !late.is_empty() && (wants_withheld && !late.is_subset(&names) || has_early_form())
    }

    fn is_usual(
        &self,
        pinned: Option<&Listing>,
        name: &str,
        before: Option<&Value>,
        after: Option<&Value>,
    ) -> bool {
        match (before, after) {
            (Some(before), Some(after)) => is_variant(before, after, &self.directories),
            (Some(_), None) => pinned.is_some_and(|pinned| pinned.server.late.contains(name)),
            (None, _) => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn listing(names: &[&str], late: &[&str]) -> Listing {
        let tools = Value::from_iter(names.iter().map(|name| json!({"name": name})));
        let mut listing =
            Listing { tools: serde_json::from_str(&tools.to_string()).unwrap(), ..Listing::default() };
        listing.server.late = late.iter().map(|name| format!("tools/{name}")).collect();
        listing
    }

    #[test]
    fn only_an_item_that_comes_late_may_be_added_or_missing() {
        let pinned = listing(&["a", "late"], &["late", "withheld"]);
        for (names, is_changing, withheld) in [
            (&["a"][..], false, Some(0)),
            (&["a", "late", "withheld"], false, Some(1)),
            (&["a", "late", "new"], true, Some(1)),
            (&["a", "late", "new"], false, None),
            (&["late"], true, None),
        ] {
            let offer = Offer { listing: listing(names, &[]), is_changing, ..Offer::default() };
            assert_eq!(offer.judge(&pinned).ok().map(|names| names.len()), withheld, "{names:?}");
        }
    }
}
