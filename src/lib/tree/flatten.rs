//! Turns a fetched tree into one config that needs no network, and from which Ignition renders
//! what it would have rendered from the source.
//!
//! No document is parsed and written out again. Go combines repeated keys, so a document is
//! amended by adding a second `ignition` key before its last brace. Setting a list to `null`
//! there first keeps the old entries' fields out of the new ones.

use core::fmt::{self, Display};

use embedded_io::{Write, WriteFmtError};

use crate::codec::{Hex, base64};
use crate::failure::{Code, Failure};
use crate::spool::{Extent, SpoolFile};
use crate::tree::{Authority, Certificates, Document, Origin, ROOT, Tree};

/// Uses up the documents of a tree that has no step left.
pub fn flatten<'a>(tree: &mut Tree<'a>) -> Result<SpoolFile<'a>, Failure> {
    Ok(assemble(tree, ROOT)?.file)
}

struct Assembled<'a> {
    file: SpoolFile<'a>,
    holds_others: bool,
}

/// Keeps the tree's shape, because merging is not associative.
fn assemble<'a>(tree: &mut Tree<'a>, index: usize) -> Result<Assembled<'a>, Failure> {
    let document = take(tree, index)?;
    if document.is_replaced {
        return assemble(tree, document.children.start);
    }
    if is_plain_pointer(tree, &document) {
        let child = take(tree, document.children.start)?;
        return wrap_pointer(tree, document, child);
    }
    let children = document.children.clone();
    let holds_others = !children.is_empty();
    let mut amendment = Amendment::of(document);
    if holds_others {
        amendment.children(children.len(), &mut |nth| {
            assemble(tree, children.start + nth)
        })?;
    }
    amendment.inline_authorities(tree)?;
    Ok(Assembled {
        file: amendment.finish()?,
        holds_others,
    })
}

fn take<'a>(tree: &mut Tree<'a>, index: usize) -> Result<Document<'a>, Failure> {
    tree.nodes[index]
        .document
        .take()
        .ok_or_else(|| Failure::new(Code::Internal).text("error", "a document is missing"))
}

/// Whether `document` has only fetch settings, and one child that has only content. The two then
/// merge to the same result in either order.
fn is_plain_pointer(tree: &Tree<'_>, document: &Document<'_>) -> bool {
    let [child] = &tree.nodes[document.children.clone()] else {
        return false;
    };
    // In spec 2 the later document's proxy wins even when it has none.
    let order_matters = document.outline.spec.major() == 2 && document.settings.has_proxy();
    !document.outline.has_content
        && !order_matters
        && child
            .document
            .as_ref()
            .is_some_and(|child| child.children.is_empty() && child.settings.is_empty())
}

/// Embedding the large child would double Ignition's work, so the child embeds the pointer.
/// The settings cannot simply be copied across, as the two may differ in version.
fn wrap_pointer<'a>(
    tree: &Tree<'a>,
    pointer: Document<'a>,
    child: Document<'a>,
) -> Result<Assembled<'a>, Failure> {
    let mut pointer = Amendment::of(pointer);
    pointer.no_children()?;
    pointer.inline_authorities(tree)?;
    let pointer = pointer.finish()?;
    let mut child = Amendment::of(child);
    let key = child.document.outline.spec.children_key();
    child.field(format_args!(
        r#""config":{{"{key}":[{{"source":"data:;base64,"#
    ))?;
    child.base64(pointer.since(0))?;
    child.write(r#""}]}"#)?;
    Ok(Assembled {
        file: child.finish()?,
        holds_others: true,
    })
}

/// A second `ignition` object at the end of a document, opened when it gets its first field.
struct Amendment<'a> {
    document: Document<'a>,
    is_open: bool,
}

impl<'a> Amendment<'a> {
    fn of(mut document: Document<'a>) -> Self {
        document.file.stop_counting();
        Self {
            document,
            is_open: false,
        }
    }

