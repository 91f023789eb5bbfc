//! The types that cross a process's boundary: errors, events, jobs, and what requests and replies are made of.

pub mod cause;
pub mod census;
pub mod code;
pub mod constant;
pub mod environment;
pub mod error;
pub mod event;
pub mod job;
pub mod lease_term;
pub mod paging;
pub mod record;
pub mod text;

/// Declares an enum that is spelled in snake case in SQL, in JSON and on the command line.
macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident { $($body:tt)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, sqlx::Type, utoipa::ToSchema)]
        #[derive(strum::Display, strum::EnumString, strum::VariantNames)]
        #[serde(rename_all = "snake_case")]
        #[sqlx(type_name = "text", rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case", ascii_case_insensitive)]
        pub enum $name { $($body)* }
    };
}
pub(crate) use named_enum;

/// Whom an answer is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// A person or a token that may see every environment.
    Instance,
    /// A reader of one environment, who must learn no name or location of another.
    Tenant,
}
