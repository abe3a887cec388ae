//! The fault lies in a parent document on the server, which the machine has already fetched.

use std::rc::Rc;

use ignfetch::failure::Code;
use kit::{Value, json};

use crate::fault::{MINUTE, Millis};
use crate::machine::{Boot, boot};
use crate::scenario::{
    Answer, CA_PATH, POINTER_PATH, Request, Scenario, document, forged, pinned, referring, url,
};
use crate::world::pki;

const PARENT: &str = "/parent.ign";
const CHILD: &str = "/child.ign";
const MENDED_AT: Millis = 15 * MINUTE;

fn child() -> String {
    document(100)
}

fn right_reference() -> Value {
    pinned(&url(true, true, CHILD), &child())
}

fn boot_from_parent(serve: impl Fn(&Request) -> Answer + 'static) -> Boot {
    let pointer = referring("replace", json!({"source": url(true, true, PARENT)}));
    let cmdline = format!("ignfetch.ca={}", CA_PATH);
    let serve = Rc::new(serve);
    // The parent may be the source itself, for which an empty document is allowed.
    let [through_pointer, as_source] =
        [POINTER_PATH.into(), url(true, true, PARENT)].map(|source| {
            let serve = serve.clone();
            boot(&Scenario {
                source,
                pointer: pointer.clone(),
                cmdline: cmdline.clone(),
                serve: Box::new(move |request| serve(request)),
                ..Scenario::of_pool("worker")
            })
        });
    assert_eq!(
        (through_pointer.codes(), &through_pointer.published),
        (as_source.codes(), &as_source.published)
    );
    as_source
}

#[track_caller]
fn assert_is_mended(boot: &Boot, code: Code) {
    assert_eq!(boot.codes(), [code]);
    assert_eq!(boot.published, Some(child().into()));
    assert!(
        (MENDED_AT..MENDED_AT + MINUTE).contains(&boot.done().at),
        "{:?}",
        boot.done()
    );
}

#[test]
fn mending_a_parent_on_the_server_mends_the_machine() {
    for (wrong_reference, code) in [
        (
            pinned(&url(true, true, CHILD), &forged(&child())),
            Code::HashMismatch,
        ),
        (
            json!({"source": url(true, true, "/typo.ign")}),
            Code::HttpNotFound,
        ),
        (
            json!({"source": "https://typo.demo.test/"}),
            Code::DnsNxdomain,
        ),
        (json!({"source": "data:,no"}), Code::BodyJsonSyntax),
    ] {
        let boot = boot_from_parent(move |request| match request.path.as_str() {
            PARENT if request.at < MENDED_AT => {
                Answer::ok(referring("replace", wrong_reference.clone()))
            }
            PARENT => Answer::ok(referring("replace", right_reference())),
            CHILD => Answer::ok(child()),
            _ => Answer::status(404),
        });
        assert_is_mended(&boot, code);
    }
}

#[test]
fn a_parent_that_can_be_had_only_once_is_kept() {
    let used_up = [
        Answer::status(403),
        Answer::status(410),
        Answer::status(204),
        Answer::ok("<html>This link was used</html>"),
    ];
    for used_up in used_up {
        let boot = boot_from_parent(move |request| match request.path.as_str() {
            PARENT if request.earlier == 0 => Answer::ok(referring("replace", right_reference())),
            PARENT => used_up.clone(),
            _ if request.at < MENDED_AT => Answer::status(404),
            _ => Answer::ok(child()),
        });
        assert_is_mended(&boot, Code::HttpNotFound);
        assert!(
            boot.log
                .requests
                .iter()
                .any(|request| request.path == PARENT && request.earlier > 0)
        );
    }
}

#[test]
fn a_source_that_is_empty_while_it_is_being_mended_is_not_taken_for_no_config() {
    for (first, code) in [
        (Answer::status(404), Code::HttpNotFound),
        (Answer::ok("{"), Code::BodyJsonSyntax),
        (Answer::ok([0; 512]), Code::BodyEmpty),
    ] {
        let boot = boot(&Scenario {
            source: url(false, true, CHILD),
            serve: Box::new(move |request| match request.earlier {
                0 => first.clone(),
                _ if request.at < MENDED_AT => Answer::ok(""),
                _ => Answer::ok(child()),
            }),
            ..Scenario::of_pool("worker")
        });
        assert!(boot.codes().contains(&code) && boot.codes().contains(&Code::BodyEmpty));
        assert_eq!(boot.published, Some(child().into()));
    }
}

#[test]
fn a_mended_parent_gives_its_new_child_a_fresh_start() {
    let boot = boot_from_parent(|request| match request.path.as_str() {
        PARENT if request.at < MENDED_AT => Answer::ok(referring(
            "replace",
            json!({"source": url(true, true, "/typo.ign")}),
        )),
        PARENT => {
            let parent = referring("replace", right_reference());
            Answer::ok(parent.replace(r#""version""#, r#""timeouts":{"httpTotal":60},"version""#))
        }
        CHILD => Answer::ok(child()),
        _ => Answer::status(404),
    });
    assert_is_mended(&boot, Code::HttpNotFound);
}

#[test]
fn replacing_a_remote_ca_mends_the_machine() {
    let stale = kit::pki::Authority::new("stale").pem().to_owned();
    let authorities = json!({"certificateAuthorities": [{"source": url(false, true, CA_PATH)}]});
    let config = json!({"replace": right_reference()});
    let section = json!({"version": "3.3.0", "config": config, "security": {"tls": authorities}});
    let boot = boot(&Scenario {
        pointer: json!({ "ignition": section }).to_string(),
        serve: Box::new(move |request| match request.path.as_str() {
            CA_PATH if request.at < MENDED_AT => Answer::ok(stale.clone()),
            CA_PATH => Answer::ok(pki::get().ca_pem.clone()),
            _ => Answer::ok(child()),
        }),
        ..Scenario::of_pool("worker")
    });
    assert_is_mended(&boot, Code::CertUnknownCa);
}