    fn field(&mut self, start: impl Display) -> Result<(), Failure> {
        if core::mem::replace(&mut self.is_open, true) {
            return self.write(format_args!(",{start}"));
        }
        self.document
            .file
            .truncate(self.document.outline.last_brace);
        self.write(format_args!(r#","ignition":{{{start}"#))
    }

    fn finish(mut self) -> Result<SpoolFile<'a>, Failure> {
        if self.is_open {
            self.write("}}")?;
        }
        Ok(self.document.file)
    }

    fn no_children(&mut self) -> Result<(), Failure> {
        let key = self.document.outline.spec.children_key();
        self.field(format_args!(r#""config":{{"{key}":null}}"#))
    }

    fn children(
        &mut self,
        count: usize,
        assemble: &mut dyn FnMut(usize) -> Result<Assembled<'a>, Failure>,
    ) -> Result<(), Failure> {
        let key = self.document.outline.spec.children_key();
        self.field(format_args!(r#""config":{{"{key}":null,"{key}":["#))?;
        for nth in 0..count {
            let child = assemble(nth)?;
            // Ignition refuses equal URLs in one list, so each is numbered.
            self.write(format_args!(
                r#"{}{{"source":"data:;n={nth}"#,
                separator(nth)
            ))?;
            // Base64 within base64 would grow by a third at each level.
            if child.holds_others {
                self.write(",")?;
                self.percent_encoded(child.file.since(0))?;
            } else {
                self.write(";base64,")?;
                self.base64(child.file.since(0))?;
            }
            self.write(r#""}"#)?;
        }
        self.write("]}")
    }

    fn inline_authorities(&mut self, tree: &Tree<'a>) -> Result<(), Failure> {
        let authorities = &tree.authorities[self.document.authorities.clone()];
        let mut is_needed = false;
        for authority in authorities {
            let has_capitals = authority
                .resource
                .hash_text()?
                .is_some_and(|hash| !hash.starts_with("sha"));
            is_needed |= has_capitals || to_inline(authority).is_some();
        }
        if !is_needed {
            return Ok(());
        }
        self.field(
            r#""security":{"tls":{"certificateAuthorities":null,"certificateAuthorities":["#,
        )?;
        for (nth, authority) in authorities.iter().enumerate() {
            self.write(separator(nth))?;
            self.authority(authority)?;
        }
        self.write("]}}")
    }

    fn authority(&mut self, authority: &Authority<'a>) -> Result<(), Failure> {
        let resource = &authority.resource;
        let inlined = to_inline(authority);
        self.write(r#"{"source":""#)?;
        if let Some(certificates) = inlined {
            // Ignition merges CAs by source, so each must get the same URL in every document.
            self.write(format_args!(
                "data:;u={};base64,",
                Hex(&resource.fingerprint.0)
            ))?;
            self.base64(certificates.pem)?;
        } else if let Origin::Document(source) = resource.origin {
            source.read(&mut |text| self.document.file.append(text))?;
            self.write(if resource.is_gzip {
                r#"","compression":"gzip"#
            } else {
                ""
            })?;
        }
        if let (Some(mut hash), Some(expected)) = (resource.hash_text()?, resource.expected_hash()?)
        {
            self.write(r#"","verification":{"hash":""#)?;
            match inlined.filter(|certificates| certificates.is_altered) {
                Some(altered) => self.write(expected.recomputed(altered.pem)?)?,
                None => {
                    hash[.."sha".len()].make_ascii_lowercase();
                    self.write(hash)?;
                }
            }
            return self.write(r#""}}"#);
        }
        self.write(r#""}"#)
    }

    fn base64(&mut self, content: Extent<'_>) -> Result<(), Failure> {
        let (mut encoder, emit) = (base64::Encoder::default(), &mut |text: &[u8]| {
            self.document.file.append(text)
        });
        content.read(&mut |bytes| encoder.feed(bytes, emit))?;
        encoder.finish(emit)
    }

    fn percent_encoded(&mut self, content: Extent<'_>) -> Result<(), Failure> {
        let mut text = heapless::Vec::<u8, { 3 * 4096 }>::new();
        content.read(&mut |bytes| {
            bytes.chunks(text.capacity() / 3).try_for_each(|piece| {
                text.clear();
                for &byte in piece {
                    let _ = match byte {
                        b'0'..=b';' | b'A'..=b'Z' | b'a'..=b'z' | b'+'..=b'/' | b'=' | b'_' => {
                            text.push(byte).ok()
                        }
                        _ => text
                            .extend_from_slice(
                                percent_encoding::percent_encode_byte(byte).as_bytes(),
                            )
                            .ok(),
                    };
                }
                self.document.file.append(&text)
            })
        })
    }

    fn write(&mut self, text: impl Display) -> Result<(), Failure> {
        self.write_arguments(format_args!("{text}"))
    }

    fn write_arguments(&mut self, text: fmt::Arguments<'_>) -> Result<(), Failure> {
        self.document
            .file
            .write_fmt(text)
            .map_err(|error| match error {
                WriteFmtError::Other(failure) => failure,
                WriteFmtError::FmtError => Failure::new(Code::Internal),
            })
    }
}

/// The certificates to put in place of an entry's source, if Ignition could not use that offline.
fn to_inline<'a>(authority: &Authority<'a>) -> Option<Certificates<'a>> {
    authority
        .certificates
        .filter(|certificates| certificates.is_altered || authority.resource.is_remote())
}

fn separator(nth: usize) -> &'static str {
    if nth == 0 { "" } else { "," }
}
