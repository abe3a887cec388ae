//! An Ignition config of spec 2 or 3, with the loader in it or without.

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ignfetch::config::Spec;
use ignfetch::json::{Scanner, Token};
use serde_json::{Value, json};

use super::parts::{self, File, UNIT_NAME};

/// A bootstrap machine's config has about 300 KiB.
pub const MOST_KIB: u64 = 64 << 10;
const DATA_URL: &str = "data:text/plain;charset=utf-8;base64,";

pub struct Config {
    pub json: Value,
    spec: Spec,
}

/// Refuses a repeated key. Go would merge its values, and they would not survive being written again.
pub fn parse_json(text: &str) -> Result<Value> {
    // serde's errors for a `Value` give only a place, and never the text there.
    let value: Value = text
        .parse()
        .context("it is not JSON; save a Secret with -o json, and convert Butane with butane")?;
    let count_keys = |text: &str| {
        let mut count = 0;
        let _ = Scanner::default().feed(text.as_bytes(), &mut |event| {
            count += usize::from(matches!(event.token, Token::Key(_)))
        });
        count
    };
    ensure!(
        count_keys(text) == count_keys(&value.to_string()),
        "an object in it has the same key twice; join the two"
    );
    Ok(value)
}

impl Config {
    /// The spec is the oldest that OpenShift 4.6 and later take in a MachineConfig.
    pub fn empty() -> Self {
        Self {
            json: json!({"ignition": {"version": "3.1.0"}}),
            spec: Spec::stable(3, 1),
        }
    }

    pub fn new(json: Value) -> Result<Self> {
        let ignition = field(&json, "ignition");
        let version = field(ignition, "version")
            .as_str()
            .context("it is no Ignition config, since it lacks ignition.version")?;
        let spec = Spec::parse(version).filter(|spec| matches!(spec.major(), 2 | 3));
        let spec = spec.context("its ignition.version is not of spec 2 or 3")?;
        ensure!(
            field(field(field(ignition, "config"), "replace"), "source").is_null(),
            "it is replaced by another config, which would drop the loader; edit the config that it names"
        );
        Ok(Self { json, spec })
    }

    /// Whether it leaves its content to other configs, as a cloud's user data does.
    pub fn is_pointer(&self) -> bool {
        field(
            field(field(&self.json, "ignition"), "config"),
            self.spec.children_key(),
        )
        .get(0)
        .is_some()
    }

    /// A single node's config has bootkube too, but must fit into an ISO.
    pub fn is_bootstraps(&self) -> bool {
        self.file("/usr/local/bin/bootkube.sh").is_some()
            && self.file("/usr/local/bin/install-to-disk.sh").is_none()
    }

    fn file(&self, path: &str) -> Option<&Value> {
        let files = field(field(&self.json, "storage"), "files").as_array()?;
        files.iter().find(|file| field(file, "path") == path)
    }

    /// Of one of the loader's files.
    pub fn text_of(&self, path: &str) -> Option<String> {
        let data = self.file(path)?["contents"]["source"]
            .as_str()?
            .strip_prefix(DATA_URL)?;
        String::from_utf8(STANDARD.decode(data).ok()?).ok()
    }

    /// Replaces any loader that it has.
    pub fn set_loader(&mut self, files: &[File]) -> Result<()> {
        let spec = self.spec;
        let entry = |File {
                         path,
                         mode,
                         content,
                     }: &File| {
            let source = format!("{DATA_URL}{}", STANDARD.encode(content));
            let mut entry = json!({"path": path, "mode": mode, "contents": {"source": source}});
            match spec.major() {
                2 => entry["filesystem"] = "root".into(),
                _ => entry["overwrite"] = true.into(),
            }
            entry
        };
        let listed = list(&mut self.json, "storage", "files")?;
        listed.retain(|file| !field(file, "path").as_str().is_some_and(parts::is_ours));
        listed.extend(files.iter().map(entry));

        let enabled = if spec.is_at_least(2, 1) {
            "enabled"
        } else {
            "enable"
        };
        let units = list(&mut self.json, "systemd", "units")?;
        units.retain(|unit| field(unit, "name") != UNIT_NAME);
        units.push(json!({"name": UNIT_NAME, enabled: true, "contents": parts::unit()}));
        Ok(())
    }
}

/// Go matches keys in any case.
fn field<'a>(object: &'a Value, name: &str) -> &'a Value {
    let mut fields = object.as_object().into_iter().flatten();
    fields
        .find(|(key, _)| key.eq_ignore_ascii_case(name))
        .map_or(&Value::Null, |(_, value)| value)
}

/// The list `section.name`, which is made if it is missing.
fn list<'a>(config: &'a mut Value, section: &str, name: &str) -> Result<&'a mut Vec<Value>> {
    let mut place = config;
    for (step, empty) in [(section, json!({})), (name, json!([]))] {
        let Value::Object(fields) = place else {
            bail!("its {section} is not an object");
        };
        let key = fields
            .keys()
            .find(|key| key.eq_ignore_ascii_case(step))
            .map_or(step.to_owned(), String::clone);
        place = fields.entry(key).or_insert(Value::Null);
        if place.is_null() {
            *place = empty;
        }
    }
    place
        .as_array_mut()
        .with_context(|| format!("its {section}.{name} is not a list"))
}
