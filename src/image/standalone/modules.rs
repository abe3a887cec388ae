//! Chooses a kernel's modules for the image, and writes the index that PID 1 reads.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::modinfo::Modinfo;
use super::tree::Tree;
use crate::arch::Arch;

/// Buses, sources of the pointer config, entropy and the clock. A name with a `/` is a part of a path.
const BASE: [&str; 12] = [
    "virtio_pci",
    "virtio_mmio",
    "virtio_ccw",
    "virtio_blk",
    "virtio_console",
    "qemu_fw_cfg",
    "hv_vmbus",
    "pci_hyperv",
    "rtc_cmos",
    "rtc_efi",
    "rtc_pl031",
    "drivers/char/hw_random/",
];
const NICS: [&str; 8] = [
    "drivers/net/ethernet/",
    "drivers/net/phy/",
    "drivers/net/mdio/",
    "drivers/net/hyperv/",
    "drivers/net/vmxnet3/",
    "drivers/s390/net/qeth",
    "virtio_net",
    "xen_netfront",
];

#[derive(Default)]
struct Module {
    source: PathBuf,
    /// Within the kernel's directory.
    path: String,
    /// By their names, the last to be loaded first.
    needs: Vec<String>,
    /// Each as `pre: NAME post: NAME`.
    soft_needs: Vec<String>,
    aliases: Vec<String>,
}

pub struct Kernel {
    directory: PathBuf,
    pub release: String,
    modules: BTreeMap<String, Module>,
}

/// The kernel's spelling of a module's name, given the name or the path of its file.
fn name_of(path: &str) -> String {
    let file = path.rsplit('/').next().unwrap_or(path);
    file.split('.').next().unwrap_or(file).replace('-', "_")
}

fn is_module_file(name: &str) -> bool {
    [".ko", ".ko.gz", ".ko.xz", ".ko.zst"]
        .iter()
        .any(|end| name.ends_with(end))
}

