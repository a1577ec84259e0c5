//! The names under which tools and prompts are listed: legal for every client, and stable.

use std::collections::HashSet;

use sha2::{Digest, Sha256};

use crate::config::prefix::is_legal;

const HASH_LEN: usize = 8;

pub fn join(prefix: &str, own: &str) -> String {
    if prefix.is_empty() { own.to_owned() } else { format!("{prefix}__{own}") }
}

/// The listed name for each of one server's distinct names.
///
/// A legal name is unchanged. Any other name is cleaned, shortened and given a hash of the original, so the result does
/// not depend on what else is listed. If the result is already in use, the hash is hashed again.
pub fn assign(prefix: &str, own: &[&str], max_len: usize) -> Vec<String> {
    let fits = |name: &str| (1..=max_len).contains(&name.len()) && name.chars().all(is_legal);
    let plain: Vec<_> = own.iter().map(|own| join(prefix, own)).collect();
    let mut taken: HashSet<_> = plain.iter().filter(|name| fits(name)).cloned().collect();
    let legal = |name: String| {
        if fits(&name) {
            return name;
        }
        let cleaned = name.chars().map(|c| if is_legal(c) { c } else { '_' });
        let stem: String = cleaned.take(max_len - HASH_LEN - 1).collect();
        let hashes = std::iter::successors(Some(Sha256::digest(&name)), |hash| Some(Sha256::digest(hash)));
        let mut candidates = hashes.map(|hash| format!("{stem}_{}", hex::encode(&hash[..HASH_LEN / 2])));
        candidates.find(|candidate| taken.insert(candidate.clone())).expect("the hashes never end")
    };
    plain.into_iter().map(legal).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::config::prefix::MAX_NAME_LEN;

    proptest! {
        #[test]
        fn names_are_legal_distinct_and_independent_of_their_neighbours(
            prefix in "[a-z_]{0,48}",
            own in prop::collection::btree_set("[ab./é_]{0,4}|[a-z]{50,70}", 0..12),
        ) {
            let own: Vec<_> = own.iter().map(String::as_str).collect();
            let names = assign(&prefix, &own, MAX_NAME_LEN);
            prop_assert_eq!(names.iter().collect::<HashSet<_>>().len(), own.len());
            for (name, own) in names.iter().zip(own) {
                prop_assert!(name.len() <= MAX_NAME_LEN && name.chars().all(is_legal) && name.starts_with(&prefix));
                prop_assert_eq!(name, &assign(&prefix, &[own], MAX_NAME_LEN)[0]);
            }
        }
    }

    #[test]
    fn a_shortened_name_yields_to_a_real_one() {
        let shortened = assign("", &["a.b"], MAX_NAME_LEN).remove(0);
        let names = assign("", &["a.b", &shortened], MAX_NAME_LEN);
        assert_eq!(names[1], shortened);
        assert_ne!(names[0], shortened);
    }
}
