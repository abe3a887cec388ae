//! What no certificate tool would write. The differential tests hold the rest against Go.

use std::prelude::v1::*;

use ring::signature::{Ed25519KeyPair, KeyPair};

use super::*;

const ED25519: &[u8] = b"\x30\x05\x06\x03\x2b\x65\x70";
const IN_2020: &[u8] = b"\x17\x0d200101000000Z";
const IS_CA: &[u8] = b"\x30\x03\x01\x01\xff";

fn encode(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    let length = match (content.len() as u16).to_be_bytes() {
        [0, short @ ..0x80] => vec![short],
        [0, low] => vec![0x81, low],
        [high, low] => vec![0x82, high, low],
    };
    [&[tag], &length[..], &content].concat()
}

/// One of `2.5.29`.
fn extension(number: u8, content: &[u8]) -> Vec<u8> {
    encode(0x30, &[&[6, 3, 85, 29, number], &encode(4, &[content])])
}

fn self_signed(seed: u8, date: &[u8], extensions: &[&[u8]]) -> Vec<u8> {
    let pair = Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap();
    let bits = |bytes: &[u8]| encode(3, &[&[0], bytes]);
    let (version_and_serial, name) = (b"\xa0\x03\x02\x01\x02\x02\x01\x01", b"\x30\x00");
    let validity = encode(0x30, &[date, IN_2020]);
    let key = encode(0x30, &[ED25519, &bits(pair.public_key().as_ref())]);
    let extensions = encode(0xa3, &[&encode(0x30, extensions)]);
    let fields = [
        version_and_serial,
        ED25519,
        name,
        &validity,
        name,
        &key,
        &extensions,
    ];
    let signed = encode(0x30, &fields);
    encode(
        0x30,
        &[&signed, ED25519, &bits(pair.sign(&signed).as_ref())],
    )
}

fn with<T>(extensions: &[&[u8]], ask: impl Fn(Certificate<'_>) -> T) -> T {
    ask(Certificate::parse(&self_signed(1, IN_2020, extensions)).unwrap())
}

#[test]
fn no_changed_bit_and_no_other_key_leaves_a_signature_good() {
    let der = self_signed(1, IN_2020, &[&extension(19, IS_CA)]);
    let issuer = Certificate::parse(&der).unwrap();
    let is_good = |der: &[u8]| {
        Certificate::parse(der)
            .is_some_and(|child| matches!(child.signature_by(&issuer), Signature::Good))
    };
    assert!(is_good(&der));
    assert!(!is_good(&self_signed(2, IN_2020, &[])));
    // The outermost tag is not signed, and says nothing.
    for bit in 8..8 * der.len() {
        let mut changed = der.clone();
        changed[bit / 8] ^= 1 << (bit % 8);
        let is_tag = [der.len() - 67, der.len() - 74].contains(&(bit / 8));
        assert!(is_tag || !is_good(&changed), "bit {bit}");
    }
}

#[test]
fn a_limit_that_cannot_be_read_does_not_pass_for_none() {
    let clients_only = extension(37, b"\x30\x0a\x06\x08\x2b\x06\x01\x05\x05\x07\x03\x02");
    let any_purpose = extension(37, b"\x30\x06\x06\x04\x55\x1d\x25\x00");
    assert!(with(&[&clients_only], |read| read.is_readable()
        && !read.allows_servers()));
    assert!(with(&[&any_purpose], |read| read.is_readable()
        && read.allows_servers()));
    let cases: [&[&[u8]]; 7] = [
        &[&any_purpose, &clients_only],
        &[b"\x30\x80", &clients_only],
        &[b"\x30\x05\x06\x03\x55\x1d\x25"],
        &[&extension(37, b"\x30\x02\x06\x08")],
        &[&extension(37, b"")],
        &[&extension(15, b"\x05\x00")],
        &[&extension(19, b"\x30\x05\x01\x01\xff\x02\x01")],
    ];
    for extensions in cases {
        assert!(
            !with(extensions, |read| read.is_readable()),
            "{extensions:x?}"
        );
    }
}

#[test]
fn basic_constraints_allow_only_what_they_say() {
    let constraints = |content: &[u8]| {
        with(&[&extension(19, content)], |read| {
            (read.may_issue(), read.path_length())
        })
    };
    assert_eq!(constraints(IS_CA), (true, usize::MAX));
    assert_eq!(constraints(b"\x30\x06\x01\x01\xff\x02\x01\x02"), (true, 2));
    assert_eq!(constraints(b"\x30\x06\x01\x01\xff\x02\x01\xff"), (true, 0));
    for no in [
        &b"\x30\x00"[..],
        b"\x30\x03\x01\x01\x00",
        b"\x30\x03\x02\x01\xff",
    ] {
        assert!(!constraints(no).0);
    }
    assert!(!with(&[], |read| read.may_issue()));
}

#[test]
fn a_date_before_1970_is_read_and_a_damaged_one_is_not() {
    let not_before = |date: &[u8]| {
        let der = self_signed(1, date, &[]);
        let read = Certificate::parse(&der).unwrap();
        read.is_readable().then_some(read.not_before.0)
    };
    assert_eq!(not_before(IN_2020), Some(1_577_836_800));
    assert_eq!(not_before(b"\x18\x0f20500101000000Z"), Some(2_524_608_000));
    assert_eq!(not_before(b"\x17\x0d500101000000Z"), Some(0));
    assert_eq!(not_before(b"\x17\x0d491301000000Z"), None);
}

#[test]
fn a_name_covers_only_the_hosts_that_it_covers_in_go() {
    for (tag, name, host, is_covered) in [
        (0x82, &b"A.test"[..], "a.TEST.", true),
        (0x82, b"a.test\0.b.test", "a.test", false),
        (0x82, b"*.test", "a.test", true),
        (0x82, b"*.test", "test", false),
        (0x82, b"*.test", "b.a.test", false),
        (0x82, b"*", "a", false),
        (0x82, b"192.0.2.1", "192.0.2.1", false),
        (0x81, b"a.test", "a.test", false),
        (0x87, &[192, 0, 2, 1], "::ffff:192.0.2.1", true),
        (0x87, b"a.bc", "a.bc", false),
    ] {
        let names = extension(17, &encode(0x30, &[&encode(tag, &[name])]));
        assert_eq!(
            with(&[&names], |read| read.is_for(host)),
            is_covered,
            "{host}"
        );
    }
}
