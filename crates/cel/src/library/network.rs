//! Kubernetes' IP address and CIDR libraries.

use std::net::IpAddr;

use ipnet::IpNet;

use super::overload::{Call, Outcome, Overload, Run, function, method, truth};
use crate::error::invalid;
use crate::types::Kind::{Bool, Cidr, Int, Ip, Str};
use crate::{EvalError, Value};

const CONTAINS_IP: Run = |call| truth(network(call, 0)?.contains(&address(call, 1)?));
const CONTAINS_CIDR: Run = |call| truth(network(call, 0)?.contains(&network(call, 1)?));

pub(super) const OVERLOADS: &[Overload] = &[
    function("ip", &[Str], Ip, |call| {
        Ok(Value::Ip(call.arena.alloc(address(call, 0)?)))
    })
    .slow(),
    function("isIP", &[Str], Bool, |call| {
        truth(parse_address(call.text(0)).is_some())
    })
    .slow(),
    function("ip.isCanonical", &[Str], Bool, |call| {
        truth(address(call, 0)?.to_string() == call.text(0))
    })
    .slow(),
    method("family", &[Ip], Int, |call| {
        Ok(Value::Int(if address(call, 0)?.is_ipv4() { 4 } else { 6 }))
    }),
    method("isUnspecified", &[Ip], Bool, |call| {
        test(call, |ip| ip.is_unspecified())
    }),
    method("isLoopback", &[Ip], Bool, |call| {
        test(call, |ip| ip.is_loopback())
    }),
    method("isLinkLocalUnicast", &[Ip], Bool, |call| {
        test(call, is_link_local_unicast)
    }),
    method("isLinkLocalMulticast", &[Ip], Bool, |call| {
        test(call, is_link_local_multicast)
    }),
    method("isGlobalUnicast", &[Ip], Bool, |call| {
        test(call, is_global_unicast)
    }),
    function("cidr", &[Str], Cidr, |call| {
        Ok(Value::Cidr(call.arena.alloc(network(call, 0)?)))
    })
    .slow(),
    function("isCIDR", &[Str], Bool, |call| {
        truth(parse_network(call.text(0)).is_some())
    })
    .slow(),
    method("containsIP", &[Cidr, Ip], Bool, CONTAINS_IP),
    method("containsIP", &[Cidr, Str], Bool, CONTAINS_IP).slow(),
    method("containsCIDR", &[Cidr, Cidr], Bool, CONTAINS_CIDR),
    method("containsCIDR", &[Cidr, Str], Bool, CONTAINS_CIDR).slow(),
    method("ip", &[Cidr], Ip, |call| {
        Ok(Value::Ip(call.arena.alloc(network(call, 0)?.addr())))
    }),
    method("masked", &[Cidr], Cidr, |call| {
        Ok(Value::Cidr(call.arena.alloc(network(call, 0)?.trunc())))
    }),
    method("prefixLength", &[Cidr], Int, |call| {
        Ok(Value::Int(network(call, 0)?.prefix_len().into()))
    }),
];

/// An IPv4 address mapped into IPv6 is refused when dotted, and else read as the IPv4 address.
fn parse_address(text: &str) -> Option<IpAddr> {
    let written: IpAddr = text.parse().ok()?;
    Some(written.to_canonical()).filter(|canonical| *canonical == written || !text.contains('.'))
}

fn parse_network(text: &str) -> Option<IpNet> {
    let (address, prefix) = text.split_once('/')?;
    let address = address
        .parse()
        .ok()
        .filter(|written: &IpAddr| written.to_canonical() == *written)?;
    let length = prefix
        .parse()
        .ok()
        .filter(|length: &u8| length.to_string() == prefix)?;
    IpNet::new(address, length).ok()
}

fn address(call: &Call<'_, '_>, index: usize) -> Result<IpAddr, EvalError> {
    match call.args[index] {
        Value::Ip(address) => Ok(*address),
        _ => parse_address(call.text(index))
            .ok_or_else(|| invalid(call.text(index), "an IP address")),
    }
}

fn network(call: &Call<'_, '_>, index: usize) -> Result<IpNet, EvalError> {
    match call.args[index] {
        Value::Cidr(network) => Ok(*network),
        _ => parse_network(call.text(index))
            .ok_or_else(|| invalid(call.text(index), "a CIDR range, such as \"10.0.0.0/8\"")),
    }
}

fn test<'a>(call: &mut Call<'a, '_>, holds: fn(IpAddr) -> bool) -> Outcome<'a> {
    truth(holds(address(call, 0)?))
}

fn is_link_local_unicast(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    }
}

fn is_link_local_multicast(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => matches!(ip.octets(), [224, 0, 0, _]),
        IpAddr::V6(ip) => ip.segments()[0] & 0xff0f == 0xff02,
    }
}

/// As in Go, private ranges count as global.
fn is_global_unicast(ip: IpAddr) -> bool {
    let broadcast = matches!(ip, IpAddr::V4(ip) if ip.is_broadcast());
    !(broadcast
        || ip.is_unspecified()
        || ip.is_loopback()
        || ip.is_multicast()
        || is_link_local_unicast(ip))
}