impl Kernel {
    /// Takes depmod's index where that is current, and otherwise asks each module.
    pub fn read(directory: &Path) -> Result<Self> {
        let directory = directory
            .canonicalize()
            .with_context(|| format!("cannot read {}", directory.display()))?;
        let mut kernel = Self {
            release: directory
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
            modules: BTreeMap::new(),
            directory,
        };
        let names = ["kernel", "modules.dep", "modules.builtin"];
        ensure!(
            names
                .iter()
                .any(|name| kernel.directory.join(name).exists()),
            "{} is not one kernel's modules; give a directory such as /lib/modules/RELEASE",
            kernel.directory.display()
        );
        if !kernel.read_index() {
            kernel.modules.clear();
            kernel.scan("")?;
        }
        Ok(kernel)
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.directory.join(name)).unwrap_or_default()
    }

    /// Tells whether each module that it lists is there.
    fn read_index(&mut self) -> bool {
        for (path, needs) in self
            .text("modules.dep")
            .lines()
            .filter_map(|it| it.split_once(':'))
        {
            let module = Module {
                source: self.directory.join(path),
                path: path.into(),
                needs: needs.split_whitespace().map(name_of).collect(),
                ..Module::default()
            };
            self.modules.insert(name_of(path), module);
        }
        for line in self.text("modules.alias").lines() {
            if let Some((alias, name)) = line
                .strip_prefix("alias ")
                .and_then(|it| it.rsplit_once(' '))
            {
                self.modules
                    .entry(name_of(name))
                    .and_modify(|it| it.aliases.push(alias.into()));
            }
        }
        for line in self.text("modules.softdep").lines() {
            if let Some((name, needs)) = line
                .strip_prefix("softdep ")
                .and_then(|it| it.split_once(' '))
            {
                self.modules
                    .entry(name_of(name))
                    .and_modify(|it| it.soft_needs.push(needs.into()));
            }
        }
        let is_there = |it: &Module| {
            it.source.exists() && !it.path.starts_with('/') && !it.path.contains("..")
        };
        self.directory.join("modules.alias").exists()
            && !self.modules.is_empty()
            && self.modules.values().all(is_there)
    }

    /// In the order of their names, by which `updates` takes the place of `kernel`.
    fn scan(&mut self, within: &str) -> Result<()> {
        let mut entries =
            fs::read_dir(self.directory.join(within))?.collect::<Result<Vec<_>, _>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let path = format!("{within}{}", entry.file_name().to_string_lossy());
            if entry.file_type()?.is_dir() && !matches!(&*path, "build" | "source") {
                self.scan(&(path + "/"))?;
            } else if is_module_file(&path) {
                self.add_file(entry.path(), path)?;
            }
        }
        Ok(())
    }

    fn add_file(&mut self, source: PathBuf, path: String) -> Result<()> {
        let info = Modinfo::read(&source)?;
        let needs = info
            .values("depends")
            .flat_map(|list| list.split_terminator(','));
        let module = Module {
            needs: needs.map(name_of).collect(),
            soft_needs: info.values("softdep").map(Into::into).collect(),
            aliases: info.values("alias").map(Into::into).collect(),
            source,
            path,
        };
        self.modules.insert(name_of(&module.path), module);
        Ok(())
    }

    /// `None` if it has no module that can be read.
    pub fn arch(&self) -> Option<Arch> {
        (self.modules.values())
            .find_map(|it| Modinfo::read(&it.source).ok())?
            .arch
    }

    /// Adds the usual modules, those that are `named` or given as files, and all that they need.
    pub fn install(mut self, named: &[String], with_nics: bool, tree: &mut Tree) -> Result<usize> {
        let built_in: BTreeSet<_> = self.text("modules.builtin").lines().map(name_of).collect();
        for name in named {
            if is_module_file(name) {
                let file = name.rsplit('/').next().unwrap_or(name);
                self.add_file(name.into(), format!("updates/{file}"))?;
            }
            ensure!(
                self.modules.contains_key(&name_of(name)) || built_in.contains(&name_of(name)),
                "this kernel has no module '{name}'; see {}/modules.dep for those that it has",
                self.directory.display()
            );
        }
        let usual: Vec<_> = BASE
            .into_iter()
            .chain(NICS.into_iter().filter(|_| with_nics))
            .collect();
        let is_usual = |(name, module): &(&String, &Module)| {
            (usual.iter()).any(|it| it == name || (it.contains('/') && module.path.contains(it)))
        };
        let usual = self
            .modules
            .iter()
            .filter(is_usual)
            .map(|(name, _)| name.clone());
        let chosen = self.with_needs(usual.chain(named.iter().map(|it| name_of(it))).collect());

        let directory = format!("lib/modules/{}", self.release);
        let [mut deps, mut soft_deps, mut aliases] = [const { String::new() }; 3];
        for (name, module) in &chosen {
            let content = fs::read(&module.source)
                .with_context(|| format!("cannot read {}", module.source.display()))?;
            tree.add_file(&format!("{directory}/{}", module.path), 0o644, content)?;
            let needs = module.needs.iter().filter_map(|it| self.modules.get(it));
            deps.extend(
                [&module.path, ":"]
                    .into_iter()
                    .chain(needs.flat_map(|it| [" ", &it.path]))
                    .chain(["\n"]),
            );
            soft_deps.extend(
                module
                    .soft_needs
                    .iter()
                    .map(|it| format!("softdep {name} {it}\n")),
            );
            aliases.extend(
                module
                    .aliases
                    .iter()
                    .map(|it| format!("alias {it} {name}\n")),
            );
        }
        for (name, text) in [("dep", deps), ("softdep", soft_deps), ("alias", aliases)] {
            tree.add_file(&format!("{directory}/modules.{name}"), 0o644, text.into())?;
        }
        Ok(chosen.len())
    }

    fn with_needs(&self, mut wanted: Vec<String>) -> BTreeMap<&String, &Module> {
        let mut chosen = BTreeMap::new();
        while let Some(name) = wanted.pop() {
            let Some((name, module)) = self.modules.get_key_value(&name) else {
                continue;
            };
            if chosen.insert(name, module).is_some() {
                continue;
            }
            wanted.extend(module.needs.iter().cloned());
            // A soft dependency may be an alias.
            for word in module
                .soft_needs
                .iter()
                .flat_map(|it| it.split_whitespace())
            {
                let claiming = self
                    .modules
                    .iter()
                    .filter(|(_, it)| it.aliases.iter().any(|alias| alias == word));
                wanted.extend(
                    claiming
                        .map(|(name, _)| name.clone())
                        .chain([name_of(word)]),
                );
            }
        }
        chosen
    }
}
