//! The style sheet, the script and the icon. They are in the binary, and a page fetches nothing else.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::charts;

/// The name, the type and the parts of each asset.
const ASSETS: [(&str, &str, &[&str]); 3] = [
    ("console.css", "text/css; charset=utf-8", &[charts::STYLE, include_str!("console.css")]),
    ("console.js", "text/javascript; charset=utf-8", &[include_str!("console.js")]),
    ("icon.svg", "image/svg+xml", &[include_str!("icon.svg")]),
];

static VERSION: LazyLock<u64> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    ASSETS.hash(&mut hasher);
    hasher.finish()
});

/// The address changes with the assets, so a browser may cache them.
pub fn address(name: &str) -> String {
    format!("/assets/{name}?v={:x}", *VERSION)
}

pub async fn serve(Path(name): Path<String>) -> Response {
    match ASSETS.into_iter().find(|(own, ..)| *own == name) {
        Some((_, kind, parts)) => {
            ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=3600")], parts.concat())
                .into_response()
        }
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
