//! The manual's commands, so that tests run what it prints.

use std::fs;

/// The `sh` blocks under this heading of a page in `docs`. The page's title is the heading `""`.
#[track_caller]
pub fn commands(page: &str, heading: &str) -> String {
    let text = fs::read_to_string(crate::repository().join("docs").join(page)).unwrap();
    let mut sections = text.split("\n## ");
    let section = match heading {
        "" => sections.next(),
        _ => sections.find(|it| it.lines().next() == Some(heading)),
    };
    let blocks = section.unwrap_or_default().split("```sh\n").skip(1);
    let script: String = blocks.map(|it| it.split("```").next().unwrap()).collect();
    assert!(!script.is_empty(), "{page} has no commands under {heading}");
    script
}
