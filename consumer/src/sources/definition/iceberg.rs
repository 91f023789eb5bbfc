//! The source file's `[iceberg]` parts, each of which is one catalog.

use std::fmt;

use offcut_shared::protocol::text;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use url::Url;

use super::{Fault, is_variable};

const USUAL_TABLE: &str = "iceberg_tables";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::sources) enum Protocol {
    #[serde(alias = "jdbc", alias = "SQL", alias = "JDBC")]
    Sql,
    #[serde(alias = "REST")]
    Rest,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::sources) struct Iceberg {
    pub catalog: Protocol,
    /// For a SQL catalog that is not in the source's own database.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url_env: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    table: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uri: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warehouse: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_env: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credential_env: Option<String>,
    #[serde(alias = "oauth2-server-uri", skip_serializing_if = "Option::is_none")]
    pub oauth2_server_uri: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
}

impl Iceberg {
    pub fn table(&self) -> &str {
        self.table.as_deref().unwrap_or(USUAL_TABLE)
    }

    /// What people call the catalog. It also tells the catalogs of one source apart.
    pub fn name(&self) -> String {
        let (name, detail) = match &self.uri {
            Some(uri) => (text::address(uri), &self.warehouse),
            None => (self.table().to_owned(), &self.url_env),
        };
        detail.iter().fold(name, |name, detail| format!("{name}, {detail}"))
    }

    pub(super) fn check(&self, number: usize, has_database: bool) -> Result<(), Fault> {
        let refuse = |key: &str, cause: String| Err(Fault::at(&format!("iceberg.{number}.{key}"), cause));
        let addresses = [("uri", &self.uri), ("oauth2_server_uri", &self.oauth2_server_uri)];
        let secrets = [("token_env", &self.token_env), ("credential_env", &self.credential_env)];
        let of_sql = [("url_env", &self.url_env), ("table", &self.table)];
        let of_rest = [addresses, secrets, [("warehouse", &self.warehouse), ("scope", &self.scope)]].concat();
        let (others, kind) =
            if self.catalog == Protocol::Sql { (&of_rest[..], "rest") } else { (&of_sql[..], "sql") };
        if let Some((key, _)) = others.iter().find(|(_, value)| value.is_some()) {
            return refuse(key, format!("`{key}` goes only with catalog = \"{kind}\""));
        }
        for (key, name) in secrets.into_iter().chain([of_sql[0]]) {
            if name.as_ref().is_some_and(|name| !is_variable(name)) {
                return refuse(
                    key,
                    format!("{key} is a variable's name, and no secret belongs in this file"),
                );
            }
        }
        let is_plain = |url: Url| {
            matches!(url.scheme(), "http" | "https")
                && (url.username(), url.password(), url.query(), url.fragment()) == ("", None, None, None)
        };
        for (key, address) in addresses {
            if address.as_ref().is_some_and(|address| !Url::parse(address).is_ok_and(is_plain)) {
                return refuse(
                    key,
                    format!("`{key}` is an http or https address, with no password and no query"),
                );
            }
        }
        match self.catalog {
            Protocol::Sql if !has_database && self.url_env.is_none() => {
                refuse("catalog", "a SQL catalog needs a [database] part with url_env".into())
            }
            Protocol::Rest if self.uri.is_none() => refuse("catalog", "a REST catalog needs `uri`".into()),
            _ if self.token_env.is_some() && self.credential_env.is_some() => {
                refuse("token_env", "give either `token_env` or `credential_env`".into())
            }
            _ => Ok(()),
        }
    }
}

/// Takes `[iceberg]`, or `[[iceberg]]` any number of times. An untagged enum would lose the cause of a mistake in one.
pub(super) fn parts<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Iceberg>, D::Error> {
    struct Parts;

    impl<'de> Visitor<'de> for Parts {
        type Value = Vec<Iceberg>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an [iceberg] part")
        }

        fn visit_map<A: MapAccess<'de>>(self, one: A) -> Result<Self::Value, A::Error> {
            Ok(vec![Iceberg::deserialize(MapAccessDeserializer::new(one))?])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, many: A) -> Result<Self::Value, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(many))
        }
    }
    from.deserialize_any(Parts)
}
