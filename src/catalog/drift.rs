//! Decides whether what a process offers has drifted from its snapshot. This module does no I/O.
//!
//! Clients only ever see the snapshot. The question here is whether the server may go on serving under it.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use super::listing::Listing;
use super::variation::places;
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
    /// An item that a running server adds or removes is no drift: many servers finish loading after their handshake.
    pub fn judge(&self, pinned: &Listing) -> Result<BTreeSet<String>, Diff> {
        let Some(diff) = self.changes(Some(pinned)) else { return Ok(BTreeSet::new()) };
        let is_early =
            |name: &String| [&self.listing, pinned].iter().any(|it| it.server.early.contains(name));
        let added = BTreeSet::from_iter(diff.added.iter().filter(|name| !is_early(name)).cloned());
        // The server may have been too slow with its prompts when it was pinned.
        let lacks_prompts = pinned.prompts.is_empty() && pinned.server.offers("prompts");
        let is_late = |name: &String| {
            self.is_changing
                || pinned.server.late.contains(name)
                || lacks_prompts && name.starts_with("prompts/")
        };
        match diff.changed.is_empty() && diff.removed.iter().all(is_early) && added.iter().all(is_late) {
            true => Ok(added),
            false => Err(diff),
        }
    }

    /// Whether the process was told what the pinned one was told. Otherwise a difference need not be a change.
    pub fn is_on_terms_of(&self, pinned: &Listing) -> bool {
        self.listing.server.told_of_apps == pinned.server.told_of_apps
    }

    /// The places at which the definitions differ from those of another process of the same server.
    pub fn variation_from(&self, other: &Listing) -> BTreeSet<String> {
        let (others, own) = (other.canonical(), self.listing.canonical());
        let pairs = others.iter().filter_map(|(name, other)| Some((name, other, own.get(name)?)));
        pairs.flat_map(|(name, other, own)| places(name, other, own, &self.directories)).collect()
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
            (Some(before), Some(after)) => {
                places(name, before, after, &self.directories).iter().all(|place| {
                    let mut wider = Path::new(place).ancestors().filter_map(Path::to_str);
                    pinned.is_some_and(|pinned| wider.any(|it| pinned.server.varying.contains(it)))
                })
            }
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
