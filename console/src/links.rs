//! The console's addresses. A name that may hold any character travels in the query, where no proxy rewrites it.

use url::form_urlencoded::Serializer;
use uuid::Uuid;

/// Leaves out the fields that are empty.
pub fn with(path: &str, fields: &[(&str, &str)]) -> String {
    let given = fields.iter().filter(|(_, value)| !value.is_empty());
    match Serializer::new(String::new()).extend_pairs(given).finish() {
        query if query.is_empty() => path.into(),
        query => format!("{path}{}{query}", if path.contains('?') { '&' } else { '?' }),
    }
}

/// `rest` is empty, or starts with a slash.
pub fn environment(name: &str, rest: &str) -> String {
    format!("/environments/{name}{rest}")
}

pub fn run(id: Uuid, rest: &str) -> String {
    format!("/runs/{id}{rest}")
}

pub fn site(env: &str, name: &str, rest: &str) -> String {
    with(&environment(env, &format!("/site{rest}")), &[("name", name)])
}

pub fn policy(name: &str) -> String {
    with("/policy", &[("name", name)])
}

pub fn why(env: &str, location: &str) -> String {
    with(&environment(env, "/why"), &[("location", location)])
}

/// An address that a request gave to return to, or the home page if a browser could take it for another site's.
pub fn local(address: &str) -> &str {
    let is_plain = address.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && address.starts_with('/') && !address.starts_with("//") { address } else { "/" }
}
