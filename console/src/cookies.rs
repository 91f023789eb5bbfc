//! The console's cookies. No script can read them, and a form on another site does not send them.

use axum::http::{HeaderMap, HeaderName, header};
use chrono::TimeDelta;

pub const SESSION: &str = "offcut_session";
/// The key of the form for signing in, which has no session to take one from.
pub const SIGN_IN: &str = "offcut_sign_in";

pub fn read<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let lines = headers.get_all(header::COOKIE).into_iter();
    let pairs =
        lines.filter_map(|line| str::from_utf8(line.as_bytes()).ok()).flat_map(|line| line.split(';'));
    pairs.filter_map(|pair| pair.trim().split_once('=')).find(|(own, _)| *own == name).map(|(_, value)| value)
}

/// The header that sets a cookie. The server speaks plain HTTP, so it learns of TLS from the browser or the proxy.
pub fn set(request: &HeaderMap, name: &str, value: &str, lifetime: TimeDelta) -> [(HeaderName, String); 1] {
    let names_https =
        |name: &str| request.get(name).is_some_and(|value| value.as_bytes().starts_with(b"https"));
    let secure = if names_https("origin") || names_https("x-forwarded-proto") { "; Secure" } else { "" };
    let seconds = lifetime.num_seconds();
    [(
        header::SET_COOKIE,
        format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"),
    )]
}
