//! The ways in which a database may spell a file's name.

use std::borrow::Cow;
use std::sync::LazyLock;

use caseless::Caseless;
use encoding_rs::WINDOWS_1252;
use percent_encoding::percent_decode;
use regex::bytes::{Captures, Regex};
use unicode_normalization::UnicodeNormalization;

/// How many layers of escapes are undone, as in a URL in HTML in JSON in an array.
const MAX_LAYERS: usize = 5;

/// Writes text in the one form in which names are compared: without case, in one Unicode form, and with `+` as a space.
///
/// Quotes and backslashes are dropped, since SQL, CSV, PHP and Markdown escape by adding those. So is NUL, which lies
/// between the letters of UTF-16. A byte that is not UTF-8 is read as Latin-1. Any white space is one space, since YAML
/// and editors break a long line there.
pub(super) fn fold(text: &[u8], folded: &mut Vec<u8>) {
    if text.is_ascii() {
        return fold_ascii(text, folded);
    }
    let letters = text
        .utf8_chunks()
        .flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().iter().map(|&byte| char::from(byte))));
    fold_ascii(String::from_iter(letters.nfkd().default_case_fold().nfkd()).as_bytes(), folded);
}

/// The part of [`fold`] that is enough to find a name which is all ASCII.
pub(super) fn fold_ascii(text: &[u8], folded: &mut Vec<u8>) {
    folded.clear();
    folded.extend(text.iter().filter_map(|&byte| match byte {
        b'"' | b'\'' | b'\\' | 0 => None,
        b'+' | b'\t' | b'\n' | b'\r' => Some(b' '),
        _ => Some(byte.to_ascii_lowercase()),
    }));
    folded.dedup_by(|byte, before| (*byte, *before) == (b' ', b' '));
}

/// Every other text that this one is an escaped form of. The layers are undone in every order, because a name may
/// itself hold what looks like an escape.
pub(super) fn unescaped(text: &[u8]) -> Vec<Vec<u8>> {
    let mut found: Vec<Vec<u8>> = Vec::new();
    if !text.iter().any(|byte| matches!(byte, b'%' | b'&' | b'=' | b'\\' | 0xc3)) {
        return found;
    }
    let (mut layer, mut layers) = (one_layer_off(text), 1);
    while !layer.is_empty() {
        let known = found.len();
        for text in layer {
            if !found.contains(&text) {
                found.push(text);
            }
        }
        layer = found[known..]
            .iter()
            .filter(|_| layers < MAX_LAYERS)
            .flat_map(|text| one_layer_off(text))
            .collect();
        layers += 1;
    }
    found
}

fn one_layer_off(text: &[u8]) -> Vec<Vec<u8>> {
    let html = htmlize::unescape_bytes_in(text, htmlize::Context::General);
    let common = [percent_decode(text).into(), html, without_backslashes(text)];
    let rare = [read_again_as_utf8(text), without_quoted_printable(text), without_code_points(text)];
    common.into_iter().chain(rare).filter(|other| **other != *text).map(Cow::into_owned).collect()
}

fn hexadecimal(escape: &Captures) -> Option<u32> {
    let digits = escape.iter().skip(1).flatten().next()?;
    u32::from_str_radix(str::from_utf8(digits.as_bytes()).ok()?, 16).ok()
}

/// A stored email has `=C3=A9` for `é`, and `=` where it breaks a line.
fn without_quoted_printable(text: &[u8]) -> Cow<'_, [u8]> {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"=(?:([0-9A-F]{2})|\r?\n)").expect("the pattern is valid"));
    ESCAPE.replace_all(text, |escape: &Captures| Vec::from_iter(hexadecimal(escape).map(|byte| byte as u8)))
}

/// Undoes the `%u00E9` of JavaScript's `escape`, the `\e9 ` of CSS, and a backslash that continues a line.
fn without_code_points(text: &[u8]) -> Cow<'_, [u8]> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"%u([[:xdigit:]]{4})|\\([[:xdigit:]]{1,6}) ?|\\\r?\n *").expect("the pattern is valid")
    });
    ESCAPE.replace_all(text, |escape: &Captures| {
        String::from_iter(hexadecimal(escape).and_then(char::from_u32))
    })
}

/// An application that talks Latin-1 to MySQL stores `é` as `Ã©`, and gets the right bytes back.
fn read_again_as_utf8(text: &[u8]) -> Cow<'_, [u8]> {
    let encoded =
        str::from_utf8(text).ok().filter(|_| text.contains(&0xc3)).map(|text| WINDOWS_1252.encode(text));
    match encoded {
        Some((bytes, ..)) if bytes.utf8_chunks().any(|chunk| !chunk.valid().is_ascii()) => bytes,
        _ => text.into(),
    }
}

/// Undoes the escapes of JSON, of Python's and YAML's strings, and of Postgres's arrays and bytes. A value is rarely
/// one whole string of any of these, so their parsers do not apply.
fn without_backslashes(text: &[u8]) -> Cow<'_, [u8]> {
    if !text.contains(&b'\\') {
        return text.into();
    }
    let (mut plain, mut rest) = (Vec::with_capacity(text.len()), text);
    while let Some(at) = rest.iter().position(|&byte| byte == b'\\') {
        plain.extend(&rest[..at]);
        rest = &rest[at + 1..];
        let number = |start: usize, digits: usize, radix: u32| {
            let digits = rest.get(start..start + digits)?;
            digits.iter().try_fold(0, |sum, &digit| Some(sum * radix + char::from(digit).to_digit(radix)?))
        };
        let letter = |code: u32| Some(char::from_u32(code)?.to_string().into_bytes());
        let pair = || {
            let units = [number(1, 4, 16)?, number(7, 4, 16).filter(|_| rest[5..].starts_with(b"\\u"))?];
            letter(char::decode_utf16(units.map(|unit| unit as u16)).next()?.ok()?.into())
        };
        let escape = match rest.first() {
            Some(b'u') => number(1, 4, 16).and_then(letter).zip(Some(5)).or_else(|| pair().zip(Some(11))),
            Some(b'U') => number(1, 8, 16).and_then(letter).zip(Some(9)),
            Some(b'x') => number(1, 2, 16).map(|byte| (vec![byte as u8], 3)),
            Some(b'0'..=b'3') => number(0, 3, 8).map(|byte| (vec![byte as u8], 3)),
            Some(short) => {
                let known = b"\\tnrbf".iter().position(|known| known == short);
                known.map(|at| (vec![b"\\\t\n\r\x08\x0c"[at]], 1))
            }
            None => None,
        };
        let (bytes, length) = escape.unwrap_or_default();
        plain.extend(bytes);
        rest = &rest[length..];
    }
    plain.extend(rest);
    plain.into()
}
