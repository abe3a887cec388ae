//! The documents of one fetch, and the order and settings in which Ignition would fetch them.

mod authority;
mod flatten;
mod resource;
mod settings;

use core::ops::{ControlFlow, Range};
use std::vec::Vec;

use crate::config::{
    List, MOST_AUTHORITIES, MOST_DOCUMENTS, Outline, Section, TOO_MANY_DOCUMENTS, TOO_MANY_ROOTS,
};
use crate::failure::{Code, Failure};
use crate::spool::{Extent, SpoolFile};

pub use authority::{Authority, Certificates, Pool};
pub use flatten::flatten;
pub use resource::{Origin, Resource, Scheme, Source};
pub use settings::{Documents, Settings, Transport};

pub const ROOT: usize = 0;
const MOST_LEVELS: usize = 8;

/// A node's children stand side by side, after it.
pub struct Tree<'a> {
    pub nodes: Vec<Node<'a>>,
    pub authorities: Vec<Authority<'a>>,
    /// Decoded headers, `noProxy` lists and CAs, which would otherwise need memory.
    notes: SpoolFile<'a>,
}

pub struct Node<'a> {
    pub resource: Resource<'a>,
    pub parent: Option<usize>,
    /// `None` until it has been fetched and verified.
    pub document: Option<Document<'a>>,
}

pub struct Document<'a> {
    pub file: SpoolFile<'a>,
    pub outline: Outline,
    /// Of the bytes as they were served.
    pub sha512: [u8; 64],
    /// The one child displaces this document.
    pub is_replaced: bool,
    pub children: Range<usize>,
    pub authorities: Range<usize>,
    pub settings: Settings<'a>,
    no_proxy: Extent<'a>,
    notes_start: u32,
}

/// Something to fetch, by its index among the nodes or the authorities.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Document(usize),
    Authority(usize),
}

impl<'a> Tree<'a> {
    pub fn new(notes: SpoolFile<'a>) -> Self {
        Self {
            // Within the walk's future, this room would be touched on the stack at each of its moves.
            nodes: Vec::with_capacity(MOST_DOCUMENTS),
            authorities: Vec::with_capacity(MOST_AUTHORITIES),
            notes,
        }
    }

    pub fn add_node(
        &mut self,
        resource: Resource<'a>,
        parent: Option<usize>,
    ) -> Result<(), Failure> {
        if self.nodes.len() == MOST_DOCUMENTS {
            return Err(Failure::limit(TOO_MANY_DOCUMENTS));
        }
        self.nodes.push(Node {
            resource,
            parent,
            document: None,
        });
        Ok(())
    }

