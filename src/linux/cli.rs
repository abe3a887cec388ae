//! The command line. No error repeats a value, since any may be secret.

use std::path::Path;

use getargs::{Arg, Options};
use ignfetch::settings::{self, Assignment, Name, Origin};

use crate::session::{Role, Setup};

pub const HELP: &str = include_str!("help.txt");
/// The options of `report`, which are not settings.
const REPORT_OPTIONS: [&str; 4] = ["stage", "result", "message", "wait"];

/// What is wrong with the command line.
pub struct Usage(pub String);

impl From<&str> for Usage {
    fn from(problem: &str) -> Self {
        Self(problem.to_owned())
    }
}

pub enum Request {
    Help,
    Version,
    Run(Invocation),
}

pub struct Invocation {
    pub command: &'static str,
    /// Everything after `--` is one of these.
    pub operands: Vec<&'static str>,
    flags: &'static [Assignment<'static>],
    options: Vec<(&'static str, &'static str)>,
}

impl Invocation {
    /// Reads the settings from all their sources.
    pub fn setup(&self, role: Role) -> Result<Setup, Usage> {
        self.setup_from(Path::new(settings::file::PATH), role)
    }

    pub fn setup_from(&self, file: &Path, role: Role) -> Result<Setup, Usage> {
        Setup::load_from(file, role, self.flags).map_err(|complaint| Usage(complaint.to_string()))
    }

    pub fn option(&self, name: &str) -> Option<&'static str> {
        let given = self.options.iter().rfind(|(given, _)| *given == name);
        given.map(|(_, value)| *value)
    }

    pub fn at_most_one_operand(&self) -> Result<Option<&'static str>, Usage> {
        match self.operands[..] {
            [] => Ok(None),
            [""] => Err("the source is empty".into()),
            [operand] => Ok(Some(operand)),
            _ => Err(Usage(format!("{} takes one source", self.command))),
        }
    }
}

/// The process's arguments, which live as long as it does.
pub fn arguments() -> Result<Vec<&'static str>, Usage> {
    let texts = std::env::args_os().skip(1).map(|word| word.into_string());
    let texts = texts.map(|text| text.map(|text| &*text.leak()));
    (texts.collect::<Result<_, _>>()).or(Err("arguments must be UTF-8".into()))
}

pub fn parse(arguments: &[&'static str]) -> Result<Request, Usage> {
    let mut parser = Options::new(arguments.iter().copied());
    let (mut operands, mut flags, mut options) = (Vec::new(), Vec::new(), Vec::new());
    let mut after_switch = false;
    while let Ok(Some(argument)) = parser.next_arg() {
        let may_be_its_value = std::mem::take(&mut after_switch) && !parser.opts_ended();
        match argument {
            Arg::Short('h') | Arg::Long("help") => return Ok(Request::Help),
            Arg::Short('V') | Arg::Long("version") => return Ok(Request::Version),
            Arg::Short(_) => return Err("options start with two dashes".into()),
            Arg::Long(key) => {
                let name = Name::parse(key);
                if name.is_none() && !REPORT_OPTIONS.contains(&key) {
                    return Err(unknown("option", "--", key));
                }
                let value = if name.is_some_and(Name::is_switch) {
                    parser.value_opt()
                } else {
                    let missing = || Usage(format!("--{key} needs a value"));
                    let value = parser.value().ok().filter(|value| !is_option(value));
                    Some(value.ok_or_else(missing)?)
                };
                after_switch =
                    matches!(name, Some(Name::Firstboot | Name::Logs)) && value.is_none();
                match (name, value) {
                    (None, Some(value)) => options.push((key, value)),
                    _ => flags.push(Assignment {
                        origin: Origin::Flag,
                        key,
                        value,
                    }),
                }
            }
            Arg::Positional(word) => match flags.last_mut() {
                Some(flag) if may_be_its_value && settings::boolean(word).is_ok() => {
                    flag.value = Some(word)
                }
                _ => operands.push(word),
            },
        }
    }
    if operands.is_empty() {
        return Err("a command is needed".into());
    }
    match (operands.remove(0), options.first()) {
        ("help", _) => Ok(Request::Help),
        (command, Some((name, _))) if command != "report" => {
            Err(Usage(format!("only the report command takes --{name}")))
        }
        (command, _) => Ok(Request::Run(Invocation {
            command,
            operands,
            flags: flags.leak(),
            options,
        })),
    }
}

/// Catches `--out --json`, where a value was forgotten.
fn is_option(word: &str) -> bool {
    let key = word
        .strip_prefix("--")
        .and_then(|rest| rest.split('=').next());
    key.is_some_and(|key| Name::parse(key).is_some() || REPORT_OPTIONS.contains(&key))
}

/// Names the word only if it looks like a mistyped name.
pub fn unknown(kind: &str, prefix: &str, word: &str) -> Usage {
    if settings::is_plain_name(word) {
        Usage(format!("unknown {kind} {prefix}{word}"))
    } else {
        Usage(format!("unknown {kind}"))
    }
}
