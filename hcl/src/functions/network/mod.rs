//! Functions of IP prefixes in CIDR notation.

mod address;

use num_bigint::BigInt;

use super::support::{Outcome, number, of_strings, past_limit, refuse, sequence, string};
use crate::{Call, Function, Type, Value};
use address::{Address, Prefix, low_bits};

pub(super) fn functions() -> Vec<Function> {
    vec![
        of_strings("cidrhost", &["prefix"], Type::String, host).parameter(number("hostnum")),
        of_strings("cidrnetmask", &["prefix"], Type::String, netmask),
        of_strings("cidrsubnet", &["prefix"], Type::String, subnet)
            .parameter(number("newbits"))
            .parameter(number("netnum")),
        of_strings(
            "cidrsubnets",
            &["prefix"],
            Type::list(Type::String),
            subnets,
        )
        .variadic(number("newbits")),
        Function::new("cidrcontains", Type::Bool, contains)
            .parameter(string("containing_prefix"))
            .parameter(string("contained_ip_or_prefix")),
    ]
}

fn prefix(call: &Call<'_>, index: usize) -> Outcome<Prefix> {
    let text = call.string(index)?;
    match Prefix::parse(text) {
        Some(prefix) => Ok(prefix),
        None => refuse(
            index,
            format!("{text:?} is not a prefix such as 10.0.0.0/16 or fd00::/56"),
        ),
    }
}

/// A prefix to number addresses in. OpenTofu numbers a mapped one wrongly.
fn unmapped_prefix(call: &Call<'_>) -> Outcome<Prefix> {
    let prefix = prefix(call, 0)?;
    match prefix.first == prefix.first.canonical() {
        true => Ok(prefix),
        false => past_limit(0, format!("it is IPv4 mapped into IPv6; write {prefix}")),
    }
}

fn whole_number(call: &Call<'_>, index: usize) -> Outcome<BigInt> {
    let integer = call.number(index)?.to_bigint();
    integer.map_or_else(|| refuse(index, "a whole number is required"), Ok)
}

fn host(call: &Call<'_>) -> Outcome {
    let (number, prefix) = (whole_number(call, 1)?, unmapped_prefix(call)?);
    // A negative number counts back from the end.
    let offset = match number < BigInt::ZERO {
        true => &number + prefix.host_mask() + 1u8,
        false => number.clone(),
    };
    match u128::try_from(offset) {
        Ok(offset) if offset <= prefix.host_mask() => Ok(prefix
            .address(prefix.first.bits | offset)
            .to_string()
            .into()),
        _ => refuse(1, format!("a /{} has no host {number}", prefix.length)),
    }
}

fn netmask(call: &Call<'_>) -> Outcome {
    let prefix = prefix(call, 0)?;
    if prefix.first.canonical().width != 32 {
        return refuse(0, "only an IPv4 prefix has a netmask");
    }
    let mask = low_bits(prefix.first.width) ^ prefix.host_mask();
    Ok(prefix.address(mask).to_string().into())
}

/// The length of a prefix with the bits of the argument at an index added.
fn extended(call: &Call<'_>, prefix: Prefix, index: usize) -> Outcome<u32> {
    let (bits, width) = (call.integer(index)?, prefix.first.width);
    match bits.saturating_add(prefix.length.into()) {
        ..0 => past_limit(index, "the prefix's length would be negative"),
        length if length <= width.into() => Ok(length as u32),
        length => refuse(
            index,
            format!("an address of {width} bits has no /{length}"),
        ),
    }
}

fn subnet(call: &Call<'_>) -> Outcome {
    let (number, outer) = (whole_number(call, 2)?, prefix(call, 0)?);
    let length = extended(call, outer, 1)?;
    let new_bits = length.saturating_sub(outer.length);
    let missing = || format!("{new_bits} new bits leave no subnet {number}");
    match u128::try_from(&number) {
        Ok(position) if position <= low_bits(new_bits) => {
            let offset = position.unbounded_shl(outer.first.width - length);
            let first = outer.address(outer.first.bits | offset);
            Ok(Prefix { first, length }.to_string().into())
        }
        // OpenTofu checks only the low 64 bits of the magnitude, and else leaves the network.
        _ if length < outer.length
            || u128::from(number.iter_u64_digits().next().unwrap_or(0)) <= low_bits(new_bits) =>
        {
            past_limit(2, missing())
        }
        _ => refuse(2, missing()),
    }
}

fn subnets(call: &Call<'_>) -> Outcome {
    let outer = unmapped_prefix(call)?;
    let mut subnets = Vec::new();
    // OpenTofu starts from the address before the network, so it fails where there is none.
    let mut taken = outer.first.bits.checked_sub(1);
    for index in 1..call.arguments.len() {
        if !(1..=32).contains(&call.integer(index)?) {
            return refuse(index, "it must be between 1 and 32");
        }
        let length = extended(call, outer, index)?;
        let host_mask = low_bits(outer.first.width - length);
        let first = taken.and_then(|taken| (taken | host_mask).checked_add(1));
        let Some(first) = first
            .map(|bits| outer.address(bits))
            .filter(|&a| outer.contains(a))
        else {
            return refuse(index, format!("{outer} has no room left for a /{length}"));
        };
        taken = Some(first.bits | host_mask);
        subnets.push(Value::from(Prefix { first, length }.to_string()));
    }
    Ok(sequence(call, subnets))
}

fn contains(call: &Call<'_>) -> Outcome {
    let outer = prefix(call, 0)?.canonical();
    let (first, last) = match Address::parse(call.string(1)?) {
        Some(address) => (address.canonical(), address.canonical()),
        None => {
            let inner = prefix(call, 1)?.canonical();
            (inner.first, inner.last().canonical())
        }
    };
    if first.width != outer.first.width {
        return refuse(1, "one argument is IPv4, and the other IPv6");
    }
    Ok((outer.contains(first) && outer.contains(last)).into())
}
