//! Reads objects from JSON or YAML: a list, a single object, or several of either. Parsers quote
//! the text at a fault, which may be a secret, so their messages are not passed on.

use std::io::{BufRead, Read};

use anyhow::{anyhow, ensure};

use super::objects::{CSR, HOST, INFRASTRUCTURE, MACHINE, MACHINE_CONFIG, NODE, Object};

/// A node takes about 20 KiB, most of which is skipped as it is read.
pub const LARGEST_MIB: u64 = 256;
const KINDS: [&str; 6] = [MACHINE, HOST, NODE, CSR, INFRASTRUCTURE, MACHINE_CONFIG];
const ADVICE: &str = "give it the output of oc get machines.machine.openshift.io,baremetalhosts.metal3.io,nodes,csr -A -o json";

pub fn read(mut input: impl BufRead) -> anyhow::Result<Vec<Object>> {
    let is_json = input.fill_buf()?.trim_ascii_start().starts_with(b"{");
    let mut input = input.take(LARGEST_MIB << 20);
    let documents = if is_json {
        json(&mut input)
    } else {
        yaml(&mut input)
    };
    ensure!(input.limit() > 0, "it is larger than {LARGEST_MIB} MiB");
    let documents = documents?;
    // That is what a failed `oc` leaves, and it would read as a cluster that expects nothing.
    ensure!(!documents.is_empty(), "it is empty; {ADVICE}");
    let mut objects: Vec<_> = documents.into_iter().flat_map(items).collect();
    let is_known = |object: &Object| KINDS.contains(&&*object.kind);
    ensure!(
        objects.is_empty() || objects.iter().any(is_known),
        "it holds no Machine, BareMetalHost, Node or CSR; {ADVICE}"
    );
    objects.retain(is_known);
    for object in objects
        .iter()
        .filter(|object| object.kind != MACHINE_CONFIG)
    {
        ensure!(
            !object.metadata.name.is_empty() && object.metadata.creation_timestamp.is_some(),
            "a {} lacks its name or its creationTimestamp; {ADVICE}",
            object.kind
        );
    }
    Ok(objects)
}

/// The API's own lists name the kind only once, and the MCS writes its MachineConfig with none.
pub(super) fn items(mut document: Object) -> Vec<Object> {
    if document.kind.is_empty() && document.spec.config.is_some() {
        document.kind = MACHINE_CONFIG.into();
    }
    let Some(kind) = document.kind.strip_suffix("List") else {
        return vec![document];
    };
    for item in document
        .items
        .iter_mut()
        .filter(|item| item.kind.is_empty())
    {
        (item.kind, item.api_version) = (kind.into(), document.api_version.clone());
    }
    document.items
}

fn json(input: impl Read) -> anyhow::Result<Vec<Object>> {
    let documents = serde_json::Deserializer::from_reader(input).into_iter();
    documents
        .collect::<Result<_, _>>()
        .map_err(|error| match error.line() {
            _ if error.is_io() => error.into(),
            line if error.is_eof() => anyhow!("it ends too soon, in line {line}"),
            line => anyhow!("line {line} is not as a cluster's JSON has it; {ADVICE}"),
        })
}

fn yaml(input: &mut impl Read) -> anyhow::Result<Vec<Object>> {
    // The file's size bounds these. Aliases and depth keep their own limits.
    let budget = serde_saphyr::budget! {
        max_events: usize::MAX,
        max_nodes: usize::MAX,
        max_documents: usize::MAX,
        max_total_scalar_bytes: (LARGEST_MIB as usize) << 20,
    };
    let options = serde_saphyr::options! { budget: budget, with_snippet: false };
    let documents = serde_saphyr::read_with_options(input, options);
    documents.collect::<Result<_, _>>().map_err(|error| {
        let line = error.location().map_or(1, |at| at.line());
        anyhow!("line {line} is not as a cluster's JSON or YAML has it; {ADVICE}")
    })
}
