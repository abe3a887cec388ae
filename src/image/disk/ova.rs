//! An OVA: a descriptor that gives the disk's size, the disk, and perhaps a manifest of digests.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use ignfetch::codec::Hex;
use ring::digest;

use crate::host::files::{self, Scratch};

const LONGEST_TEXT: u64 = 4 << 20;

pub struct Member {
    pub name: String,
    pub content: File,
}

pub struct Ova {
    /// All but the disk.
    members: Vec<Member>,
    disk_name: String,
    disk_position: usize,
    descriptor: String,
    /// Where the descriptor gives the size of the disk's file, if it does.
    size_at: Option<Range<usize>>,
}

pub fn is_descriptor(member: &Member) -> bool {
    has_extension(&member.name, ".ovf")
}

fn is_manifest(member: &Member) -> bool {
    has_extension(&member.name, ".mf")
}

/// The name without a leading `./`, unless it leads out of the archive.
pub fn inner_name(path: &str) -> Result<&str> {
    let climbs = path.split(['/', '\\']).any(|part| part == "..");
    ensure!(
        !climbs && !path.starts_with(['/', '\\']),
        "the path {path} leads outside the archive"
    );
    Ok(path.trim_start_matches("./"))
}

impl Ova {
    /// Returns the disk too.
    pub fn take_apart(mut members: Vec<Member>) -> Result<(Self, File)> {
        if let Some(signature) = members
            .iter()
            .find(|member| has_extension(&member.name, ".cert"))
        {
            bail!(
                "the OVA is signed, and a change would break the signature; to do without one, \
                 pack it again without {}",
                signature.name
            );
        }
        if let Some(manifest) = members.iter().find(|member| is_manifest(member)) {
            verify(&text_of(manifest)?, &members)?;
        }
        let descriptor = text_of(&members[position_of_only(&members, ".ovf")?])?;
        let document =
            roxmltree::Document::parse(&descriptor).context("the OVA's descriptor is not XML")?;
        let mut files = Vec::new();
        for file in document
            .descendants()
            .filter(|node| node.tag_name().name() == "File")
        {
            let attribute = |name| file.attributes().find(|attribute| attribute.name() == name);
            let Some(href) = attribute("href") else {
                continue;
            };
            let name = inner_name(href.value())?;
            ensure!(
                members.iter().any(|member| member.name == name),
                "the OVA's descriptor names {name}, which is outside the archive"
            );
            ensure!(
                attribute("compression").is_none_or(|how| matches!(how.value(), "" | "identity")),
                "the OVA holds {name} compressed, which is not read"
            );
            files.push((name, attribute("size").map(|size| size.range_value())));
        }
        let disk_position = position_of_only(&members, ".vmdk")?;
        let disk = members.remove(disk_position);
        let (_, size_at) = (files.into_iter().find(|(name, _)| *name == disk.name))
            .with_context(|| format!("the OVA's descriptor does not name {}", disk.name))?;
        let ova = Self {
            members,
            disk_name: disk.name,
            disk_position,
            descriptor,
            size_at,
        };
        Ok((ova, disk.content))
    }

    /// All the members, in their order, with `disk` as the disk.
    pub fn put_together(mut self, disk: File, scratch: &Scratch) -> Result<Vec<Member>> {
        if let Some(size_at) = self.size_at {
            self.descriptor
                .replace_range(size_at, &disk.metadata()?.len().to_string());
        }
        let mut members = self.members;
        members.insert(
            self.disk_position,
            Member {
                name: self.disk_name,
                content: disk,
            },
        );
        let descriptor = position_of_only(&members, ".ovf")?;
        members[descriptor].content = scratch.file_with(self.descriptor.as_bytes())?;
        if let Some(at) = members.iter().position(is_manifest) {
            let manifest = renewed_manifest(&text_of(&members[at])?, &members)?;
            members[at].content = scratch.file_with(manifest.as_bytes())?;
        }
        Ok(members)
    }
}

/// The copy gets new digests, which would hide any damage to the original.
fn verify(manifest: &str, members: &[Member]) -> Result<()> {
    let digest = |line: &str| Some(line.rsplit_once('=')?.1.trim().to_lowercase());
    let stated = manifest.lines().filter(|line| !line.trim().is_empty());
    for (stated, found) in stated.zip(renewed_manifest(manifest, members)?.lines()) {
        ensure!(
            digest(stated) == digest(found),
            "the OVA is damaged: its manifest does not have {found}"
        );
    }
    Ok(())
}

/// Each line is `ALGORITHM(NAME)= DIGEST`.
fn renewed_manifest(old: &str, members: &[Member]) -> Result<String> {
    let mut manifest = String::new();
    for line in old.lines().filter(|line| !line.trim().is_empty()) {
        let parts = line
            .split_once('(')
            .and_then(|(label, rest)| Some((label.trim(), rest.rsplit_once(')')?.0)));
        let (label, name) = parts.context("the OVA's manifest has a line that is no digest")?;
        let algorithm = match label {
            "SHA1" => &digest::SHA1_FOR_LEGACY_USE_ONLY,
            "SHA256" | "SHA2-256" => &digest::SHA256,
            "SHA512" | "SHA2-512" => &digest::SHA512,
            _ => bail!("the OVA's manifest uses the unknown digest {label}"),
        };
        let inner = inner_name(name)?;
        let member = (members.iter().find(|member| member.name == inner)).with_context(|| {
            format!("the OVA's manifest names {name}, which is outside the archive")
        })?;
        let digest = digest_of(&member.content, algorithm)?;
        manifest += &format!("{label}({name})= {}\n", Hex(digest.as_ref()));
    }
    Ok(manifest)
}

fn digest_of(file: &File, algorithm: &'static digest::Algorithm) -> Result<digest::Digest> {
    let (mut file, mut context) = (BufReader::new(file), digest::Context::new(algorithm));
    file.rewind()?;
    while let length @ 1.. = file.fill_buf()?.len() {
        context.update(file.buffer());
        file.consume(length);
    }
    Ok(context.finish())
}

fn position_of_only(members: &[Member], extension: &str) -> Result<usize> {
    let found = (0..members.len()).filter(|at| has_extension(&members[*at].name, extension));
    match found.collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        ref all => bail!("the OVA has {} {extension} files, not one", all.len()),
    }
}

fn has_extension(name: &str, extension: &str) -> bool {
    name.to_ascii_lowercase().ends_with(extension)
}

fn text_of(member: &Member) -> Result<String> {
    let (name, bytes) = (
        &member.name,
        files::head(&member.content, LONGEST_TEXT + 1)?,
    );
    ensure!(
        bytes.len() as u64 <= LONGEST_TEXT,
        "{name} in the OVA is over 4 MiB"
    );
    String::from_utf8(bytes).with_context(|| format!("{name} in the OVA is not UTF-8"))
}
