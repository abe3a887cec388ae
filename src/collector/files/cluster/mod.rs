//! Reads `--cluster`: the output of `oc get machines.machine.openshift.io,baremetalhosts.metal3.io,nodes,csr -A -o json`.

mod members;
mod objects;

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use anyhow::{anyhow, ensure};

use self::objects::Object;
use super::decoded;
use crate::fleet::cluster::Cluster;
use crate::time;

/// A node takes about 20 KiB, most of which is skipped as it is read.
const LARGEST_MIB: u64 = 256;
const KINDS: [&str; 4] = [
    "Machine",
    "BareMetalHost",
    "Node",
    "CertificateSigningRequest",
];
const ADVICE: &str = "give it the output of oc get machines.machine.openshift.io,baremetalhosts.metal3.io,nodes,csr -A -o json";

pub fn read(path: &Path, cluster: &mut Cluster) -> anyhow::Result<()> {
    let file = File::open(path)?;
    let (metadata, limit) = (file.metadata()?, LARGEST_MIB << 20);
    ensure!(
        metadata.len() <= limit,
        "it is larger than {LARGEST_MIB} MiB"
    );
    let objects = objects(BufReader::new(decoded(file.take(limit))))?;
    let saved = time::of(metadata.modified()?);
    cluster.saved = Some(saved);
    for member in members::members(&objects, saved) {
        cluster.add(member);
    }
    Ok(())
}

/// From a list, a single object, or several of either, one after the other.
fn objects(input: impl Read) -> anyhow::Result<Vec<Object>> {
    let (mut objects, mut is_empty) = (Vec::new(), true);
    for document in serde_json::Deserializer::from_reader(input).into_iter::<Object>() {
        let document = document.map_err(|error| match error.is_eof() {
            true => anyhow!("it ends too soon, in line {}", error.line()),
            false => anyhow!("{error}; {ADVICE}"),
        })?;
        is_empty = false;
        let Some(kind) = document.kind.strip_suffix("List") else {
            objects.push(document);
            continue;
        };
        // The API's own lists name the kind only once.
        objects.extend(document.items.into_iter().map(|mut item| {
            if item.kind.is_empty() {
                item.kind = kind.into();
            }
            item
        }));
    }
    // That is what a failed `oc` leaves, and it would read as a cluster that expects nothing.
    ensure!(!is_empty, "it is empty; {ADVICE}");
    let is_known = |object: &Object| KINDS.contains(&&*object.kind);
    ensure!(
        objects.is_empty() || objects.iter().any(is_known),
        "it holds no Machine, BareMetalHost, Node or CSR; {ADVICE}"
    );
    objects.retain(is_known);
    for object in &objects {
        ensure!(
            !object.metadata.name.is_empty() && object.metadata.creation_timestamp.is_some(),
            "a {} lacks its name or its creationTimestamp; {ADVICE}",
            object.kind
        );
    }
    Ok(objects)
}
