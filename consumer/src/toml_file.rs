//! A TOML file that a person wrote, and the lines of its keys.

use std::io::Read;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use offcut_shared::{Code, Result};
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};

pub(crate) const URL_IN_FILE: &str = "the database's URL does not belong in this file: put it in a variable, and write \
                                      the variable's name under [database] as url_env = \"NAME\"";

/// What word processors and chats put in place of a space and of quotes. An editor hardly shows the difference.
const TYPOGRAPHY: [char; 5] = ['\u{a0}', '‘', '’', '“', '”'];
const TYPOGRAPHY_HINT: &str = " (the line has a no-break space or a curly quote: type a plain one)";

/// What a file is meant to be.
#[derive(Clone, Copy)]
pub struct Purpose {
    /// Such as "a source file".
    pub noun: &'static str,
    pub max_mebibytes: u64,
    /// The code of every refusal.
    pub code: Code,
}

#[derive(Clone)]
pub struct TomlFile {
    text: Arc<str>,
    code: Code,
}

impl TomlFile {
    /// Reads UTF-8, or UTF-16 with a byte order mark.
    pub fn read(input: impl Read, Purpose { noun, max_mebibytes, code }: Purpose) -> Result<Self> {
        let (mut text, limit) = (String::new(), max_mebibytes << 20);
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
        let length = decoded.take(limit + 1).read_to_string(&mut text);
        let length = length.map_err(|error| code.error(format!("it cannot be read as text: {error}")))?;
        if length as u64 > limit {
            return Err(code.error(format!("it is over {max_mebibytes} MiB, so it is not {noun}")));
        }
        Ok(Self { text: text.into(), code })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        // The library's own display quotes the line, and a type error the value. Either may be a URL.
        toml::from_str(&self.text).map_err(|error| {
            let cause = match error.message().trim() {
                cause if cause.contains("://") && cause.contains('@') => URL_IN_FILE,
                cause => cause,
            };
            let line = error.span().map(|span| self.line_at(span.start));
            let written = line.and_then(|line| self.text.lines().nth(line as usize - 1)).unwrap_or_default();
            let hint = if written.contains(TYPOGRAPHY) { TYPOGRAPHY_HINT } else { "" };
            self.code.error(format!("{cause}{hint}")).at_line(line)
        })
    }

    /// The line of a key, or else of the table that lacks it.
    pub fn line_of(&self, path: &[&str]) -> Option<u64> {
        let (mut value, mut offset) = (&DeValue::Table(DeTable::parse(&self.text).ok()?.into_inner()), 0);
        for part in path.iter().take_while(|part| !part.is_empty()) {
            let inner = match value {
                DeValue::Table(_) => value.get(*part),
                _ => part.parse::<usize>().ok().and_then(|index| value.get(index)),
            };
            let Some(inner) = inner else { break };
            (value, offset) = (inner.get_ref(), inner.span().start);
        }
        Some(self.line_at(offset))
    }

    fn line_at(&self, offset: usize) -> u64 {
        self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count() as u64 + 1
    }
}
