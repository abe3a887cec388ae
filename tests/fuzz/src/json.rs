//! The JSON scanner, held against `serde_json`.

use ignfetch::json::{Event, Scanner, Span, SyntaxError, Token, Unescape};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::codecs::collect;
use crate::split::{Split, however_split};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    OpenObject,
    OpenArray,
    Close,
    /// A key too.
    String,
    Other,
}

/// Says whether the input is JSON.
pub fn scanner(input: &[u8]) -> bool {
    let (tokens, result) = however_split(input, |split| scan(input, split));
    // While it skips, serde_json has Go's habits: any bytes, surrogates and exponents pass.
    let skipped = serde_json::from_slice::<IgnoredAny>(input);
    if result != Err(SyntaxError::TooDeep) {
        assert_eq!(
            result.is_ok(),
            skipped.is_ok(),
            "{result:?}, but {skipped:?}"
        );
    }
    // A bare number has no event, since no byte ends it.
    if let Ok(value) = serde_json::from_slice::<Value>(input)
        && !value.is_number()
    {
        let mut tokens = tokens
            .iter()
            .map(|&(kind, Span { start, end }, _)| (kind, &input[start as usize..end as usize]));
        assert_eq!(rebuild(&mut tokens), Some(value));
    }
    result.is_ok()
}

type Tokens = Vec<(Kind, Span, Option<String>)>;

fn scan(input: &[u8], split: Split) -> (Tokens, Result<(), SyntaxError>) {
    let (mut scanner, mut tokens) = (Scanner::default(), Vec::new());
    let visit = &mut |event: Event<'_>| {
        let (kind, text) = match event.token {
            Token::OpenObject => (Kind::OpenObject, None),
            Token::OpenArray => (Kind::OpenArray, None),
            Token::Close => (Kind::Close, None),
            Token::Key(short) | Token::String(short) => (Kind::String, short.text()),
            Token::Number(short) => (Kind::Other, short.text()),
            Token::Bool(_) | Token::Null => (Kind::Other, None),
        };
        tokens.push((kind, event.span, text.map(|text| text.as_str().into())));
    };
    let fed = split
        .apply(input)
        .into_iter()
        .try_for_each(|piece| scanner.feed(piece, visit));
    (tokens, fed.and_then(|()| scanner.finish()))
}

/// `None` at the end of a container.
fn rebuild(tokens: &mut dyn Iterator<Item = (Kind, &[u8])>) -> Option<Value> {
    Some(match tokens.next()? {
        (Kind::Close, _) => return None,
        (Kind::OpenArray, _) => std::iter::from_fn(|| rebuild(tokens)).collect(),
        (Kind::OpenObject, _) => {
            let member = || Some((rebuild(tokens)?.as_str()?.to_owned(), rebuild(tokens)?));
            Value::Object(std::iter::from_fn(member).collect())
        }
        (Kind::String, quoted) => unescaped(&quoted[1..quoted.len() - 1]).into(),
        (Kind::Other, text) => serde_json::from_slice(text).expect("a whole token"),
    })
}

fn unescaped(inside: &[u8]) -> String {
    let text = however_split(inside, |split| {
        collect(|emit| {
            let mut unescape = Unescape::default();
            split
                .apply(inside)
                .into_iter()
                .try_for_each(|piece| unescape.feed(piece, emit))?;
            unescape.finish(emit)
        })
    });
    String::from_utf8(text.expect("unescaping cannot fail")).expect("UTF-8")
}
