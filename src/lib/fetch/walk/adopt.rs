//! Judges bytes that have arrived whole, and makes them part of the tree.

use super::Walk;
use crate::codec::Hex;
use crate::config::{Spec, sniff};
use crate::failure::{Code, Evidence, Fact, Failure, Layer};
use crate::fetch::intake::Body;
use crate::fetch::repair::{self, Repairs, TRAILING_NULS};
use crate::fetch::retry::Retry;
use crate::fetch::secret;
use crate::fetch::workspace::Workspace;
use crate::progress::{Fetched, Target};
use crate::tree::{ROOT, Source, Step};

impl<'a> Walk<'a, '_> {
    pub(super) fn holds(&self, index: usize, body: &Body<'a>) -> bool {
        self.tree.nodes[index]
            .document
            .as_ref()
            .is_some_and(|held| held.sha512 == body.sha512)
    }

    /// `None` leaves the source free to be of either line. Its references must then follow it.
    pub(super) fn newest_spec(&self, step: Step) -> Option<Spec> {
        let source = self.tree.nodes[ROOT]
            .document
            .as_ref()
            .filter(|_| step != Step::Document(ROOT));
        self.job
            .spec
            .or(source.map(|source| source.outline.spec.newest_of_line()))
    }

    pub(super) fn adopt_document(
        &mut self,
        index: usize,
        mut body: Body<'a>,
        target: &Target,
        retry: &Retry,
    ) -> Result<(), Failure> {
        let mut repairs = repair::repair(&mut body, self.spool, &mut self.workspace.window)?;
        if index == ROOT && matches!(self.job.source, Source::Padded(_)) {
            repairs.retain(|&repair| repair != TRAILING_NULS);
        }
        let mut wrappers = 0;
        // A whole Secret may itself be in base64.
        while index == ROOT
            && self.job.unwraps
            && !self.tree.nodes[index].resource.is_remote()
            && wrappers < 2
            && secret::unwrap(&mut body, self.spool)?
        {
            // Only what was inside will reach a machine.
            repairs = repair::repair(&mut body, self.spool, &mut self.workspace.window)?;
            wrappers += 1;
        }
        let Body {
            file,
            scan,
            length,
            sha512,
        } = body;
        let mut evidence = Evidence::new();
        evidence.number("bytes", length);
        evidence.text("sha512", &Hex(&sha512));
        if wrappers > 0 {
            evidence.flag("unwrapped", true);
        }
        let (observer, is_strict) = (self.observer, self.job.is_strict);
        let warn = &|warning: &Failure| observer.warning(warning, target);
        let warn_or_fail = |warning: Failure, cannot_install: bool| {
            if cannot_install && is_strict {
                return Err(warning);
            }
            warn(&warning);
            Ok(())
        };
        if file.length() == 0 {
            if !self.may_be_empty(index, length, retry) {
                return Err(Failure::new(Code::BodyEmpty));
            }
            self.source_is_empty = true;
            evidence.flag("no_config", true);
            warn_or_fail(Failure::new(Code::ConfigEmpty), true)?;
        } else {
            if let Err(error) = scan.result() {
                return Err(sniff::explain(
                    file.since(0).read_start(&mut [0; sniff::START])?,
                    error,
                ));
            }
            let outline = scan
                .outliner
                .finish(self.newest_spec(Step::Document(index)))?;
            let Workspace {
                section, window, ..
            } = &mut *self.workspace;
            section.read(&file, &outline)?;
            let document = self.tree.adopt(index, file, outline, sha512, section)?;
            let applies_nothing = !outline.has_content && document.children.is_empty();
            for (code, fields) in [
                (Code::SpecFieldIgnored, &section.ignored),
                (Code::SpecFieldUnknown, &section.unknown),
            ] {
                if !fields.is_empty() {
                    let warning = Failure::new(code)
                        .list(Fact::Fields.key(), fields)
                        .text("spec", outline.spec);
                    let loses_config = section.lost_reference.iter().any(|it| fields.contains(it));
                    warn_or_fail(warning, loses_config || (index == ROOT && applies_nothing))?;
                }
            }
            self.ignored.retain(|(holder, _)| *holder != index);
            for path in section.ignored.iter().chain(&section.unknown) {
                let _ = self.ignored.push((index, path.clone()));
            }
            let now = self.host.clock.unix_time();
            if let Some(warning) = scan.reply.expired(document.file.since(0), window, now) {
                warn_or_fail(warning, true)?;
            }
            evidence.text("spec", &outline.spec);
            scan.reply.describe(
                document.file.since(0),
                outline.spec,
                window,
                &mut evidence,
                warn,
            );
        }
        self.warn_of(&repairs, target);
        self.job.trace.passed(Layer::Config, |facts| {
            facts.text("source", &target.url);
            for (key, value) in evidence.iter() {
                facts.text(key, &value);
            }
        });
        let is_remote = self.tree.nodes[index].resource.is_remote();
        if is_remote || !self.has_fetched_remote {
            if !self.ignored.is_empty() {
                evidence.list(
                    Fact::Ignored.key(),
                    self.ignored.iter().map(|(_, path)| path),
                );
            }
            self.fetched = Fetched {
                evidence,
                target: target.clone(),
                attempt: retry.attempt,
            };
            self.has_fetched_remote |= is_remote;
        }
        Ok(())
    }

    /// An empty source means "no config". But one that was wrong a moment ago may be half rewritten,
    /// and one that is asked for again may have been for a single use.
    fn may_be_empty(&self, index: usize, served_length: u32, retry: &Retry) -> bool {
        let node = &self.tree.nodes[index];
        let is_plainly_empty = served_length == 0 && !retry.needs_mending;
        index == ROOT && node.document.is_none() && (is_plainly_empty || !node.resource.is_remote())
    }

    pub(super) fn adopt_authority(
        &mut self,
        index: usize,
        mut body: Body<'a>,
        target: &Target,
    ) -> Result<(), Failure> {
        let repairs = repair::repair(&mut body, self.spool, &mut self.workspace.window)?;
        let is_new = self.tree.authorities[index].certificates.is_none();
        self.tree
            .adopt_authority(index, body.file, !repairs.is_empty(), self.host.files)?;
        if is_new {
            self.warn_of(&repairs, target);
        }
        Ok(())
    }

    fn warn_of(&self, repairs: &Repairs, target: &Target) {
        if !repairs.is_empty() {
            self.observer.warning(
                &Failure::new(Code::BodyRepaired).list("repairs", repairs),
                target,
            );
        }
    }
}
