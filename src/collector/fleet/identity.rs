//! Who a boot says it is, and whether two boots are of one machine.
//!
//! An id alone does not tell: clones share one, and the lowest MAC changes when a driver loads late.
//! Another serial number or UUID always means another machine. So does another host name, unless the
//! hardware is plainly the same or an install changes the name there. Made-up MACs count for nothing.

use super::names::{as_mac, is_same_host, without_domain};
use crate::report::{LONGEST_LIST, LONGEST_NAME, Sender};
use crate::text::shortened;

/// The USB NIC by which many Supermicro boards reach their BMC. Older boot images report it.
const SHARED_MACS: [&str; 2] = ["b0:3a:f2:b6:05:9f", "be:3a:f2:b6:05:9f"];
/// QEMU's range is locally administered, but its addresses are as lasting as a real NIC's.
const QEMU_MACS: &str = "52:54:00:";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    pub id: Box<str>,
    pub hostname: Option<Box<str>>,
    pub serial: Option<Box<str>>,
    pub uuid: Option<Box<str>>,
    pub instance: Option<Box<str>>,
    pub macs: Box<[Box<str>]>,
}

/// How surely two identities are one machine's, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// Something tells them apart, or nothing connects them.
    None,
    /// Nothing else is known of one of them.
    SameId,
    /// Nothing else is known of either.
    Identical,
    SharedMac,
    SameHostname,
    SameHardware,
}

/// What a machine's history lets change from one boot to the next.
#[derive(Clone, Copy)]
pub struct MayChange {
    pub hostname: bool,
    pub nics: bool,
}

impl Identity {
    pub fn of(sender: &Sender) -> Self {
        let kept = |name: &str| Box::from(shortened(name, LONGEST_NAME));
        // A machine that DHCP has not named yet calls itself `localhost`, like all the others.
        let is_own = |name: &&str| !matches!(name.split('.').next(), Some("" | "localhost"));
        let is_real = |name: &&str| !ignfetch::report::is_placeholder(name);
        let macs = sender.macs.iter().take(LONGEST_LIST);
        Self {
            id: kept(&sender.id),
            hostname: sender.hostname.as_deref().filter(is_own).map(kept),
            serial: sender.serial.as_deref().filter(is_real).map(kept),
            uuid: sender.uuid.as_str().filter(is_real).map(kept),
            instance: sender.instance.as_str().filter(is_real).map(kept),
            macs: macs.filter_map(|mac| Some(as_mac(mac)?.into())).collect(),
        }
    }

    /// Adds what only `older` knows: names come late in a boot, and long reports lose their lists.
    pub fn completed_by(mut self, older: &Self) -> Self {
        self.hostname = self.hostname.or_else(|| older.hostname.clone());
        self.serial = self.serial.or_else(|| older.serial.clone());
        self.uuid = self.uuid.or_else(|| older.uuid.clone());
        self.instance = self.instance.or_else(|| older.instance.clone());
        let mut macs = [self.macs, older.macs.clone()].concat();
        macs.sort_unstable();
        macs.dedup();
        macs.truncate(LONGEST_LIST);
        self.macs = macs.into();
        self
    }

    /// Every name that a person might look for it by.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let single = [&self.hostname, &self.serial, &self.uuid, &self.instance];
        let others = single.into_iter().flatten().chain(&self.macs);
        std::iter::once(&self.id).chain(others).map(AsRef::as_ref)
    }

    pub fn short_hostname(&self) -> Option<&str> {
        without_domain(self.hostname.as_deref()?)
    }

    /// What best tells it from others with its id.
    pub fn distinction(&self) -> Option<&str> {
        let names = [&self.hostname, &self.serial, &self.uuid];
        let macs = self.lasting_macs().filter(|mac| **mac != *self.id);
        (names.into_iter().flatten().map(AsRef::as_ref))
            .chain(macs)
            .next()
    }

    /// Those of its own hardware. Bridges, VLANs and containers make theirs up at each boot.
    pub fn lasting_macs(&self) -> impl Iterator<Item = &str> {
        let id = Some(&self.id).filter(|id| id.len() == 17 && id.as_bytes()[2] == b':');
        let is_made_up = |mac: &str| "2367abef".contains(&mac[1..2]) && !mac.starts_with(QEMU_MACS);
        let listed = self.macs.iter().filter(move |mac| !is_made_up(mac));
        let all = id.into_iter().chain(listed).map(AsRef::as_ref);
        all.filter(|mac| !SHARED_MACS.contains(mac))
    }

    fn lacks_a_mac_of(&self, other: &Self) -> bool {
        (other.lasting_macs()).any(|theirs| self.lasting_macs().all(|ours| ours != theirs))
    }

    pub fn contradicts(&self, other: &Self) -> bool {
        self.hardware_agrees(other).contains(&Some(false))
    }

    /// The serial numbers and the UUIDs, where both have one.
    fn hardware_agrees(&self, other: &Self) -> [Option<bool>; 2] {
        let agree = |ours: &Option<Box<str>>, theirs: &Option<Box<str>>| {
            Some(ours.as_ref()?.eq_ignore_ascii_case(theirs.as_ref()?))
        };
        // Without a NIC, the id is the UUID.
        let is_id_of = |one: &Self, other: &Self| one.uuid.as_ref() == Some(&other.id);
        let by_id = (is_id_of(self, other) || is_id_of(other, self)).then_some(true);
        [
            agree(&self.serial, &other.serial),
            agree(&self.uuid, &other.uuid).or(by_id),
        ]
    }

    pub fn hostname_agrees(&self, other: &Self) -> Option<bool> {
        Some(is_same_host(
            self.hostname.as_ref()?,
            other.hostname.as_ref()?,
        ))
    }

    /// Doubt counts against: a wrong join hides a machine, and a wrong split only shows it twice.
    pub fn likeness(&self, other: &Self, may_change: MayChange) -> Likeness {
        let hostname = self.hostname_agrees(other);
        let same_id = self.id == other.id;
        let shared_mac =
            (self.lasting_macs()).any(|ours| other.lasting_macs().any(|theirs| ours == theirs));
        let same_hardware = self.hardware_agrees(other).contains(&Some(true));
        let other_nics = self.lacks_a_mac_of(other) && other.lacks_a_mac_of(self);

        if self.contradicts(other) {
            return Likeness::None;
        }
        // The nodes of one chassis may share its serial number, so that alone excuses no new name.
        let is_certain = same_hardware && (same_id || shared_mac) && !other_nics;
        if hostname == Some(false) && !may_change.hostname && !is_certain {
            return Likeness::None;
        }
        match () {
            () if same_hardware => Likeness::SameHardware,
            () if !same_id && !shared_mac => Likeness::None,
            () if hostname == Some(true) => Likeness::SameHostname,
            // One NIC in common and others not: a NIC was replaced, or a rack shares one address.
            () if other_nics && (same_id || !may_change.nics) => Likeness::None,
            () if !same_id => Likeness::SharedMac,
            () if self.lasting_macs().any(|ours| {
                *ours != *self.id && other.macs.iter().any(|theirs| **theirs == *ours)
            }) =>
            {
                Likeness::SharedMac
            }
            () if self == other => Likeness::Identical,
            () => Likeness::SameId,
        }
    }
}
