//! The values of a request's query and form.

use std::fmt::Display;
use std::str::FromStr;

use axum::body::Body;
use axum::http::request::Parts;
use offcut_shared::protocol::paging::Cursor;
use offcut_shared::{Code, Result};

/// Room for a full page of chosen leftovers with long names.
const MAX_FORM_BYTES: usize = 4 << 20;
const MAX_FIELDS: usize = 2000;

/// How many rows a page of a list has.
pub const ROWS: u32 = 100;

/// The field of every form that proves that the console rendered it.
pub const FORM_KEY: &str = "form_key";

#[derive(Clone, Default)]
pub struct Fields(pub Vec<(String, String)>);

impl Fields {
    pub async fn read(parts: &Parts, body: Body) -> Result<Self> {
        let too_large = || {
            let limits = format!("{} MiB and {MAX_FIELDS} fields", MAX_FORM_BYTES >> 20);
            Code::BodyTooLarge.error(format!("the form could not be read: one is at most {limits}"))
        };
        let form = axum::body::to_bytes(body, MAX_FORM_BYTES).await.map_err(|_| too_large())?;
        let query = parts.uri.query().unwrap_or_default().as_bytes();
        let pairs = url::form_urlencoded::parse(query).chain(url::form_urlencoded::parse(&form));
        let pairs = pairs.take(MAX_FIELDS + 1).map(|(name, value)| (name.into_owned(), value.into_owned()));
        let pairs = Vec::from_iter(pairs);
        if pairs.len() > MAX_FIELDS { Err(too_large()) } else { Ok(Self(pairs)) }
    }

    pub fn all<'a>(&'a self, name: &str) -> Vec<&'a str> {
        self.0.iter().filter(|(own, _)| own == name).map(|(_, value)| value.as_str()).collect()
    }

    /// Empty if there is no such field.
    pub fn text(&self, name: &str) -> &str {
        self.all(name).first().copied().unwrap_or_default()
    }

    /// `None` if the field is missing or blank.
    pub fn given(&self, name: &str) -> Option<&str> {
        Some(self.text(name).trim()).filter(|text| !text.is_empty())
    }

    /// An error starts with the field's `label`, and has the field's name as its subject.
    pub fn parsed<T: FromStr<Err: Display>>(&self, name: &str, label: &str) -> Result<Option<T>> {
        let parse = |text: &str| {
            text.parse().map_err(|cause| Code::InvalidInput.error_in(name, format!("{label}: {cause}")))
        };
        self.given(name).map(parse).transpose()
    }

    pub fn required<T: FromStr<Err: Display>>(&self, name: &str, label: &str) -> Result<T> {
        self.parsed(name, label)?
            .ok_or_else(|| Code::InvalidInput.error_in(name, format!("{label}: it is empty")))
    }

    pub fn cursor(&self) -> Cursor {
        Cursor { after: self.given("after").map(Into::into), limit: ROWS }
    }
}
