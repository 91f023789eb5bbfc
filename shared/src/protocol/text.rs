//! Users' text: what may be stored, and how it is shown.

use std::borrow::Cow;

use crate::{Code, Result};

/// The longest name of a site or a table, and the longest reason, status or key.
pub const MAX_TEXT_BYTES: usize = 1024;

const MAX_PLAIN_BYTES: usize = 100;

/// Refuses text that is blank, too long, or holds NUL. Everything else is stored as it is.
pub fn check(what: &str, text: &str) -> Result<()> {
    let cause = if text.trim().is_empty() {
        "is empty".to_owned()
    } else if text.len() > MAX_TEXT_BYTES {
        format!("is {} bytes long, and the limit is {MAX_TEXT_BYTES}", text.len())
    } else if text.contains('\0') {
        "holds a NUL character".to_owned()
    } else {
        return Ok(());
    };
    Err(Code::InvalidInput.error(format!("{what} {cause}")))
}

/// Refuses a name that could not stand as it is in a URL, a metric or a command to paste.
pub fn check_plain(what: &str, name: &str) -> Result<()> {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if is_plain && name.len() <= MAX_PLAIN_BYTES {
        return Ok(());
    }
    Err(Code::InvalidInput.error(format!(
        "{what} is up to {MAX_PLAIN_BYTES} letters, digits, dots, dashes and underscores, and starts with a \
         letter or digit"
    )))
}

/// Spells out the characters that would start a new log line, drive a terminal or reorder text.
pub fn printable(text: &str) -> Cow<'_, str> {
    let hidden = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(hidden) {
        return Cow::Borrowed(text);
    }
    text.chars().map(|c| if hidden(c) { c.escape_default().collect() } else { String::from(c) }).collect()
}

/// A server's URL without its user, password or query.
pub fn address(url: &str) -> String {
    // A URL with a user and no host names a socket among its settings.
    match url::Url::parse(&url.replacen("@/", "@localhost/", 1)) {
        // An unescaped `/`, `?` or `#` in a password moves the rest of it out of the authority.
        Ok(parsed) if !parsed[url::Position::BeforePath..].contains('@') => {
            format!("{}://{}", parsed.scheme(), &parsed[url::Position::BeforeHost..url::Position::AfterPath])
        }
        _ => "the given URL".to_owned(),
    }
}
