//! The URLs of Postgres and MySQL, as their own clients and hosting services write them.
//!
//! The driver passes over a setting that it does not know, and may then connect without the TLS that was asked for. So
//! each setting is translated for it here, or refused. An error continues a sentence that begins with what holds the
//! URL, and quotes no value.

use std::str::FromStr;

use sqlx::ConnectOptions;
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

/// What differs between the two kinds of URL.
struct Dialect {
    scheme: &'static str,
    /// The settings that the driver knows, with every spelling of each that people use. The driver's own comes first.
    settings: &'static [&'static [&'static str]],
    /// Settings with the values that ask for nothing.
    idle: &'static [(&'static str, &'static str)],
    /// What `ssl=true` and `ssl=false` mean for `sslmode`.
    modes: [&'static str; 2],
}

const POSTGRES: Dialect = Dialect {
    scheme: "postgres",
    settings: &[
        &["sslmode", "ssl-mode"],
        &["sslrootcert", "ssl-root-cert", "ssl-ca"],
        &["sslcert", "ssl-cert"],
        &["sslkey", "ssl-key"],
        &["host"],
        &["hostaddr"],
        &["port"],
        &["dbname"],
        &["user"],
        &["password"],
        &["options"],
        &["application_name"],
        &["statement-cache-capacity"],
    ],
    idle: &[
        ("channel_binding", "disable"),
        ("channel_binding", "prefer"),
        ("gssencmode", "disable"),
        ("gssencmode", "prefer"),
        ("target_session_attrs", "any"),
    ],
    modes: ["require", "disable"],
};

const MYSQL: Dialect = Dialect {
    scheme: "mysql",
    settings: &[
        &["sslmode", "ssl-mode", "ssl_mode", "sslMode"],
        &["sslca", "ssl-ca", "ssl_ca"],
        &["sslcert", "ssl-cert", "ssl_cert"],
        &["sslkey", "ssl-key", "ssl_key"],
        &["socket", "unix_socket", "socketPath"],
        &["tls-sni-servername"],
        &["charset"],
        &["collation"],
        &["timezone", "time-zone"],
        &["statement-cache-capacity"],
    ],
    idle: &[],
    modes: ["required", "disabled"],
};

/// Stands in for a host that the URL leaves out, since no URL with a user may lack one.
const NO_HOST: &str = "localhost";

struct Parsed {
    url: Url,
    lacks_host: bool,
    /// Each under the driver's name for it.
    settings: Vec<(String, String)>,
}

impl Parsed {
    fn new(text: &str, dialect: &Dialect) -> Result<Self, String> {
        let malformed = || {
            format!(
                "is malformed: write {}://USER:PASSWORD@HOST:PORT/DATABASE, with any punctuation in the password percent-encoded",
                dialect.scheme
            )
        };
        let start = text.find("://").ok_or_else(malformed)? + "://".len();
        let end = text[start..].find(['/', '?']).map_or(text.len(), |length| start + length);
        let host = text[start..end].rfind('@').map_or(start, |at| start + at + 1);
        let lacks_host = host == end || text[host..].starts_with(':');
        let url = Url::parse(&format!(
            "{}{}{}",
            &text[..host],
            if lacks_host { NO_HOST } else { "" },
            &text[host..]
        ));
        // What follows a `#` or comes before a stray `@` is part of a password, and must not be named as a setting.
        let is_whole =
            |url: &Url| url.fragment().is_none() && !url.query_pairs().any(|(name, _)| name.contains('@'));
        let mut parsed =
            Self { url: url.ok().filter(is_whole).ok_or_else(malformed)?, lacks_host, settings: Vec::new() };
        for (name, value) in Vec::from_iter(parsed.url.query_pairs().into_owned()) {
            parsed.add(&name, value, dialect)?;
        }
        Ok(parsed)
    }

    fn add(&mut self, name: &str, value: String, dialect: &Dialect) -> Result<(), String> {
        let known =
            dialect.settings.iter().find(|spellings| spellings.contains(&name)).map(|spellings| spellings[0]);
        let (name, value) = match (known, name, value.to_ascii_lowercase().as_str()) {
            (Some(known), ..) => (known, value),
            (_, "ssl", "true" | "1") => ("sslmode", dialect.modes[0].into()),
            (_, "ssl", "false" | "0") => ("sslmode", dialect.modes[1].into()),
            _ if name.starts_with("options[") && dialect.scheme == POSTGRES.scheme => (name, value),
            _ if dialect.idle.contains(&(name, &value)) => return Ok(()),
            _ => {
                let known = Vec::from_iter(dialect.settings.iter().map(|spellings| spellings[0])).join(", ");
                return Err(format!(
                    "has the setting {name:?}, which Offcut cannot honour: remove it. It knows {known}"
                ));
            }
        };
        if name != "options" && self.get(name).is_some_and(|earlier| !earlier.eq_ignore_ascii_case(&value)) {
            return Err(format!("gives {name} twice, with different values: keep one"));
        }
        self.settings.push((name.into(), value));
        Ok(())
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.settings.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    fn options<O: ConnectOptions>(&self, modes: &str) -> Result<O, String> {
        let mut url = self.url.clone();
        url.query_pairs_mut().clear().extend_pairs(&self.settings);
        O::from_url(&url)
            .map_err(|_| format!("has a setting with a value that it cannot have: sslmode is {modes}"))
    }
}

pub fn postgres(url: &str) -> Result<PgConnectOptions, String> {
    let mut parsed = Parsed::new(url, &POSTGRES)?;
    if !parsed.url.scheme().starts_with(POSTGRES.scheme) {
        return Err("is malformed: it must begin with postgres://".into());
    }
    if parsed.lacks_host && parsed.get("host").is_none() {
        parsed.settings.push(("host".into(), PgConnectOptions::new().get_host().into()));
    }
    // As in libpq, the system's roots go with a full check, and naming any root turns on the check of the certificate.
    let (has_root, uses_system) =
        (parsed.get("sslrootcert").is_some(), parsed.get("sslrootcert") == Some("system"));
    parsed.settings.retain(|(name, _)| !(uses_system && name == "sslrootcert"));
    let options: PgConnectOptions =
        parsed.options("disable, allow, prefer, require, verify-ca or verify-full")?;
    let mode = match options.get_ssl_mode() {
        _ if uses_system => PgSslMode::VerifyFull,
        PgSslMode::Require if has_root => PgSslMode::VerifyCa,
        mode => mode,
    };
    // PgBouncer refuses a connection that begins by setting `extra_float_digits`.
    Ok(options.ssl_mode(mode).extra_float_digits(None).application_name("offcut").disable_statement_logging())
}

pub fn mysql(url: &str) -> Result<MySqlConnectOptions, String> {
    let mut parsed = Parsed::new(url, &MYSQL)?;
    // As in MySQL's own client, naming an authority turns on the check of the certificate.
    if parsed.get("sslca").is_some() && parsed.get("sslmode").is_none_or(is_only_required) {
        parsed.settings.push(("sslmode".into(), "verify_ca".into()));
    }
    let options: MySqlConnectOptions =
        parsed.options("disabled, preferred, required, verify_ca or verify_identity")?;
    Ok(options.disable_statement_logging())
}

fn is_only_required(mode: &str) -> bool {
    matches!(MySqlSslMode::from_str(mode), Ok(MySqlSslMode::Required))
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use super::*;

    #[test]
    fn a_url_may_have_a_socket_and_no_host() {
        let socket = Some(PathBuf::from("/cloudsql/p:r:i"));
        for url in
            ["postgres://u:p@/db?host=/cloudsql/p:r:i", "postgresql://u@:5432/db?host=%2Fcloudsql%2Fp:r:i"]
        {
            let options = postgres(url).unwrap();
            assert_eq!(
                (options.get_socket(), options.get_username(), options.get_database()),
                (socket.as_ref(), "u", Some("db"))
            );
        }
        assert_eq!(
            mysql("mysql://u:p@/db?unix_socket=/cloudsql/p:r:i").unwrap().get_socket(),
            socket.as_ref()
        );
    }

    #[test]
    fn every_way_of_asking_for_tls_gets_it() {
        for (query, mode) in [
            ("ssl=true", "Require"),
            ("sslmode=require&channel_binding=prefer", "Require"),
            ("sslmode=require&sslrootcert=ca.pem", "VerifyCa"),
            ("sslrootcert=system", "VerifyFull"),
        ] {
            assert_eq!(
                format!("{:?}", postgres(&format!("postgres://h/db?{query}")).unwrap().get_ssl_mode()),
                mode
            );
        }
        for (query, mode) in [
            ("ssl=True", "Required"),
            ("ssl_mode=VERIFY_IDENTITY", "VerifyIdentity"),
            ("ssl_ca=ca.pem", "VerifyCa"),
        ] {
            assert_eq!(
                format!("{:?}", mysql(&format!("mysql://h/db?{query}")).unwrap().get_ssl_mode()),
                mode
            );
        }
    }

    #[test]
    fn what_cannot_be_honoured_is_refused_and_no_secret_is_quoted() {
        for (url, cause) in [
            ("postgres://h/db?channel_binding=require", "\"channel_binding\""),
            ("postgres://h/db?sslpassword=hunter2", "\"sslpassword\""),
            ("postgres://h/db?sslmode=hunter2", "verify-full"),
            ("postgres://h/db?ssl=true&sslmode=disable", "twice"),
            ("postgres://u:1?hunter2@h/db", "malformed"),
            ("mysql://h/db?tls=true", "\"tls\""),
            ("mysql://h/db?ssl={\"ca\":\"hunter2\"}", "\"ssl\""),
        ] {
            let refusal =
                if url.starts_with("mysql") { mysql(url).err() } else { postgres(url).err() }.unwrap();
            assert!(refusal.contains(cause) && !refusal.contains("hunter2"), "{url}: {refusal}");
        }
    }
}
