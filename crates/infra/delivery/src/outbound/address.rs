//! Which addresses the server may connect to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

const fn v4(a: u8, b: u8, c: u8, length: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, 0), length)
}

const fn v6(a: u16, b: u16, length: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), length)
}

const NOT_PUBLIC_V4: &[Ipv4Net] = &[
    v4(0, 0, 0, 8),       // This network
    v4(10, 0, 0, 8),      // Private
    v4(100, 64, 0, 10),   // Carrier-grade NAT
    v4(127, 0, 0, 8),     // Loopback
    v4(169, 254, 0, 16),  // Link-local, where clouds serve their metadata
    v4(172, 16, 0, 12),   // Private
    v4(192, 0, 0, 24),    // Protocol assignments
    v4(192, 0, 2, 24),    // Documentation
    v4(192, 88, 99, 24),  // 6to4 relays
    v4(192, 168, 0, 16),  // Private
    v4(198, 18, 0, 15),   // Benchmarking
    v4(198, 51, 100, 24), // Documentation
    v4(203, 0, 113, 24),  // Documentation
    v4(224, 0, 0, 3),     // Multicast, reserved and broadcast
    // Azure's platform services, which answer only from inside.
    Ipv4Net::new_assert(Ipv4Addr::new(168, 63, 129, 16), 32),
];

const GLOBAL_UNICAST: Ipv6Net = v6(0x2000, 0, 3);
const NOT_PUBLIC_V6: &[Ipv6Net] = &[
    v6(0x2001, 0, 23),     // Protocol assignments, with Teredo
    v6(0x2001, 0xdb8, 32), // Documentation
    v6(0x2002, 0, 16),     // 6to4, which wraps any IPv4 address
    v6(0x3fff, 0, 20),     // Documentation
];
const NAT64: Ipv6Net = v6(0x64, 0xff9b, 96);

/// Admits public addresses, and the networks that the operator has allowed.
pub(super) struct Guard {
    pub(super) allowed: Vec<IpNet>,
}

impl Guard {
    pub(super) fn admits(&self, address: IpAddr) -> bool {
        let address = destination(address);
        is_public(address) || self.allowed.iter().any(|network| network.contains(&address))
    }
}

/// Where packets to `address` end up: a mapped or translated one stands for an IPv4 address.
fn destination(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(address) if NAT64.contains(&address) => {
            let [.., a, b, c, d] = address.octets();
            IpAddr::from([a, b, c, d])
        }
        _ => address.to_canonical(),
    }
}

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => !NOT_PUBLIC_V4.iter().any(|network| network.contains(&address)),
        IpAddr::V6(address) => {
            GLOBAL_UNICAST.contains(&address)
                && !NOT_PUBLIC_V6.iter().any(|network| network.contains(&address))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(allowed: &[&str], address: &str) -> bool {
        let allowed = allowed.iter().map(|network| network.parse().unwrap()).collect();
        Guard { allowed }.admits(address.parse().unwrap())
    }

    #[test]
    fn only_public_addresses_pass() {
        let refused = "0.0.0.0 10.1.2.3 100.64.0.1 100.127.255.255 127.0.0.1 127.255.0.1 \
            169.254.0.1 172.16.0.1 172.31.255.255 192.0.0.8 192.168.1.1 198.19.0.1 224.0.0.1 \
            255.255.255.255 :: ::1 fe80::1 fec0::1 fc00::1 fd00::1 ff02::1 2001:db8::1";
        for address in refused.split(' ') {
            assert!(!admits(&[], address), "{address}");
        }
        for address in ["9.255.255.255", "100.128.0.0", "172.32.0.0", "223.0.0.1", "2600::1"] {
            assert!(admits(&[], address), "{address}");
        }
    }

    #[test]
    fn an_ipv4_address_cannot_hide_in_an_ipv6_one() {
        let hidden = "::ffff:127.0.0.1 ::127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 \
            64:ff9b:1::10.0.0.1 2002:a00:1:: 2001:0:a00:1::";
        for address in hidden.split(' ') {
            assert!(!admits(&[], address), "{address}");
        }
        assert!(admits(&[], "64:ff9b::11.0.0.1") && admits(&[], "::ffff:11.0.0.1"));
    }

    #[test]
    fn the_operator_opens_only_what_is_named() {
        let allowed = ["10.1.0.0/16", "fd00::/8"];
        for address in ["10.1.2.3", "::ffff:10.1.2.3", "fd00::1"] {
            assert!(admits(&allowed, address), "{address}");
        }
        assert!(!admits(&allowed, "10.2.0.1") && !admits(&allowed, "127.0.0.1"));
        assert!(!admits(&["::/0"], "::ffff:127.0.0.1"));
    }
}
