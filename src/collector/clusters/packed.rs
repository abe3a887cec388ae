//! A live cluster's objects between one view and the next. As they are read, they would take more
//! memory than all else that is known of their machines, so they are kept as deflated JSON.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;

use super::objects::{Key, Object};

/// A change to one object unpacks one block. With more of them, each would deflate less well.
const BLOCKS: u64 = 32;

#[derive(Default)]
pub struct Packed {
    hasher: RandomState,
    blocks: BTreeMap<u64, Box<[u8]>>,
}

impl Packed {
    /// Adds or replaces each. Tells whether that has changed anything.
    pub fn add(&mut self, objects: impl IntoIterator<Item = Object>) -> bool {
        let mut by_block = BTreeMap::<_, Vec<_>>::new();
        for object in objects {
            (by_block.entry(self.block_of(&object)).or_default()).push(object);
        }
        let mut has_changed = false;
        for (block, objects) in by_block {
            has_changed |= self.change(block, |known| {
                known.extend(objects.into_iter().map(|object| (object.key(), object)));
            });
        }
        has_changed
    }

    /// Tells whether it was there.
    pub fn remove(&mut self, object: &Object) -> bool {
        self.change(self.block_of(object), |known| {
            _ = known.remove(&object.key())
        })
    }

    pub fn unpack(&self) -> Vec<Object> {
        let blocks = self.blocks.values();
        blocks.flat_map(|block| parse(&inflate(block))).collect()
    }

    fn block_of(&self, object: &Object) -> u64 {
        self.hasher.hash_one(object.key()) % BLOCKS
    }

    fn change(&mut self, block: u64, change: impl FnOnce(&mut BTreeMap<Key, Object>)) -> bool {
        let old = (self.blocks.get(&block)).map_or(b"[]".into(), |block| inflate(block));
        let mut objects = parse(&old).into_iter().map(|it| (it.key(), it)).collect();
        change(&mut objects);
        let new = serde_json::to_vec(&Vec::from_iter(objects.values())).expect(OUR_OWN);
        let has_changed = new != old;
        if has_changed {
            self.blocks.insert(block, deflate(&new));
        }
        has_changed
    }
}

const OUR_OWN: &str = "objects read back as they were written";

fn parse(json: &[u8]) -> Vec<Object> {
    serde_json::from_slice(json).expect(OUR_OWN)
}

fn deflate(json: &[u8]) -> Box<[u8]> {
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(json).expect(OUR_OWN);
    encoder.finish().expect(OUR_OWN).into()
}

fn inflate(block: &[u8]) -> Vec<u8> {
    let mut json = Vec::new();
    (DeflateDecoder::new(block).read_to_end(&mut json)).expect(OUR_OWN);
    json
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::clusters::members::members;

    fn object(kind: &str, name: &str, mut rest: Value) -> Object {
        rest["kind"] = kind.into();
        rest["metadata"]["name"] = name.into();
        rest["metadata"]["creationTimestamp"] = "1970-01-01T00:00:07Z".into();
        serde_json::from_value(rest).unwrap()
    }

    #[test]
    fn what_is_read_of_an_object_comes_back() {
        let provider = json!({
            "userDataSecret": {"name": "gpu-user-data"}, "ami": {"id": "ami-1"}, "subnet": {"id": "subnet-1"},
            "placement": {"region": "east", "availabilityZone": "east-1"},
        });
        let master = json!({"labels": {"node-role.kubernetes.io/master": ""}});
        let mut packed = Packed::default();
        packed.add([
            object(
                "Machine",
                "m",
                json!({"spec": {"providerSpec": {"value": provider}}}),
            ),
            object("Node", "n", json!({ "metadata": master })),
        ]);
        let objects = packed.unpack();
        let [machine, node] = &members(&Vec::from_iter(&objects), 0)[..] else {
            panic!("there are not two members");
        };
        let place = &machine.placement;
        assert_eq!(
            [&place.region, &place.zone, &place.image, &place.subnet].map(Option::as_deref),
            ["east", "east-1", "ami-1", "subnet-1"].map(Some)
        );
        assert_eq!(machine.pool.as_deref(), Some("gpu"));
        let node = node.node.as_ref().unwrap();
        assert_eq!((node.created, node.is_master), (7000, true));
    }

    #[test]
    fn only_a_change_to_what_is_read_is_a_change() {
        let node = |name: &str, version: &str, ready: &str| {
            let condition = json!({"type": "Ready", "status": ready, "lastHeartbeatTime": version});
            let rest = json!({"metadata": {"resourceVersion": version}, "status": {"conditions": [condition]}});
            object("Node", name, rest)
        };
        let mut packed = Packed::default();
        assert!(packed.add((0..100).map(|n| node(&format!("n{n}"), "1", "False"))));
        assert!(!packed.add([node("n7", "2", "False")]));
        assert!(packed.add([node("n7", "3", "True")]));
        assert!(packed.remove(&node("n8", "4", "False")));
        assert!(!packed.remove(&node("n8", "4", "False")));

        let objects = packed.unpack();
        let ready = objects
            .iter()
            .filter(|it| it.status.conditions[0].status == "True");
        assert_eq!(Vec::from_iter(ready.map(|it| &*it.metadata.name)), ["n7"]);
        assert_eq!(objects.len(), 99);
    }
}
