//! The CAs that documents list.

use super::{Documents, Resource, Tree};
use crate::codec::{Emit, pem};
use crate::config::{Fingerprint, MOST_AUTHORITIES, TOO_MANY_ROOTS};
use crate::failure::Failure;
use crate::host::Files;
use crate::spool::{Extent, SpoolFile};
use crate::tls::{Roots, count_certificates};

pub struct Authority<'a> {
    pub resource: Resource<'a>,
    /// The document that lists it.
    pub owner: usize,
    /// `None` until it has been fetched and verified.
    pub certificates: Option<Certificates<'a>>,
}

#[derive(Clone, Copy)]
pub struct Certificates<'a> {
    pub pem: Extent<'a>,
    /// Ignition would refuse the bytes as they were served, so the flattened config must use `pem`.
    pub is_altered: bool,
    /// How many roots this adds: none if an earlier entry has the same source.
    count: usize,
    pub(super) notes_end: u32,
}

impl<'a> Tree<'a> {
    /// Takes a CA from an earlier entry with the same source, as Ignition does, unless that
    /// would pass over this entry's hash.
    pub fn reuse_authority(&mut self, index: usize) -> Result<bool, Failure> {
        let resource = self.authorities[index].resource;
        let mut same_source = self
            .authorities
            .iter()
            .filter(|other| other.resource.fingerprint == resource.fingerprint);
        let Some(known) = same_source.find_map(|other| other.certificates) else {
            return Ok(false);
        };
        if let Some(expected) = resource.expected_hash()?
            && expected.recomputed(known.pem)? != expected
        {
            return Ok(false);
        }
        self.authorities[index].certificates = Some(Certificates { count: 0, ..known });
        Ok(true)
    }

    /// Checks a fetched CA and keeps it, less any blank lines at its end.
    pub fn adopt_authority(
        &mut self,
        index: usize,
        mut file: SpoolFile<'a>,
        was_repaired: bool,
        files: &dyn Files,
    ) -> Result<(), Failure> {
        let (count, ending) = count_certificates(&file.since(0), files)?;
        let owner = self.nodes[self.authorities[index].owner].document.as_ref();
        // The spec 2 line reads no further than the certificate.
        let may_go_on = count > 0 && owner.is_some_and(|owner| owner.outline.spec.major() == 2);
        if ending.text_follows && !may_go_on {
            return Err(pem::not_pem(match count {
                0 => "the CA holds no PEM certificate",
                _ => "text follows the CA's last certificate",
            }));
        }
        let is_altered = was_repaired || ending.end_of_blocks < file.length();
        file.truncate(ending.end_of_blocks);
        if let Some(held) = self.authorities[index].certificates {
            if Fingerprint::of_extent(held.pem)? == Fingerprint::of_extent(file.since(0))? {
                return Ok(());
            }
            self.forget_authority(self.authorities[index].resource.fingerprint);
        }
        let earlier: usize = self
            .authorities
            .iter()
            .filter_map(|authority| Some(authority.certificates?.count))
            .sum();
        if earlier + count > MOST_AUTHORITIES {
            return Err(Failure::limit(TOO_MANY_ROOTS));
        }
        let start = self.notes.length();
        file.stop_counting();
        file.since(0)
            .read(&mut |pem| self.notes.append(pem))
            .inspect_err(|_| self.notes.truncate(start))?;
        self.authorities[index].certificates = Some(Certificates {
            pem: self.notes.since(start),
            is_altered,
            count,
            notes_end: self.notes.length(),
        });
        Ok(())
    }

    fn forget_authority(&mut self, source: Fingerprint) {
        for authority in &mut self.authorities {
            (authority.certificates).take_if(|_| authority.resource.fingerprint == source);
        }
    }

    /// Whether this CA, one of `trusted`'s, could be another if it were asked for again.
    pub fn authority_may_change(&self, index: usize, trusted: Documents) -> bool {
        self.authorities.get(index).is_some_and(|authority| {
            let resource = &authority.resource;
            trusted.contains(authority.owner) && resource.is_remote() && resource.hash.is_none()
        })
    }

    pub fn pool(&self, documents: Documents) -> Pool<'_> {
        Pool {
            authorities: &self.authorities,
            documents,
        }
    }
}

/// The CAs of some documents.
pub struct Pool<'a> {
    authorities: &'a [Authority<'a>],
    documents: Documents,
}

impl Roots for Pool<'_> {
    fn read_pem(&self, _: &dyn Files, emit: Emit<'_>) -> Result<(), Failure> {
        let listed = self
            .authorities
            .iter()
            .filter(|authority| self.documents.contains(authority.owner));
        listed
            .filter_map(|authority| authority.certificates)
            .try_for_each(|certificates| {
                certificates.pem.read(emit)?;
                emit(b"\n")
            })
    }
}

impl Roots for Extent<'_> {
    fn read_pem(&self, _: &dyn Files, emit: Emit<'_>) -> Result<(), Failure> {
        self.read(emit)
    }
}
