//! Which hosts a sandboxed server may reach. No name is resolved here.

use core::net::{IpAddr, Ipv4Addr};
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use url::Host;

use crate::loopback::is_loopback;

#[derive(Clone, PartialEq, JsonSchema)]
#[schemars(with = "Written")]
pub enum Network {
    All,
    Hosts(Vec<HostRule>),
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
enum Written {
    Flag(bool),
    Hosts(Vec<HostRule>),
}

/// `HOST`, `*.HOST`, or either with `:PORT`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(inline)]
pub struct HostRule {
    pub host: Host,
    /// Whether the rule is for the names below `host`, and not for `host` itself.
    pub is_wildcard: bool,
    /// `None` for every port.
    pub port: Option<u16>,
}

impl Default for Network {
    fn default() -> Self {
        Self::Hosts(Vec::new())
    }
}

impl Network {
    /// Empty for [`Self::All`].
    pub fn hosts(&self) -> &[HostRule] {
        if let Self::Hosts(rules) = self { rules } else { &[] }
    }

    /// Whether the server may ask for `wanted`: at its port, or else at some port.
    pub fn includes(&self, wanted: &HostRule) -> bool {
        *self == Self::All || self.hosts().iter().any(|rule| rule.includes(wanted))
    }

    /// Whether an allowed name may lead to `address`. Whoever owns a name can point it at the user's own network.
    pub fn may_resolve_to(&self, address: IpAddr, port: u16) -> bool {
        is_public(address.to_canonical()) || self.includes(&HostRule::of_address(address, port))
    }
}

impl HostRule {
    pub fn of_address(address: IpAddr, port: u16) -> Self {
        let host = match address.to_canonical() {
            IpAddr::V4(address) => Host::Ipv4(address),
            IpAddr::V6(address) => Host::Ipv6(address),
        };
        Self { host, is_wildcard: false, port: Some(port) }
    }

    fn includes(&self, wanted: &Self) -> bool {
        let has_host = match (&self.host, &wanted.host) {
            (Host::Domain(own), Host::Domain(name)) if self.is_wildcard => {
                name.strip_suffix(own).is_some_and(|start| start.ends_with('.'))
            }
            _ if self.is_wildcard => false,
            // `localhost` stands for the addresses of loopback, and each of them for that name.
            (own @ Host::Domain(_), other) | (own, other @ Host::Domain(_)) if is_loopback(own) => {
                is_loopback(other)
            }
            (own, other) => own == other,
        };
        has_host && self.port.zip(wanted.port).is_none_or(|(own, port)| own == port)
    }
}

/// An IPv6 address that embeds an IPv4 one is judged by that.
fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => {
            let is_shared = matches!(address.octets(), [100, 64..128, ..]);
            let is_reserved = matches!(address.octets(), [0 | 224.., ..] | [192, 0, 0, _]);
            !(address.is_loopback()
                || address.is_private()
                || address.is_link_local()
                || is_shared
                || is_reserved)
        }
        IpAddr::V6(address) => match address.segments() {
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into())
            }
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

impl FromStr for HostRule {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let wrong = "a host is written as in example.org, *.example.org:8443 or [::1]:80, without https://";
        let (name, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((name, port)) => (name, Some(port.parse().ok().filter(|&port| port != 0).ok_or(wrong)?)),
            None => (text, None),
        };
        let (name, is_wildcard) = name.strip_prefix("*.").map_or((name, false), |name| (name, true));
        let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        match Host::parse(name.strip_suffix('.').unwrap_or(name)).map_err(|_| wrong)? {
            Host::Domain(name) if is_name(&name) => Ok(Self { host: Host::Domain(name), is_wildcard, port }),
            Host::Ipv4(address) if !is_wildcard => Ok(Self { port, ..Self::of_address(address.into(), 0) }),
            Host::Ipv6(address) if !is_wildcard => Ok(Self { port, ..Self::of_address(address.into(), 0) }),
            _ => Err(wrong),
        }
    }
}

impl TryFrom<String> for HostRule {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text == "all" { Err("every host is allowed by `network = true`") } else { text.parse() }
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_wildcard { "*." } else { "" }, self.host)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl From<HostRule> for String {
    fn from(rule: HostRule) -> Self {
        rule.to_string()
    }
}

impl Serialize for Network {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.hosts() {
            [] => Written::Flag(*self == Self::All),
            rules => Written::Hosts(rules.into()),
        }
        .serialize(serializer)
    }
}

/// An untagged enum would hide why a host is wrong.
impl<'de> Deserialize<'de> for Network {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct FlagOrHosts;

        impl<'de> Visitor<'de> for FlagOrHosts {
            type Value = Network;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("true, false or a list of hosts")
            }

            fn visit_bool<E>(self, is_all: bool) -> Result<Network, E> {
                Ok(if is_all { Network::All } else { Network::default() })
            }

            fn visit_seq<A: SeqAccess<'de>>(self, rules: A) -> Result<Network, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(rules)).map(Network::Hosts)
            }
        }

        deserializer.deserialize_any(FlagOrHosts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn network(rules: &str) -> Network {
        Network::Hosts(rules.split(' ').map(|rule| rule.parse().unwrap()).collect())
    }

    #[test]
    fn a_rule_covers_its_own_host_and_port_however_they_are_spelled() {
        let network = network("API.example.com *.example.org:8443 localhost:5432 10.0.0.5 bücher.example");
        let includes = |wanted: &str| network.includes(&wanted.parse().unwrap());
        let allowed = "api.example.com.:443 a.b.example.org:8443 a.example.org 127.0.0.1:5432 [::1]:5432 localhost:5432 \
                       0xa.5:1 [::ffff:10.0.0.5]:80 xn--bcher-kva.example:80";
        let refused = "example.com:443 x.api.example.com:443 api.example.com.evil.test:443 example.org:8443 \
                       badexample.org:8443 a.example.org:443 localhost:80 a.localhost:5432 10.0.0.6:1 0.0.0.0:5432";
        allowed.split(' ').for_each(|wanted| assert!(includes(wanted), "{wanted}"));
        refused.split(' ').for_each(|wanted| assert!(!includes(wanted), "{wanted}"));
    }

    #[test]
    fn a_name_leads_to_a_private_address_only_if_that_is_granted() {
        let network = network("db.example 10.0.0.5:5432");
        let may = |address: &str| network.may_resolve_to(address.parse().unwrap(), 5432);
        let refused = "127.0.0.1 10.0.0.6 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 0.0.0.0 224.0.0.1 \
                       255.255.255.255 :: ::1 fd00::1 fe80::1 ::ffff:127.0.0.1 64:ff9b::a00:6 2002:7f00:1::";
        "203.0.113.7 2001:db8::1 64:ff9b::cb00:7107 10.0.0.5"
            .split(' ')
            .for_each(|it| assert!(may(it), "{it}"));
        refused.split(' ').for_each(|address| assert!(!may(address), "{address}"));
        assert!(!network.may_resolve_to("10.0.0.5".parse().unwrap(), 22));
    }

    #[test]
    fn what_is_no_host_is_refused() {
        for text in [
            "",
            "*",
            "*.",
            "a*.org",
            "https://a.org",
            "a.org/b",
            "a.org:0",
            "a.org:x",
            "::1",
            "*.1.2.3.4",
            "a,b",
        ] {
            assert!(text.parse::<HostRule>().is_err(), "{text}");
        }
    }
}
