//! The values of `offcut.toml`. Each is read as its flag is, so `5` and `"5"` are the same, and so are `false` and `"off"`.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use chrono_tz::Tz;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use strum::VariantNames;

/// A single value, as it would be typed after a flag.
#[derive(Deserialize)]
#[serde(untagged, expecting = "write one value here: text in quotes, or a number")]
pub(super) enum Typed {
    Text(String),
    Whole(i64),
    Fraction(f64),
    Switch(bool),
}

impl Typed {
    fn text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Whole(number) => number.to_string(),
            Self::Fraction(number) => number.to_string(),
            Self::Switch(switch) => switch.to_string(),
        }
    }
}

fn word<'de, D: Deserializer<'de>>(reader: D) -> Result<String, D::Error> {
    Ok(match Typed::deserialize(reader)? {
        Typed::Switch(false) => "off".into(),
        other => other.text().trim().into(),
    })
}

pub(super) fn flag<'de, T: FromStr<Err: Display>, D: Deserializer<'de>>(
    reader: D,
) -> Result<Option<T>, D::Error> {
    word(reader)?.parse().map(Some).map_err(D::Error::custom)
}

/// `Some(None)` is off.
pub(super) fn or_off<'de, T: FromStr<Err: Display>, D: Deserializer<'de>>(
    reader: D,
) -> Result<Option<Option<T>>, D::Error> {
    match word(reader)? {
        word if word.eq_ignore_ascii_case("off") => Ok(Some(None)),
        word => word.parse().map(|value| Some(Some(value))).map_err(D::Error::custom),
    }
}

pub(super) fn number_or_off<'de, T: FromStr, D: Deserializer<'de>>(
    reader: D,
) -> Result<Option<Option<T>>, D::Error> {
    let unfit = |word: &str| {
        D::Error::custom(format!("{word:?} is not a number that this setting takes, or \"off\""))
    };
    let parse = |word: String| word.trim_end_matches('%').parse().map_err(|_| unfit(&word));
    or_off(reader)?.flatten().map(parse).transpose().map(Some)
}

pub(super) fn choice<'de, T: FromStr + VariantNames, D: Deserializer<'de>>(
    reader: D,
) -> Result<Option<T>, D::Error> {
    let word = word(reader)?;
    let unknown = |_| D::Error::custom(format!("{word:?} is not one of {}", T::VARIANTS.join(", ")));
    word.parse().map(Some).map_err(unknown)
}

pub(super) fn zone<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<Tz>, D::Error> {
    let word = word(reader)?;
    let unknown =
        |_| D::Error::custom(format!("{word:?} is not a time zone: write one like UTC or Europe/Berlin"));
    Tz::from_str_insensitive(&word).map(Some).map_err(unknown)
}

/// The values of a flag that may be repeated.
#[derive(Deserialize)]
#[serde(untagged, expecting = "write text in quotes, or an array of such")]
enum Repeated {
    One(String),
    Many(Vec<String>),
}

impl From<Repeated> for Vec<String> {
    fn from(repeated: Repeated) -> Self {
        match repeated {
            Repeated::One(one) => vec![one],
            Repeated::Many(many) => many,
        }
    }
}

pub(super) fn list<'de, D: Deserializer<'de>>(reader: D) -> Result<Vec<String>, D::Error> {
    Repeated::deserialize(reader).map(Into::into)
}

/// A table, or the `KEY=VALUE` words of a repeated flag.
pub(super) fn pairs<'de, K: FromStr<Err: Display> + Ord, D: Deserializer<'de>>(
    reader: D,
) -> Result<BTreeMap<K, String>, D::Error> {
    const FORM: &str = "write a table such as { key = \"value\" }, or an array such as [\"key=value\"]";
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Given {
        Table(BTreeMap<String, Typed>),
        Words(Repeated),
    }
    let pairs: Option<Vec<_>> = match Given::deserialize(reader).map_err(|_| D::Error::custom(FORM))? {
        Given::Table(table) => Some(table.into_iter().map(|(key, value)| (key, value.text())).collect()),
        Given::Words(words) => {
            let split =
                |word: &String| word.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned()));
            Vec::from(words).iter().map(split).collect()
        }
    };
    let parse = |(key, value): (String, String)| Ok((key.trim().parse().map_err(D::Error::custom)?, value));
    pairs.ok_or_else(|| D::Error::custom(FORM))?.into_iter().map(parse).collect()
}
