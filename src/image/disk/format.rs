//! The format of the disk itself. qemu-img converts it to a raw disk and back.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::extent;
use crate::host::files::{self, Scratch};
use crate::host::progress;
use crate::host::tool::QEMU_IMG;

const QCOW2: &[u8] = b"QFI\xfb";
const VMDK: &[u8] = b"KDMV";
const VHD: &[u8] = b"conectix";
const REFUSED: [(&[u8], &str); 3] = [
    // A fixed one has this only in its footer.
    (VHD, "a dynamic VHD"),
    (b"vhdxfile", "a VHDX"),
    (
        b"# Disk DescriptorFile",
        "a VMDK whose data is in other files",
    ),
];

pub enum Format {
    Raw,
    /// A raw disk with a footer. It is edited as it is, so its size and footer stay as Azure wants them.
    FixedVhd,
    /// qemu-img's name for it, and the arguments that write one like it.
    Converted(&'static str, Vec<String>),
}

pub fn is_disk(start: &[u8]) -> bool {
    let magics = REFUSED.map(|(magic, _)| magic);
    let has_partition_table = start.get(510..512) == Some(b"\x55\xaa");
    has_partition_table
        || (magics.iter().chain(&[QCOW2, VMDK])).any(|magic| start.starts_with(magic))
}

impl Format {
    pub fn of(disk: &File) -> Result<Self> {
        // Reaches past a VMDK's descriptor.
        let start = files::head(disk, 16 << 10)?;
        if let Some((_, kind)) = REFUSED.iter().find(|(magic, _)| start.starts_with(magic)) {
            bail!("it is {kind}, which is not read; 'qemu-img convert' makes a raw image of it");
        } else if start.starts_with(QCOW2) {
            Ok(Self::Converted("qcow2", qcow2_arguments(disk)?))
        } else if start.starts_with(VMDK) {
            Ok(Self::Converted("vmdk", vmdk_arguments(disk, &start)?))
        } else if files::tail(disk, 512)?.starts_with(VHD) {
            Ok(Self::FixedVhd)
        } else if is_disk(&start) && !disk.metadata()?.len().is_multiple_of(512) {
            bail!("it is cut short: it ends within a sector");
        } else {
            Ok(Self::Raw)
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Raw => "raw",
            Self::FixedVhd => "fixed VHD",
            Self::Converted(name, _) => name,
        }
    }

    /// `None` if `disk` serves as it is.
    pub fn to_raw(&self, disk: &File, scratch: &Scratch) -> Result<Option<File>> {
        match self {
            Self::Converted(name, _) => convert(disk, name, "raw", &[], scratch)
                .map(Some)
                .context("cannot convert it; unless the disk is full, it is cut short or damaged"),
            _ => Ok(None),
        }
    }

    pub fn convert_raw(&self, raw: File, scratch: &Scratch) -> Result<File> {
        match self {
            Self::Converted(name, arguments) => convert(&raw, "raw", name, arguments, scratch),
            _ => Ok(raw),
        }
    }
}

fn qcow2_arguments(disk: &File) -> Result<Vec<String>> {
    let info = describe(disk, "qcow2")?;
    let details = &info["format-specific"]["data"];
    let mut arguments = vec![format!("-ocluster_size={}", info["cluster-size"])];
    arguments.extend(
        details["compat"]
            .as_str()
            .map(|level| format!("-ocompat={level}")),
    );
    // Older releases of qemu-img know neither this option nor any type but zlib.
    if details["compression-type"] == "zstd" {
        arguments.push("-ocompression_type=zstd".into());
    }
    extent::ensure_whole(disk, extent::end_of_qcow2)?;
    let usage = ask("check", disk, "qcow2")?;
    ensure!(
        usage["corruptions"].as_u64().unwrap_or(0) == 0,
        "it is damaged, as 'qemu-img check' shows"
    );
    if usage["compressed-clusters"].as_u64() > Some(0) {
        arguments.push("-c".into());
    }
    Ok(arguments)
}

fn vmdk_arguments(disk: &File, start: &[u8]) -> Result<Vec<String>> {
    let info = describe(disk, "vmdk")?;
    let details = &info["format-specific"]["data"];
    let mut extents = details["extents"].as_array().into_iter().flatten();
    ensure!(
        extents.all(|extent| extent["filename"] == info["filename"]),
        "it keeps its data in other files"
    );
    let subformat = details["create-type"].as_str().unwrap_or("unknown");
    ensure!(
        matches!(subformat, "streamOptimized" | "monolithicSparse"),
        "it is a VMDK of the type {subformat}, which is not read"
    );
    if subformat == "monolithicSparse" {
        extent::ensure_whole(disk, extent::end_of_sparse_vmdk)?;
    }
    let mut arguments = vec![format!("-osubformat={subformat}")];
    let descriptor = String::from_utf8_lossy(start);
    for (key, option) in [
        ("ddb.adapterType", "adapter_type"),
        ("ddb.virtualHWVersion", "hwversion"),
    ] {
        let value = descriptor
            .lines()
            .find_map(|line| line.strip_prefix(key)?.split('"').nth(1));
        let is_word = |value: &&str| value.bytes().all(|byte| byte.is_ascii_alphanumeric());
        arguments.extend(
            value
                .filter(is_word)
                .map(|value| format!("-o{option}={value}")),
        );
    }
    Ok(arguments)
}

/// Refuses an image that would have qemu-img copy another file of this machine into the result.
fn describe(disk: &File, format: &str) -> Result<Value> {
    let info = ask("info", disk, format)?;
    let data_file = &info["format-specific"]["data"]["data-file"];
    if let Some(other) = info["backing-filename"].as_str().or(data_file.as_str()) {
        bail!("it depends on the file {other}; 'qemu-img convert' makes one image of the two");
    }
    ensure!(info["encrypted"] != true, "it is encrypted");
    Ok(info)
}

fn ask(question: &str, disk: &File, format: &str) -> Result<Value> {
    let mut command = QEMU_IMG.command()?;
    command.args([
        question,
        "--output=json",
        "-f",
        format,
        &files::handle(disk)?,
    ]);
    let output = QEMU_IMG.output(&mut command)?;
    // `check` answers with a status of its own even for leaks, which do no harm.
    serde_json::from_slice(&output.stdout).or_else(|error| {
        QEMU_IMG.check(output)?;
        Err(error).context("cannot make out qemu-img's answer")
    })
}

fn convert(
    source: &File,
    from: &str,
    to: &str,
    arguments: &[String],
    scratch: &Scratch,
) -> Result<File> {
    let result = scratch.file()?;
    let mut command = QEMU_IMG.command()?;
    command
        .args(["convert", "-p", "-f", from, "-O", to])
        .args(arguments);
    command.args([files::handle(source)?, files::handle(&result)?]);
    let percent = AtomicU64::new(0);
    let work = || {
        let mut child = QEMU_IMG.start(&mut command)?;
        let updates = child.stdout.take().context("qemu-img has no output")?;
        // Each is "    (12.34/100%)".
        for update in BufReader::new(updates).split(b'\r') {
            let update = String::from_utf8_lossy(&update?).into_owned();
            if let Some(Ok(number)) = update.split(['(', '.']).nth(1).map(str::parse) {
                percent.store(number, Ordering::Relaxed);
            }
        }
        QEMU_IMG.check(child.wait_with_output()?)
    };
    let label = format!("converting from {from} to {to}");
    progress::step(&label, || percent.load(Ordering::Relaxed), work)?;
    Ok(result)
}
