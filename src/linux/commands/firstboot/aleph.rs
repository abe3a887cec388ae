//! The version of the image that the disk was first written from.

use std::io::ErrorKind;
use std::path::Path;

use ignfetch::failure::Evidence;
use ignfetch::json::{Scanner, Token};

use crate::host::read_start;

const PATH: &str = "/sysroot/.coreos-aleph-version.json";
/// Newer files hold all the labels of a container image.
const LONGEST_FILE: usize = 64 * 1024;

/// Evidence that holds `boot_image`: the version, `none` without the file, or `unknown`.
pub fn evidence() -> Evidence {
    let version = match read_start(Path::new(PATH), LONGEST_FILE) {
        Err(error) if error.kind() == ErrorKind::NotFound => Some("none".into()),
        read => read.ok().and_then(|json| version_in(&json)),
    };
    let mut evidence = Evidence::new();
    evidence.text("boot_image", &version.as_deref().unwrap_or("unknown"));
    evidence
}

/// Older files call it `build`.
fn version_in(json: &[u8]) -> Option<String> {
    top_level_string(json, "version").or_else(|| top_level_string(json, "build"))
}

fn top_level_string(json: &[u8], key: &str) -> Option<String> {
    let (mut is_wanted, mut found) = (false, None);
    // What comes before a syntax error is still worth having.
    let _ = Scanner::starting_at(0).feed(json, &mut |event| {
        if let (true, Token::String(text)) = (is_wanted, event.token) {
            found = text.text().map(|text| text.as_str().to_owned());
        }
        is_wanted = event.depth == 1
            && matches!(event.token, Token::Key(name) if name.text().is_some_and(|name| name == key));
    });
    found.filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_generations_of_the_file_are_read() {
        let cases = [
            (r#"{"build": "43.81.2020", "ref": ""}"#, Some("43.81.2020")),
            (
                r#"{"build":"b","version":"9.6.20251212-1","labels":{"version":"inner"}}"#,
                Some("9.6.20251212-1"),
            ),
            (r#"{"version": "9.6", "ref": "#, Some("9.6")),
            (r#"{"version": null, "ref": "version"}"#, None),
            (r#"{"version": ["9.6"]}"#, None),
            ("", None),
        ];
        for (json, version) in cases {
            assert_eq!(version_in(json.as_bytes()).as_deref(), version, "{json}");
        }
    }
}
