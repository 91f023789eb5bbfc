//! A request on the stream, as it is written and read. Its fields are a released format.

use std::collections::BTreeMap;

use offcut_shared::protocol::text;
use offcut_shared::queue::streams::{Entry, MAX_REQUEST_BYTES};
use offcut_shared::{Code, Error, Result};

const FIELDS: [&str; 3] = ["environment", "key", "sites"];

/// How much of a sender's text a refusal repeats.
const QUOTED_CHARS: usize = 80;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StreamRequest {
    pub environment: String,
    pub key: String,
    /// Sorted, with none repeated. Empty for the whole environment.
    pub sites: Vec<String>,
}

fn malformed(cause: impl Into<String>) -> Error {
    Code::InvalidInput.error(cause)
}

fn check_size(bytes: usize) -> Result<()> {
    if bytes <= MAX_REQUEST_BYTES {
        return Ok(());
    }
    let cause =
        format!("the request is {bytes} bytes long, and the limit is {MAX_REQUEST_BYTES}: name fewer sites");
    Err(Code::BodyTooLarge.error(cause))
}

impl StreamRequest {
    pub fn new(environment: String, key: String, mut sites: Vec<String>) -> Result<Self> {
        text::check("the environment's name", &environment)?;
        text::check("the key", &key)?;
        sites.iter().try_for_each(|site| text::check("a site's name", site))?;
        sites.sort_unstable();
        sites.dedup();
        Ok(Self { environment, key, sites })
    }

    pub fn fields(&self) -> Result<Vec<(&'static str, String)>> {
        let mut fields = vec![("environment", self.environment.clone()), ("key", self.key.clone())];
        fields.extend((!self.sites.is_empty()).then(|| ("sites", serde_json::json!(self.sites).to_string())));
        check_size(fields.iter().map(|(name, value)| name.len() + value.len()).sum())?;
        Ok(fields)
    }

    /// An unknown field is refused, since passing over a misspelt `sites` would clean the whole environment.
    pub(crate) fn read(entry: &Entry) -> Result<Self> {
        check_size(entry.bytes)?;
        let mut given = BTreeMap::new();
        for (name, value) in &entry.fields {
            let Some(name) = FIELDS.into_iter().find(|known| known.as_bytes() == name) else {
                let name = String::from_iter(String::from_utf8_lossy(name).chars().take(QUOTED_CHARS));
                return Err(malformed(format!(
                    "the field {name:?} is unknown: the fields are {}",
                    FIELDS.join(", ")
                )));
            };
            let value =
                str::from_utf8(value).map_err(|_| malformed(format!("the field {name} is not UTF-8")))?;
            if given.insert(name, value).is_some() {
                return Err(malformed(format!("the field {name} is given twice")));
            }
        }
        let required = |name| {
            let missing = || malformed(format!("the field {name} is missing"));
            given.get(name).map(|value| value.to_string()).ok_or_else(missing)
        };
        let sites = match given.get("sites").map(|sites| serde_json::from_str::<Vec<String>>(sites)) {
            None => Vec::new(),
            Some(Ok(sites)) if !sites.is_empty() => sites,
            Some(Ok(_)) => {
                return Err(malformed("sites is empty: leave it out to clean the whole environment"));
            }
            Some(Err(_)) => return Err(malformed(r#"sites is not a JSON array of names, such as ["shop"]"#)),
        };
        Self::new(required("environment")?, required("key")?, sites)
    }
}

/// A field of a request that may be malformed, if it is text that an event can carry.
pub(crate) fn legible_field(entry: &Entry, name: &str) -> Option<String> {
    let (_, value) = entry.fields.iter().find(|(given, _)| given == name.as_bytes())?;
    String::from_utf8(value.clone()).ok().filter(|value| text::check(name, value).is_ok())
}
