//! The import rule. A `lib.rs`, `main.rs` or `mod.rs` may list its modules in a table headed
//! `| Module | Job |`, and each program's root must. A module then imports only from the rows above
//! its own. Unit tests are exempt.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

const HEADER: &str = "//! | Module | Job |";

fn entries(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

/// Each source file of a program, by the path of its module.
fn sources(directory: &Path, module: &[String], found: &mut BTreeMap<Vec<String>, String>) {
    for path in entries(directory) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let own = match name {
            "tests" => continue,
            "lib" | "main" | "mod" => module.to_vec(),
            _ => [module, &[name.to_owned()]].concat(),
        };
        if path.is_dir() {
            sources(&path, &own, found);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            found.insert(own, fs::read_to_string(&path).unwrap());
        }
    }
}

/// The row of each module that the table in `text` names.
fn rows(text: &str) -> Option<BTreeMap<&str, usize>> {
    let lines = text.split_once(HEADER)?.1.lines().skip(2);
    let cells = lines.map_while(|line| line.strip_prefix("//! |")?.split('|').next());
    let names = |(row, cell)| {
        str::split(cell, '`')
            .skip(1)
            .step_by(2)
            .map(move |name| (name, row))
    };
    Some(cells.enumerate().flat_map(names).collect())
}

/// Every path that the code of `module` names through `crate::` or `super::`, made absolute.
fn imports(module: &[String], text: &str) -> Vec<Vec<String>> {
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lines = code
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"));
    let mut spaced = lines.collect::<Vec<_>>().join(" ");
    for mark in ["::", "{", "}", ",", ";", "(", ")", "<", ">", "&", "[", "!"] {
        spaced = spaced.replace(mark, &format!(" {mark} "));
    }
    let mut words = spaced.split_whitespace().peekable();
    let mut found = Vec::new();
    while let Some(word) = words.peek() {
        match *word {
            "crate" | "super" => read_path(&mut words, module.to_vec(), &mut found),
            _ => drop(words.next()),
        }
    }
    found
}

fn read_path<'a>(
    words: &mut std::iter::Peekable<impl Iterator<Item = &'a str>>,
    mut path: Vec<String>,
    found: &mut Vec<Vec<String>>,
) {
    match words.next().unwrap() {
        "crate" => path.clear(),
        "super" => drop(path.pop()),
        "{" => {
            while words.next_if_eq(&"}").is_none() {
                read_path(words, path.clone(), found);
                // An alias, or the comma.
                while words
                    .next_if(|word| *word != "}")
                    .is_some_and(|word| word != ",")
                {}
            }
            return;
        }
        name => path.push(name.to_owned()),
    }
    match words.next_if_eq(&"::") {
        Some(_) => read_path(words, path, found),
        None => found.push(path),
    }
}

fn breaches(sources: &BTreeMap<Vec<String>, String>) -> Vec<String> {
    let mut breaches = Vec::new();
    for (parent, text) in sources {
        let Some(rows) = rows(text) else {
            breaches.extend(
                parent
                    .is_empty()
                    .then(|| "its root has no table of modules".into()),
            );
            continue;
        };
        let child_in = |path: &[String]| path.strip_prefix(&parent[..])?.first().cloned();
        for (module, text) in sources {
            let (Some(own), shown) = (child_in(module), module.join("::")) else {
                continue;
            };
            let Some(own_row) = rows.get(&*own) else {
                breaches.push(format!("{shown}: the table lacks {own}"));
                continue;
            };
            for other in imports(module, text)
                .iter()
                .filter_map(|path| child_in(path))
            {
                if other != own && rows.get(&*other).is_some_and(|row| row >= own_row) {
                    breaches.push(format!("{shown} imports {other}, which is not above {own}"));
                }
            }
        }
    }
    breaches.dedup();
    breaches
}

#[test]
fn each_module_imports_only_from_the_rows_above_it() {
    let mut all = Vec::new();
    for program in entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")) {
        let mut found = BTreeMap::new();
        sources(&program, &[], &mut found);
        assert!(found.len() > 1, "{program:?} has no modules");
        all.extend(
            breaches(&found)
                .iter()
                .map(|breach| format!("{}: {breach}", program.display())),
        );
    }
    assert!(all.is_empty(), "\n{}", all.join("\n"));
}

#[test]
fn every_way_of_breaking_the_rule_is_seen() {
    let root = format!(
        "{HEADER}\n//! |---|---|\n//! | `base` | |\n//! | `low`, [`peer`] | |\n//! | `high` | |"
    );
    let check = |module: &str, code: &str| {
        let module = module.split("::").map(String::from).collect();
        breaches(&[(vec![], root.clone()), (module, code.into())].into())
    };
    for code in [
        "use crate::high::Thing;",
        "use crate::{base::{A as B, C}, high};",
        "use super::super::high;",
        "fn f() -> Vec<crate::high::Thing> {}",
    ] {
        assert_eq!(
            check("low::part", code),
            ["low::part imports high, which is not above low"]
        );
    }
    assert_eq!(check("low", "use super::peer;").len(), 1);
    assert_eq!(check("new", ""), ["new: the table lacks new"]);
    assert!(
        check(
            "low::part",
            "/// crate::high\nuse {crate::base::X, super::high};"
        )
        .is_empty()
    );
}
