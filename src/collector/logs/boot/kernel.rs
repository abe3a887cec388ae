//! The faults that stop a boot before or beneath its units: in the firmware, the boot loader, the
//! kernel and PID 1. No program on the machine can report these, so only a log shows them.

use ignfetch::failure::{Code, Failure};
use ignfetch::redact::redacted;

use super::super::entry::Entry;
use super::stage::{BOOT, Stage};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    /// The boot ends here, unless a later boot loader or a kernel starts.
    EndsLoading,
    Ends,
    /// The boot goes on, but this is the cause if it then fails.
    Explains,
}

use Effect::{Ends, EndsLoading, Explains};

/// How a line starts, words that it holds, its effect, and the hint.
type Rule = (&'static str, &'static str, Effect, &'static str);

const LOW_MEMORY: &str = "The machine has too little memory for this image. A live system needs 2 GiB with coreos.live.rootfs_url=, and otherwise 4 GiB.";
const LOADER_MEMORY: &str = "The boot loader has no room for the initramfs. Add memory, update the boot loader, or pass the rootfs by coreos.live.rootfs_url= and not as an initrd.";
const SECURE_BOOT: &str = "Secure Boot refused what it was to start. Boot through the shim and GRUB of the image's own release, or turn Secure Boot off.";
const NO_INITRAMFS: &str = "The boot loader passed no initramfs that the kernel could use. Check its initrd line. With iPXE on UEFI, the kernel's arguments must also name it in initrd=.";
const NOT_LOADED: &str = "The boot loader could not load a file. Check the paths of the kernel and the initramfs in its config, and the server or disk that holds them.";
const PXE: &str = "The network boot failed. Check DHCP for this MAC, and the boot file and the server that it names.";
const NO_DEVICE: &str = "The firmware found nothing to boot. Check the boot order, and that the image is written to the disk or the medium is attached.";
const NO_INIT: &str = "The first process could not run or has died. The initramfs may be damaged, be for another architecture, or not fit in memory.";
const PANIC: &str = "The kernel has crashed; the lines before the panic say where. Check that the image supports this hardware, and try a newer one.";
const FROZEN: &str = "systemd has given up. The image may be damaged or not fit in memory. Add memory, or write or download it again.";

/// Of several lines, the one with the first rule is the cause.
const RULES: &[Rule] = &[
    (
        "Fatal glibc error",
        "CPU ",
        Ends,
        "The processor lacks instructions that this image needs. Give a virtual machine the host's CPU model, or use newer hardware.",
    ),
    (
        "Ran out of memory when unpacking initrd",
        "",
        Ends,
        LOW_MEMORY,
    ),
    ("error: ", "mm.c", Explains, LOADER_MEMORY),
    ("error: out of memory", "", Explains, LOADER_MEMORY),
    (
        "Initramfs unpacking failed: write error",
        "",
        Explains,
        LOW_MEMORY,
    ),
    (
        "Initramfs unpacking failed",
        "",
        Explains,
        "The initramfs is damaged or cut short, or the boot loader joined its parts wrongly. Download it again, and check the initrd lines.",
    ),
    ("VFS: Cannot open root device", "", Ends, NO_INITRAMFS),
    (
        "Kernel panic",
        "VFS: Unable to mount root",
        Ends,
        NO_INITRAMFS,
    ),
    ("Kernel panic", " memory", Ends, LOW_MEMORY),
    ("Kernel panic", " init", Ends, NO_INIT),
    ("Kernel panic", "", Ends, PANIC),
    (
        "dracut: FATAL: FIPS",
        "",
        Ends,
        "The FIPS check of the kernel failed. Check that boot= names the boot partition, and that the kernel is the image's own.",
    ),
    (
        "dracut: FATAL: ",
        "",
        Ends,
        "The initramfs refuses to go on. Correct the kernel argument that the error names.",
    ),
    (
        "Warning: /dev/",
        " does not exist",
        Explains,
        "The device has not appeared. Check root=, that the disk is attached and has been written, and that the image has its driver.",
    ),
    ("Failed to load SELinux policy", "reezing", Ends, FROZEN),
    ("Failed to isolate default target", "", Ends, FROZEN),
    ("Freezing execution", "", Ends, FROZEN),
    ("error: ", "bad shim signature", EndsLoading, SECURE_BOOT),
    ("error: ", "has invalid signature", EndsLoading, SECURE_BOOT),
    (
        "Verification failed: ",
        "Security Violation",
        EndsLoading,
        SECURE_BOOT,
    ),
    (
        "BdsDxe: failed to load",
        "Access Denied",
        EndsLoading,
        SECURE_BOOT,
    ),
    (
        "EFI stub: ERROR: ",
        "",
        EndsLoading,
        "The kernel could not start from the firmware. Give the machine more memory, and check that the initramfs can be read.",
    ),
    ("error: ", "grub-core/", EndsLoading, NOT_LOADED),
    ("error: file ", "' not found", EndsLoading, NOT_LOADED),
    (
        "error: you need to load the kernel first",
        "",
        EndsLoading,
        NOT_LOADED,
    ),
    (
        "grub rescue>",
        "",
        EndsLoading,
        "GRUB cannot read the boot partition. Write the image to the disk again.",
    ),
    ("http", "ipxe.org/", EndsLoading, NOT_LOADED),
    ("tftp", "ipxe.org/", EndsLoading, NOT_LOADED),
    ("Could not ", "ipxe.org/", EndsLoading, NOT_LOADED),
    ("Configuring (", "ipxe.org/", EndsLoading, PXE),
    ("No configuration methods succeeded", "", EndsLoading, PXE),
    ("Nothing to boot: ", "", EndsLoading, PXE),
    ("PXE-E", ": ", EndsLoading, PXE),
    ("No bootable device", "", EndsLoading, NO_DEVICE),
    ("BdsDxe: No bootable option", "", EndsLoading, NO_DEVICE),
    ("Operating System not found", "", EndsLoading, NO_DEVICE),
];

/// Whether a rule starts with this byte. Most lines are passed over by this alone.
const MAY_START: [bool; 256] = {
    let (mut table, mut index) = ([false; 256], 0);
    while index < RULES.len() {
        table[RULES[index].0.as_bytes()[0] as usize] = true;
        index += 1;
    }
    table
};

const FIRMWARE: [&str; 3] = ["SeaBIOS (version", "BdsDxe: ", "iPXE initialising"];
const BOOT_LOADER: [&str; 5] = [
    "GNU GRUB ",
    "GRUB version",
    "Booting `",
    "Probing EDD",
    "EFI stub: Booting",
];

#[derive(Default)]
pub struct Kernel {
    /// A kernel or a program has logged something.
    pub has_started: bool,
    /// The firmware or a boot loader has.
    pub has_loader: bool,
    /// The index of the first rule that a line has met, that line and its time.
    cause: Option<(usize, String, u64)>,
    has_ended: bool,
}

impl Kernel {
    /// Whether the line shows that the machine has been reset.
    pub fn starts_over(&self, entry: &Entry<'_>, now: u64) -> bool {
        self.has_started
            && entry.may_be_from_kernel()
            && (entry.message.starts_with("Linux version ")
                || entry
                    .uptime
                    .is_some_and(|uptime| uptime < 1000 && now > 5000 && entry.wall.is_none())
                || (entry.uptime.is_none() && !entry.has_sender() && is_loader(entry.message)))
    }

    pub fn feed(&mut self, entry: &Entry<'_>, now: u64) {
        let text = entry.message.trim_ascii_start();
        // On some architectures the banner is not the kernel's first line.
        let is_alive = entry.uptime.is_some_and(|uptime| uptime > 0) || entry.pid != 0;
        if !self.has_started {
            self.has_loader |= is_loader(text);
            self.has_started = is_alive || text.starts_with("Linux version ");
            if self.has_started || BOOT_LOADER.iter().any(|start| text.starts_with(start)) {
                self.cause
                    .take_if(|(rule, ..)| RULES[*rule].2 == EndsLoading);
            }
        }
        let is_of_init = entry.is_from_systemd() || entry.program.starts_with("dracut");
        let text = text.strip_prefix("---[ end ").unwrap_or(text);
        let text = match entry.program.starts_with("dracut") && text.starts_with("FATAL: ") {
            true => &format!("dracut: {text}"),
            false => text,
        };
        let may_fit = text
            .bytes()
            .next()
            .is_some_and(|first| MAY_START[usize::from(first)]);
        if !may_fit || !(entry.may_be_from_kernel() || is_of_init) {
            return;
        }
        let fits = |(start, words, effect, _): &Rule| {
            let is_too_late = self.has_started && (*effect == EndsLoading || *start == "error: ");
            text.starts_with(start) && text.contains(words) && !is_too_late
        };
        if let Some(rule) = RULES.iter().position(fits) {
            self.has_ended |= RULES[rule].2 == Ends;
            if self.cause.as_ref().is_none_or(|(known, ..)| rule < *known) {
                self.cause = Some((rule, redacted(text, entry.is_cut), now));
            }
        }
    }

    /// `has_unit_failed` says that a unit of the initramfs has ended the boot.
    pub fn failure(&self, has_unit_failed: bool, has_gone_on: bool) -> Option<Stage> {
        let (rule, line, at) = self.cause.as_ref()?;
        let (.., effect, hint) = RULES[*rule];
        let is_cause = self.has_ended || effect == EndsLoading || has_unit_failed || !has_gone_on;
        let failure = Failure::new(Code::StageFailed).text("error", line);
        is_cause.then(|| Stage {
            hint: Some(hint),
            ..Stage::of_failure(BOOT, &failure, *at)
        })
    }
}

fn is_loader(text: &str) -> bool {
    let text = text.trim_ascii_start();
    FIRMWARE
        .iter()
        .chain(&BOOT_LOADER)
        .any(|start| text.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_hint_fits_a_report() {
        assert!(
            RULES
                .iter()
                .all(|(.., hint)| hint.is_ascii() && hint.len() <= 200)
        );
    }
}