    pub fn resource(&self, step: Step) -> &Resource<'a> {
        match step {
            Step::Document(index) => &self.nodes[index].resource,
            Step::Authority(index) => &self.authorities[index].resource,
        }
    }

    /// The documents that led to `step`, nearest first.
    pub fn ancestors(&self, step: Step) -> impl Iterator<Item = usize> {
        let holder = match step {
            Step::Document(index) => self.nodes[index].parent,
            Step::Authority(index) => Some(self.authorities[index].owner),
        };
        core::iter::successors(holder, |&index| self.nodes[index].parent)
    }

    /// What Ignition would fetch next, and how. `again` counts as not fetched yet.
    pub fn next_step(&self, again: Option<Step>) -> Option<(Step, Transport<'a>)> {
        let mut transport = Transport::default();
        let step = self
            .render(ROOT, Settings::default(), again, &mut transport)
            .break_value()?;
        Some((step, transport))
    }

    /// Replays Ignition's depth-first walk up to the first thing that is missing. Settings carry
    /// down one level and on to later siblings, and nothing is restored on the way back up.
    fn render(
        &self,
        index: usize,
        inherited: Settings<'a>,
        again: Option<Step>,
        transport: &mut Transport<'a>,
    ) -> ControlFlow<Step, Settings<'a>> {
        let Some(document) = self.nodes[index]
            .document
            .as_ref()
            .filter(|_| again != Some(Step::Document(index)))
        else {
            return ControlFlow::Break(Step::Document(index));
        };
        transport.settings = inherited.overlaid_with(document.settings);
        if let Some(missing) = document.authorities.clone().find(|&index| {
            self.authorities[index].certificates.is_none() || again == Some(Step::Authority(index))
        }) {
            return ControlFlow::Break(Step::Authority(missing));
        }
        if !transport.settings.authorities.is_empty() {
            transport.trusted = transport.settings.authorities;
        }
        let mut merged = if document.is_replaced {
            Settings::default()
        } else {
            document.settings
        };
        for child in document.children.clone() {
            merged = merged.overlaid_with(self.render(child, merged, again, transport)?);
        }
        ControlFlow::Continue(merged)
    }

    /// The `noProxy` lists of these documents, each joined with commas.
    pub fn no_proxy_lists(&self, documents: Documents) -> impl Iterator<Item = Extent<'a>> {
        let listed = self
            .nodes
            .iter()
            .enumerate()
            .filter(move |&(index, _)| documents.contains(index));
        listed.filter_map(|(_, node)| Some(node.document.as_ref()?.no_proxy))
    }

    /// Makes a verified document the content of node `index`, and adds what it refers to. If the
    /// node had one already, that and all that came after it are forgotten.
    pub fn adopt(
        &mut self,
        index: usize,
        file: SpoolFile<'a>,
        outline: Outline,
        sha512: [u8; 64],
        section: &Section,
    ) -> Result<&Document<'a>, Failure> {
        if let Some(earlier) = self.nodes[index].document.take() {
            self.forget_since(&earlier);
        }
        let notes_start = self.notes.length();
        let mut document = Document {
            settings: Settings::of(index, section, &file),
            file,
            outline,
            sha512,
            is_replaced: section.is_replaced(),
            children: self.nodes.len()..self.nodes.len(),
            authorities: self.authorities.len()..self.authorities.len(),
            no_proxy: self.notes.since(notes_start),
            notes_start,
        };
        self.add_references(index, &mut document, section)
            .inspect_err(|_| self.forget_since(&document))?;
        Ok(self.nodes[index].document.insert(document))
    }

    fn forget_since(&mut self, document: &Document<'a>) {
        self.nodes.truncate(document.children.start);
        self.authorities.truncate(document.authorities.start);
        self.notes.truncate(document.notes_start);
        // A CA that was fetched again lies among the notes of later documents.
        for authority in &mut self.authorities {
            (authority.certificates).take_if(|it| it.notes_end > document.notes_start);
        }
    }

    fn add_references(
        &mut self,
        index: usize,
        document: &mut Document<'a>,
        section: &Section,
    ) -> Result<(), Failure> {
        let (file, spec) = (&document.file, document.outline.spec);
        document.no_proxy = settings::store_no_proxy(section, file, &mut self.notes)?;
        for (id, entry) in section.entries(List::Authorities) {
            let resource = Resource::of_entry(id, entry, section, file, spec, &mut self.notes)?;
            let authority = Authority {
                resource,
                owner: index,
                certificates: None,
            };
            if self.authorities.len() == MOST_AUTHORITIES {
                return Err(Failure::limit(TOO_MANY_ROOTS));
            }
            self.authorities.push(authority);
        }
        for (id, entry) in section.entries(if document.is_replaced {
            List::Replace
        } else {
            List::Children
        }) {
            let resource = Resource::of_entry(id, entry, section, file, spec, &mut self.notes)?;
            self.add_node(resource, Some(index))?;
            self.check_path_to(self.nodes.len() - 1)?;
        }
        document.authorities.end = self.authorities.len();
        document.children.end = self.nodes.len();
        Ok(())
    }

    fn check_path_to(&self, index: usize) -> Result<(), Failure> {
        let mut path: heapless::Vec<usize, { MOST_LEVELS + 2 }> = core::iter::once(index)
            .chain(self.ancestors(Step::Document(index)))
            .collect();
        let identity = self.nodes[index].resource.identity;
        if let Some(repeat) = path[1..]
            .iter()
            .position(|&ancestor| self.nodes[ancestor].resource.identity == identity)
        {
            path.truncate(repeat + 2);
            let chain = path
                .iter()
                .rev()
                .map(|&index| self.nodes[index].resource.target().url);
            return Err(Failure::new(Code::ConfigCycle).list("chain", chain));
        }
        if path.len() > MOST_LEVELS + 1 {
            return Err(Failure::limit("8 levels of references"));
        }
        Ok(())
    }
}
