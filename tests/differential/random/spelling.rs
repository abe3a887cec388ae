//! Writes a JSON value in one of the many ways that mean the same to Go.

use fastrand::Rng;
use kit::Value;

pub struct Speller<'a> {
    pub rng: &'a mut Rng,
    /// The chance, in percent, of each oddity.
    pub oddness: u8,
}

impl Speller<'_> {
    pub fn spell(&mut self, value: &Value) -> String {
        let text = match value {
            Value::Object(fields) => {
                let mut fields: Vec<_> = fields.iter().collect();
                self.rng.shuffle(&mut fields);
                let members: Vec<_> = fields
                    .into_iter()
                    .flat_map(|(key, value)| self.members(key, value))
                    .collect();
                format!("{{{}}}", members.join(","))
            }
            Value::Array(items) => {
                let items: Vec<_> = items.iter().map(|item| self.spell(item)).collect();
                format!("[{}]", items.join(","))
            }
            Value::String(text) => self.string(text),
            other => other.to_string(),
        };
        format!("{}{text}{}", self.space(), self.space())
    }

    /// One field, perhaps as several members that add up to it.
    fn members(&mut self, key: &str, value: &Value) -> Vec<String> {
        let values = if self.odd() {
            self.repeated(value)
        } else {
            vec![value.clone()]
        };
        let mut members: Vec<_> = values
            .iter()
            .map(|value| format!("{}:{}", self.key(key), self.spell(value)))
            .collect();
        if self.odd() && self.odd() {
            members.push(r#""unknown":{"source":["}\"",1e999]}"#.to_owned());
        }
        members
    }

    fn repeated(&mut self, value: &Value) -> Vec<Value> {
        match value {
            Value::Object(_) => [self.halves(value).to_vec(), vec![Value::Null]].concat(),
            Value::Array(items) if items.iter().all(Value::is_object) && self.rng.bool() => {
                let halves = items.iter().map(|item| self.halves(item).into());
                let (first, second): (Vec<_>, Vec<_>) = halves.collect();
                vec![first.into(), second.into()]
            }
            Value::Array(items) => {
                let reversed = items.iter().rev().cloned().collect();
                let clearing = if self.rng.bool() {
                    Value::Null
                } else {
                    Value::Array(Vec::new())
                };
                vec![reversed, clearing, value.clone()]
            }
            Value::String(_) => vec!["stale".into(), value.clone()],
            _ => vec![Value::Null, value.clone()],
        }
    }

    fn halves(&mut self, object: &Value) -> [Value; 2] {
        let fields = object.as_object().into_iter().flatten();
        let owned = fields.map(|(key, value)| (key.clone(), value.clone()));
        let (first, second) = owned.partition(|_| self.rng.bool());
        [Value::Object(first), Value::Object(second)]
    }

    fn key(&mut self, key: &str) -> String {
        let key = match self.odd().then(|| self.rng.bool()) {
            Some(true) => key.to_uppercase(),
            Some(false) => key.replace('s', "\u{17f}"),
            None => key.to_owned(),
        };
        self.string(&key)
    }

    fn string(&mut self, text: &str) -> String {
        if !self.odd() {
            return Value::from(text).to_string();
        }
        // Certificates differ from run to run, and must not steer what a seed does next.
        let mut rng = self.rng.fork();
        let escape = |unit: u16| match char::from_u32(unit.into()) {
            Some('/') => r"\/".to_owned(),
            Some(letter) if letter.is_ascii_alphanumeric() && rng.u8(..4) > 0 => letter.into(),
            _ => format!("\\u{unit:04x}"),
        };
        format!(
            "\"{}\"",
            text.encode_utf16().map(escape).collect::<String>()
        )
    }

    fn space(&mut self) -> &'static str {
        if self.odd() {
            [" ", "\n", "\r\n\t"][self.rng.usize(..3)]
        } else {
            ""
        }
    }

    fn odd(&mut self) -> bool {
        self.rng.u8(..100) < self.oddness
    }
}
