//! What can go wrong, sorted by what the caller should do about it.

use offcut_rules::{policy::PolicyError, root::LocationError, span::SpanError};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// Bad input. Nothing changed.
    #[error("{0}")]
    Invalid(String),
    /// A token lacks the right. Nothing changed.
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    /// The present state does not allow it. Nothing changed.
    #[error("{0}")]
    Refused(String),
    /// A server or store did not answer. Trying again may help.
    #[error("{0}")]
    Unavailable(String),
    /// A server or store said no. Trying again will not help until a person acts.
    #[error("{0}")]
    Failed(String),
    /// This process was told to stop, or its lease ran out. The job goes on elsewhere.
    #[error("the job was interrupted, and is left to another attempt")]
    Interrupted,
}

impl Error {
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unavailable(_) | Self::Interrupted)
    }

    /// Names the line of a file that a refusal is about.
    pub fn at_line(self, line: Option<u64>) -> Self {
        match (self, line) {
            (Self::Invalid(cause), Some(line)) => Self::Invalid(format!("line {line}: {cause}")),
            (Self::Refused(cause), Some(line)) => Self::Refused(format!("line {line}: {cause}")),
            (Self::Forbidden(cause), Some(line)) => Self::Forbidden(format!("line {line}: {cause}")),
            (other, _) => other,
        }
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let Some(database) = error.as_database_error() else {
            return match error {
                sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_) => {
                    Self::Failed(format!("this release cannot read the catalog ({error}): upgrade offcut"))
                }
                _ => {
                    Self::Unavailable(format!("Postgres did not answer ({error}): check that it is running"))
                }
            };
        };
        let message = database.message();
        // The classes of SQLSTATE are in the appendix "PostgreSQL Error Codes".
        match database.code().unwrap_or_default().get(..2) {
            Some("22") if message.contains("0x00") => Self::Invalid("the text holds a NUL character".into()),
            Some("22") => Self::Invalid(format!("the catalog cannot store that value: {message}")),
            Some("23") => Self::Refused(format!("another change got there first ({message}): try again")),
            Some("28" | "3D" | "42") => Self::Failed(format!("Postgres refused: {message}")),
            _ => Self::Unavailable(format!("Postgres could not do it just now: {message}")),
        }
    }
}

impl From<LocationError> for Error {
    fn from(error: LocationError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<PolicyError> for Error {
    fn from(error: PolicyError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<SpanError> for Error {
    fn from(error: SpanError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Unavailable(format!("a task ended early: {error}"))
    }
}
