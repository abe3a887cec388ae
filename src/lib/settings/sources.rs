//! The places where settings are written, in their order of precedence.

use super::assignment::{Assignment, Origin, Rule, SWALLOWED, holds_digest};
use super::file;
use super::name::{Name, PREFIX, resembles_prefix};
use crate::cmdline::{Argument, Cmdline};

#[derive(Clone, Copy)]
pub struct Sources<'a> {
    /// The settings file, [decoded](file::decoded), or why it could not be read.
    pub file: Result<&'a str, Rule>,
    pub cmdline: Cmdline<'a>,
    pub flags: &'a [Assignment<'a>],
}

impl<'a> Sources<'a> {
    /// From the lowest precedence to the highest.
    pub fn assignments(self) -> impl Iterator<Item = Assignment<'a>> {
        file::assignments(self.file.unwrap_or(""))
            .chain(self.cmdline.words().filter_map(kernel_assignment))
            .chain(self.swallowed_guards())
            .chain(self.flags.iter().copied())
    }

    /// A stray quote hides the arguments after it from us, though Ignition still sees its URL there.
    fn swallowed_guards(self) -> impl Iterator<Item = Assignment<'a>> {
        [Name::Hash, Name::Ca].into_iter().filter_map(move |guard| {
            let is_it = |name: &str| name.strip_prefix(PREFIX).and_then(Name::parse) == Some(guard);
            let is_written = self
                .cmdline
                .arguments_ignoring_quotes()
                .any(|found| is_it(found.name));
            let is_read = self.cmdline.arguments().any(|found| is_it(found.name));
            (is_written && !is_read).then_some(Assignment {
                origin: Origin::KernelArgument,
                key: guard.text(),
                value: Some(SWALLOWED),
            })
        })
    }
}

/// `None` for an argument of another program.
fn kernel_assignment(word: &str) -> Option<Assignment<'_>> {
    let Argument { name, value } = Argument::parse(word);
    let is_meant_for_us = |value| match resembles_prefix(name) {
        true => Name::at_end_of(name).is_some() || holds_digest(value),
        false => name == Name::Hash.text() && holds_digest(value),
    };
    Some(Assignment {
        origin: Origin::KernelArgument,
        key: (name.strip_prefix(PREFIX)).or_else(|| is_meant_for_us(value?).then_some(word))?,
        value,
    })
}
