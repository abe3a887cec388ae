//! DNS messages (RFC 1035): one kind of question, and the part of a reply that answers it.

use core::net::IpAddr;

use heapless::Vec;

use super::{Addresses, MOST_ADDRESSES};

const HEADER_LENGTH: usize = 12;
const LONGEST_LABEL: usize = 63;
const LONGEST_CHAIN: usize = 16;
/// More than a well-formed name can need.
const MOST_POINTERS: usize = 127;
const IS_REPLY: u16 = 0x8000;
const IS_AUTHORITATIVE: u16 = 0x0400;
const IS_TRUNCATED: u16 = 0x0200;
const WANTS_RECURSION: u16 = 0x0100;
const OFFERS_RECURSION: u16 = 0x0080;
const CLASS_INTERNET: u16 = 1;
const TYPE_CNAME: u16 = 5;
/// An OPT record (RFC 6891) that allows a reply of 1,232 bytes, which no path has to fragment.
const EDNS: [u8; 11] = [0, 0, 41, 0x04, 0xd0, 0, 0, 0, 0, 0, 0];

pub(super) const FORMAT_ERROR: &str = "FORMERR";
pub(super) const NOT_IMPLEMENTED: &str = "NOTIMP";

/// Dotted, in lower case, without the final dot.
pub type DomainName = heapless::String<253>;
pub type Query = Vec<u8, { HEADER_LENGTH + 255 + 4 + EDNS.len() }>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordType {
    A = 1,
    Aaaa = 28,
}

#[derive(Clone, Copy, Debug)]
pub struct Question<'a> {
    pub id: u16,
    pub name: &'a DomainName,
    pub record_type: RecordType,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Reply {
    Addresses(Addresses),
    /// A CNAME whose target the server did not resolve.
    Alias(DomainName),
    /// The name exists, without a record of this type.
    NoData,
    NoSuchName,
    Truncated,
    /// The server's error, by its usual name.
    Failed(&'static str),
}

/// `name` and then `suffix` as one name, unless DNS could not hold it.
pub fn domain_name(name: &str, suffix: &str) -> Option<DomainName> {
    let mut joined = DomainName::new();
    let labels = name.split('.').chain(suffix.split_terminator('.'));
    for label in labels {
        push_label(&mut joined, label.as_bytes())?;
    }
    Some(joined)
}

fn push_label(name: &mut DomainName, label: &[u8]) -> Option<()> {
    if !(1..=LONGEST_LABEL).contains(&label.len()) {
        return None;
    }
    if !name.is_empty() {
        name.push('.').ok()?;
    }
    label.iter().try_for_each(|byte| {
        (byte.is_ascii_graphic() && *byte != b'.').then_some(())?;
        name.push(byte.to_ascii_lowercase().into()).ok()
    })
}

/// The name at `at` in `message`, which may be compressed, and where the next field starts.
pub fn read_name(message: &[u8], mut at: usize) -> Option<(DomainName, usize)> {
    let mut name = DomainName::new();
    let mut end = None;
    let mut pointers = 0;
    loop {
        match usize::from(*message.get(at)?) {
            0 => return Some((name, end.unwrap_or(at + 1))),
            0xc0.. if pointers < MOST_POINTERS => {
                pointers += 1;
                end.get_or_insert(at + 2);
                at = usize::from(read_u16(message, at)? & 0x3fff);
            }
            length => {
                push_label(&mut name, message.get(at + 1..)?.get(..length)?)?;
                at += 1 + length;
            }
        }
    }
}

fn read_u16(message: &[u8], at: usize) -> Option<u16> {
    message
        .get(at..)?
        .first_chunk()
        .copied()
        .map(u16::from_be_bytes)
}

impl Question<'_> {
    pub fn encode(self) -> Query {
        let header = [self.id, WANTS_RECURSION, 1, 0, 0, 0];
        let mut query = Query::new();
        query.extend(header.into_iter().flat_map(u16::to_be_bytes));
        for label in self.name.split('.') {
            query.extend([label.len() as u8].into_iter().chain(label.bytes()));
        }
        query.extend([0, 0, self.record_type as u8, 0, CLASS_INTERNET as u8]);
        query
    }

    pub(super) fn encode_with_edns(self) -> Query {
        let mut query = self.encode();
        // The count of additional records.
        query[HEADER_LENGTH - 1] = 1;
        query.extend(EDNS);
        query
    }

    /// `None` unless `message` replies to this question. A message that is cut short gives the
    /// records that are whole.
    pub fn parse_reply(self, message: &[u8]) -> Option<Reply> {
        let field = |index: usize| read_u16(message, 2 * index);
        let (id, flags, questions, count) = (field(0)?, field(1)?, field(2)?, field(3)?);
        if id != self.id || flags & IS_REPLY == 0 {
            return None;
        }
        // A server that fails need not repeat the question.
        match flags & 0xf {
            0 | 3 => {}
            1 => return Some(Reply::Failed(FORMAT_ERROR)),
            2 => return Some(Reply::Failed("SERVFAIL")),
            4 => return Some(Reply::Failed(NOT_IMPLEMENTED)),
            5 => return Some(Reply::Failed("REFUSED")),
            _ => return Some(Reply::Failed("OTHER")),
        }
        let (name, at) = read_name(message, HEADER_LENGTH)?;
        if questions != 1 || name != *self.name || read_u16(message, at)? != self.record_type as u16
        {
            return None;
        }
        Some(if flags & IS_TRUNCATED != 0 {
            Reply::Truncated
        } else if flags & 0xf != 0 {
            Reply::NoSuchName
        } else if count == 0 && flags & (IS_AUTHORITATIVE | OFFERS_RECURSION) == 0 {
            Reply::Failed("no answer and no recursion")
        } else {
            self.answer(Records {
                message,
                at: at + 4,
                count,
            })
        })
    }

    /// As in Go, an address counts whichever name it is given under.
    fn answer(self, records: Records<'_>) -> Reply {
        let addresses = (records.clone()).filter_map(|record| record.address(self.record_type));
        let addresses: Addresses = addresses.take(MOST_ADDRESSES).collect();
        if !addresses.is_empty() {
            return Reply::Addresses(addresses);
        }
        let mut name = self.name.clone();
        for _ in 0..LONGEST_CHAIN {
            let is_alias = |record: &Record<'_>| record.kind == TYPE_CNAME && record.owner == name;
            let alias = records.clone().find(is_alias);
            match alias.and_then(|alias| read_name(records.message, alias.data_at)) {
                Some((target, _)) if !target.is_empty() => name = target,
                _ if name == *self.name => return Reply::NoData,
                _ => return Reply::Alias(name),
            }
        }
        Reply::Failed("CNAME loop")
    }
}

