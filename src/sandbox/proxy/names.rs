//! Which name the server means when it connects to an address that it was told.

use std::collections::VecDeque;
use std::net::{IpAddr, Ipv4Addr};

use crate::grants::HostRule;

/// The start of a range that is set aside for benchmarks, so no real host is in it.
const FIRST_MADE_UP: u32 = Ipv4Addr::new(198, 18, 0, 1).to_bits();
/// A wildcard covers any number of names. The oldest are forgotten.
const MAX_NAMES: usize = 1 << 14;

/// The newest come first.
#[derive(Default)]
pub struct Names {
    told: VecDeque<(Ipv4Addr, HostRule)>,
    made_up: u16,
}

impl Names {
    /// Returns the address to tell: the `real` one, since some servers check that it is public, or else a made-up one.
    pub fn tell(&mut self, name: HostRule, real: Option<Ipv4Addr>) -> Ipv4Addr {
        let address = real.unwrap_or_else(|| {
            self.made_up = self.made_up.wrapping_add(1);
            Ipv4Addr::from_bits(FIRST_MADE_UP + u32::from(self.made_up))
        });
        let pair = (address, name);
        self.told.retain(|known| *known != pair);
        self.told.push_front(pair);
        self.told.truncate(MAX_NAMES);
        address
    }

    /// The names behind `wanted`, with its port. Several may share an address.
    pub fn behind<'a>(&'a self, wanted: &'a HostRule) -> impl Iterator<Item = HostRule> + 'a {
        let is_wanted = |address: Ipv4Addr| HostRule::of_address(IpAddr::V4(address), 0).host == wanted.host;
        let told = self.told.iter().filter(move |(address, _)| is_wanted(*address));
        told.map(|(_, name)| HostRule { port: wanted.port, ..name.clone() })
    }
}
