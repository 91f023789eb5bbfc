//! An error is a value with a stable code. It names the thing and the cause, and each front end adds its remedy.

use offcut_rules::policy::PolicyError;
use offcut_rules::root::LocationError;
use offcut_rules::schedule::ScheduleError;
use offcut_rules::span::SpanError;

use super::code::{Class, Code};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    /// What a remedy would act on, such as the name of an environment, a token or a setting.
    pub subject: Option<String>,
}

impl Code {
    pub fn error(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), subject: None }
    }

    pub fn error_in(self, subject: &str, message: impl Into<String>) -> Error {
        Error { subject: Some(subject.into()), ..self.error(message) }
    }
}

impl Error {
    /// This process was told to stop, or its lease ran out. The job goes on elsewhere.
    pub fn interrupted() -> Self {
        Code::Interrupted.error("the job was interrupted, and is left to another attempt")
    }

    pub fn is_interrupted(&self) -> bool {
        self.code == Code::Interrupted
    }

    pub fn class(&self) -> Class {
        self.code.class()
    }

    pub fn is_transient(&self) -> bool {
        self.class() == Class::Unavailable
    }

    /// Puts what the error stood in the way of before its message.
    pub fn during(self, context: &str) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// Names the line of a file, if the error is one that a line can cause.
    pub fn at_line(self, line: Option<u64>) -> Self {
        match (self.class(), line) {
            (Class::Invalid | Class::Refused | Class::Forbidden, Some(line)) => {
                self.during(&format!("line {line}"))
            }
            _ => self,
        }
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::{
            ColumnDecode, ColumnIndexOutOfBounds, ColumnNotFound, Decode, RowNotFound, TypeNotFound,
        };
        let database = match &error {
            sqlx::Error::Database(database) => database,
            ColumnDecode { .. }
            | ColumnIndexOutOfBounds { .. }
            | ColumnNotFound(_)
            | Decode(_)
            | RowNotFound
            | TypeNotFound { .. } => {
                return Code::CatalogUnreadable
                    .error(format!("this release cannot read the catalog ({error}): upgrade offcut"));
            }
            _ => {
                return Code::CatalogUnavailable
                    .error(format!("Postgres did not answer ({error}): check that it is running"));
            }
        };
        let message = database.message();
        // The classes of SQLSTATE are in the appendix "PostgreSQL Error Codes".
        match database.code().unwrap_or_default().get(..2) {
            Some("22") if message.contains("0x00") => {
                Code::InvalidInput.error("the text holds a NUL character")
            }
            Some("22") => Code::InvalidInput.error(format!("the catalog cannot store that value: {message}")),
            Some("23") => {
                Code::ConcurrentChange.error(format!("another change got there first ({message}): try again"))
            }
            Some("28" | "3D" | "42") => Code::CatalogRefused.error(format!("Postgres refused: {message}")),
            _ => Code::CatalogUnavailable.error(format!("Postgres could not do it just now: {message}")),
        }
    }
}

impl From<PolicyError> for Error {
    fn from(error: PolicyError) -> Self {
        let code =
            if error == PolicyError::KeepsNothing { Code::PolicyKeepsNothing } else { Code::InvalidPolicy };
        code.error(error.to_string())
    }
}

macro_rules! codes_of {
    ($($source:ty => $code:ident),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Code::$code.error(error.to_string())
            }
        }
    )*};
}
codes_of!(LocationError => InvalidLocation, ScheduleError => InvalidSchedule, SpanError => InvalidInput, offcut_rules::classes::ClassError => InvalidInput, offcut_rules::folder::FilterError => InvalidInput, offcut_rules::names::PatternError => InvalidPattern, tokio::task::JoinError => Internal);