#[derive(Clone)]
struct Records<'a> {
    message: &'a [u8],
    at: usize,
    count: u16,
}

struct Record<'a> {
    owner: DomainName,
    kind: u16,
    data: &'a [u8],
    data_at: usize,
}

impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    fn next(&mut self) -> Option<Record<'a>> {
        self.count = self.count.checked_sub(1)?;
        let (owner, at) = read_name(self.message, self.at)?;
        let kind = read_u16(self.message, at)?;
        let length = usize::from(read_u16(self.message, at + 8)?);
        let data_at = at + 10;
        self.at = data_at + length;
        let data = self.message.get(data_at..self.at)?;
        Some(Record {
            owner,
            kind,
            data,
            data_at,
        })
    }
}

impl Record<'_> {
    fn address(&self, wanted: RecordType) -> Option<IpAddr> {
        match wanted {
            _ if self.kind != wanted as u16 => None,
            RecordType::A => <[u8; 4]>::try_from(self.data).ok().map(IpAddr::from),
            RecordType::Aaaa => <[u8; 16]>::try_from(self.data).ok().map(IpAddr::from),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::prelude::v1::{Vec, *};

    const ASKED: &[u8] = b"\xc0\x0c";

    fn message(flags: u16, records: &[(&[u8], u8, &[u8])]) -> Vec<u8> {
        let mut message = vec![0, 7];
        message.extend(flags.to_be_bytes());
        message.extend([0, 1, 0, records.len() as u8, 0, 0, 0, 0]);
        message.extend(b"\x03API\x04test\0\0\x01\0\x01");
        for (owner, kind, data) in records {
            message.extend(*owner);
            message.extend([0, *kind, 0, 1, 0, 0, 0, 60, 0, data.len() as u8]);
            message.extend(*data);
        }
        message
    }

    fn parse(message: &[u8]) -> Option<Reply> {
        let name = &domain_name("api", "test").unwrap();
        Question {
            id: 7,
            name,
            record_type: RecordType::A,
        }
        .parse_reply(message)
    }

    fn found(address: [u8; 4]) -> Option<Reply> {
        Some(Reply::Addresses(Addresses::from_array([address.into()])))
    }

    #[test]
    fn a_query_has_the_wire_form() {
        let name = &domain_name("API.test", "").unwrap();
        let query = Question {
            id: 0x1234,
            name,
            record_type: RecordType::Aaaa,
        }
        .encode();
        assert_eq!(
            query,
            *b"\x12\x34\x01\0\0\x01\0\0\0\0\0\0\x03api\x04test\0\0\x1c\0\x01"
        );
    }

    #[test]
    fn the_longest_name_is_asked_for_and_a_longer_one_is_not() {
        let labels = ["x".repeat(63).as_str(); 3].join(".");
        let name = &domain_name(&labels, &"y".repeat(61)).unwrap();
        assert!(
            Question {
                id: 0,
                name,
                record_type: RecordType::A
            }
            .encode_with_edns()
            .is_full()
        );
        assert_eq!(domain_name(&labels, &"y".repeat(62)), None);
        assert_eq!(domain_name("a..b", ""), None);
    }

    #[test]
    fn an_alias_is_followed_in_any_order() {
        let records: [(&[u8], u8, &[u8]); 2] = [
            (b"\x02lb\xc0\x10", 1, &[192, 0, 2, 5]),
            (ASKED, 5, b"\x02lb\xc0\x10"),
        ];
        assert_eq!(parse(&message(0x8180, &records)), found([192, 0, 2, 5]));
        let alias = Reply::Alias("lb.test".try_into().unwrap());
        assert_eq!(parse(&message(0x8180, &records[1..])), Some(alias));
    }

    #[test]
    fn the_kinds_of_no_are_told_apart() {
        assert_eq!(parse(&message(0x8180, &[])), Some(Reply::NoData));
        assert_eq!(parse(&message(0x8500, &[])), Some(Reply::NoData));
        let referral = Reply::Failed("no answer and no recursion");
        assert_eq!(parse(&message(0x8100, &[])), Some(referral));
        assert_eq!(parse(&message(0x8183, &[])), Some(Reply::NoSuchName));
        assert_eq!(parse(&message(0x8380, &[])), Some(Reply::Truncated));
        assert_eq!(
            parse(&message(0x8182, &[])),
            Some(Reply::Failed("SERVFAIL"))
        );
        assert_eq!(
            parse(&message(0x8185, &[])[..12]),
            Some(Reply::Failed("REFUSED"))
        );
    }

    #[test]
    fn a_reply_to_something_else_is_ignored() {
        for (at, byte) in [(1, 8), (2, 0x01), (13, b'x'), (23, 28)] {
            let mut other = message(0x8180, &[(ASKED, 1, &[192, 0, 2, 5])]);
            other[at] = byte;
            assert_eq!(parse(&other), None, "byte {at}");
        }
    }

    #[test]
    fn loops_end() {
        assert_eq!(read_name(b"\xc0\x00", 0), None);
        assert_eq!(read_name(b"\x01a\xc0\x00", 0), None);
        let own_alias = message(0x8180, &[(ASKED, 5, ASKED)]);
        assert_eq!(parse(&own_alias), Some(Reply::Failed("CNAME loop")));
    }

    #[test]
    fn a_cut_message_gives_its_whole_records() {
        let whole = message(
            0x8180,
            &[(ASKED, 1, &[192, 0, 2, 5]), (ASKED, 1, &[192, 0, 2, 6])],
        );
        assert_eq!(parse(&whole[..whole.len() - 1]), found([192, 0, 2, 5]));
    }
}
