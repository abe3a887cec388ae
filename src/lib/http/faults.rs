//! The failures that a reply, or the lack of one, stands for.

use crate::failure::{Clue, Code, Fact, Failure, State};

pub(super) fn malformed(reason: &'static str) -> Failure {
    Failure::new(Code::HttpMalformed).text("reason", reason)
}

/// For a status that is not the one that was hoped for.
pub(crate) fn failure_of(status: u16) -> Failure {
    let failure = match status {
        500.. => Failure::new(Code::Http5xx),
        404 => Failure::new(Code::HttpNotFound),
        401 | 403 => Failure::new(Code::HttpDenied),
        408 | 429 => Failure::new(Code::Http4xx).starting_as(State::Waiting),
        400.. => Failure::new(Code::Http4xx),
        300.. => Failure::new(Code::HttpRedirectRefused).text("reason", "it names no place to go"),
        _ => malformed("its status is neither 200 nor an error"),
    };
    failure.with(Fact::Status, status)
}

pub(crate) fn closed_before_reply() -> Failure {
    Failure::new(Code::BodyTruncated)
        .with(Fact::Bytes, 0)
        .noting(Clue::NoReply)
}
