//! Which URLs may be fetched, and at which addresses. Nothing here opens a socket.

use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;
use url::{Host, Url};

/// A host that the operator trusts, at one port or at any.
#[derive(Clone, Debug, PartialEq)]
pub struct AllowedHost {
    host: Host,
    port: Option<u16>,
}

impl FromStr for AllowedHost {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let with_port = text.rsplit_once(':').and_then(|(host, port)| Some((host, Some(port.parse().ok()?))));
        let (host, port) = with_port.unwrap_or((text, None));
        let host = Host::parse(host).ok().filter(|_| !host.contains('*'));
        host.map(|host| Self { host, port }).ok_or("expected HOST or HOST:PORT, with no scheme, path or wildcard")
    }
}

#[derive(Clone, Debug, Default)]
pub struct UrlRules {
    pub hosts: Vec<AllowedHost>,
    pub public: bool,
}

/// The addresses that a name may resolve to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// An allowed host may be on a private network, but never where clouds keep their credentials.
    Private,
    Public,
}

/// Link-local and metadata addresses, and those that are no single host.
const NEVER: &[&str] = &[
    "0.0.0.0/8",
    "100.100.100.200/32",
    "168.63.129.16/32",
    "169.254.0.0/16",
    "192.0.0.0/24",
    "224.0.0.0/3",
    "::/128",
    "fd00:ec2::/32",
    "fe80::/10",
    "ff00::/8",
];
/// The rest of what IANA lists as not globally reachable, and the IPv6 ranges that carry an IPv4 address.
const NOT_PUBLIC: &[&str] = &[
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    "172.16.0.0/12",
    "192.0.2.0/24",
    "192.88.99.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "198.51.100.0/24",
    "203.0.113.0/24",
    "::/3",
    "4000::/2",
    "8000::/1",
    "2001::/23",
    "2001:db8::/32",
    "2002::/16",
    "3fff::/20",
];

impl Reach {
    pub fn includes(self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        let within =
            |ranges: &[&str]| ranges.iter().any(|range| range.parse().is_ok_and(|net: IpNet| net.contains(&address)));
        !(within(NEVER) || (self == Self::Public && within(NOT_PUBLIC)))
    }
}

impl UrlRules {
    pub fn allow_nothing(&self) -> bool {
        self.hosts.is_empty() && !self.public
    }

    /// `None` if the URL may not be fetched. A host that is written as an address is settled here.
    pub fn reach(&self, url: &Url) -> Option<Reach> {
        let host = url.host().filter(|_| matches!(url.scheme(), "http" | "https"))?.to_owned();
        let port = url.port_or_known_default();
        let listed =
            self.hosts.iter().any(|allowed| allowed.host == host && (allowed.port.is_none() || allowed.port == port));
        let reach = if listed { Reach::Private } else { self.public.then_some(Reach::Public)? };
        match host {
            Host::Domain(_) => Some(reach),
            Host::Ipv4(address) => reach.includes(address.into()).then_some(reach),
            Host::Ipv6(address) => reach.includes(address.into()).then_some(reach),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_address_has_its_reach() {
        assert!(NEVER.iter().chain(NOT_PUBLIC).all(|range| range.parse::<IpNet>().is_ok()));
        for (addresses, private, public) in [
            ("1.2.3.4 172.32.0.1 100.128.0.1 223.1.1.1 2600::1 ::ffff:1.2.3.4", true, true),
            ("127.0.0.1 10.1.1.1 172.31.0.1 192.168.0.1 100.64.0.1 198.19.0.1 ::1 fd12::1", true, false),
            ("::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: 2001::1 ::10.0.0.1 fec0::1", true, false),
            ("169.254.169.254 ::ffff:169.254.169.254 fd00:ec2::254 100.100.100.200 fe80::1", false, false),
            ("0.0.0.0 :: 224.0.0.1 255.255.255.255 ff02::1", false, false),
        ] {
            for address in addresses.split(' ') {
                let reached = [Reach::Private, Reach::Public].map(|reach| reach.includes(address.parse().unwrap()));
                assert_eq!(reached, [private, public], "{address}");
            }
        }
    }

    #[test]
    fn each_url_has_its_reach() {
        let hosts =
            ["Files.Example", "store.example:9000", "[::1]", "10.0.0.5:80"].map(|host| host.parse().unwrap()).to_vec();
        let (private, public) = (Some(Reach::Private), Some(Reach::Public));
        for (url, listed_only, with_public) in [
            ("https://files.example:8443/a.png", private, private),
            ("http://store.example:9000/", private, private),
            ("http://[::1]:81/", private, private),
            ("http://10.0.0.5/", private, private),
            ("http://store.example:22/", None, public),
            ("http://files.example.other.example/", None, public),
            ("http://files.example@other.example/", None, public),
            ("http://1.2.3.4/", None, public),
            ("https://10.0.0.5/", None, None),
            ("http://2130706433/", None, None),
            ("http://0x7f.1/", None, None),
            ("http://[::ffff:127.0.0.1]/", None, None),
            ("ftp://files.example/a.png", None, None),
            ("file:///a.png", None, None),
        ] {
            let reach = |public| UrlRules { hosts: hosts.clone(), public }.reach(&url.parse().unwrap());
            assert_eq!([reach(false), reach(true)], [listed_only, with_public], "{url}");
        }
        for mistake in ["", "https://files.example", "*.example", "files.example/a", "files.example:http"] {
            assert!(mistake.parse::<AllowedHost>().is_err(), "{mistake}");
        }
    }
}
