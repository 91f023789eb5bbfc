//! A store's XML reply. Text is kept exactly, because a key may begin or end with a space.

use std::str::FromStr;

use chrono::{DateTime, Utc};
use percent_encoding::percent_decode_str;
use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use crate::error::{Result, StorageError};

/// No reply nests deeper than five.
const MAX_DEPTH: usize = 16;

#[derive(Default)]
pub struct Element {
    name: Vec<u8>,
    pub text: String,
    /// Whether the `Encoded` attribute says that the text is percent-encoded.
    pub encoded: bool,
    /// Whether this is a listing of S3's which says that its keys are percent-encoded.
    has_encoded_keys: bool,
    children: Vec<Element>,
}

pub fn garbled(what: &str) -> StorageError {
    StorageError::transient(format!(
        "the store sent {what}: check that the endpoint is the store's API, and any proxy before it"
    ))
}

impl Element {
    /// Reads a whole document whose outer element is `name`. One that is cut off is an error.
    pub fn parse(body: &[u8], name: &str) -> Result<Self> {
        let document = Self::read(body).filter(|document| document.name == name.as_bytes());
        let document = document.ok_or_else(|| garbled(&format!("a reply that is not a whole {name}")))?;
        Ok(Self { has_encoded_keys: document.get("EncodingType") == Some("url"), ..document })
    }

    fn read(body: &[u8]) -> Option<Self> {
        let mut reader = Reader::from_str(str::from_utf8(body).ok()?);
        reader.config_mut().expand_empty_elements = true;
        let mut open = vec![Self::default()];
        loop {
            match reader.read_event().ok()? {
                Event::Start(_) if open.len() > MAX_DEPTH => return None,
                Event::Start(start) => open.push(Self::begin(&start)),
                Event::Text(text) => open.last_mut()?.text += &text.decode().ok()?,
                Event::CData(text) => open.last_mut()?.text += &text.decode().ok()?,
                Event::GeneralRef(name) => {
                    open.last_mut()?.text += &unescape(&format!("&{};", name.decode().ok()?)).ok()?;
                }
                Event::End(_) => match (open.pop()?, open.len()) {
                    (document, 1) => return Some(document),
                    (element, _) => open.last_mut()?.children.push(element),
                },
                Event::Eof => return None,
                _ => {}
            }
        }
    }

    fn begin(start: &BytesStart<'_>) -> Self {
        let encoded = matches!(start.try_get_attribute("Encoded"), Ok(Some(flag)) if *flag.value == *b"true");
        Self { name: start.local_name().as_ref().into(), encoded, ..Self::default() }
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &Self> {
        self.children().filter(move |child| child.is(name))
    }

    pub fn children(&self) -> impl Iterator<Item = &Self> {
        self.children.iter()
    }

    pub fn is(&self, name: &str) -> bool {
        self.name == name.as_bytes()
    }

    pub fn number<N: FromStr>(&self, name: &str) -> Option<N> {
        self.get(name)?.parse().ok()
    }

    pub fn time(&self, name: &str) -> Option<DateTime<Utc>> {
        Some(DateTime::parse_from_rfc3339(self.get(name)?).ok()?.to_utc())
    }

    /// A key as this listing of S3's wrote it, which is percent-encoded if the listing says so.
    pub fn key(&self, text: Option<&str>) -> Result<String> {
        match text {
            Some(text) if self.has_encoded_keys => {
                Ok(percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into())
            }
            Some(text) => Ok(text.to_owned()),
            None => Err(garbled("an entry with no key")),
        }
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.all(name).next()
    }

    /// The text of a child, unless that is absent or empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.child(name).map(|child| child.text.as_str()).filter(|text| !text.is_empty())
    }
}
