//! Lists, a page at a time.

use axum::Json;
use offcut_shared::protocol::paging;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const DEFAULT_LIMIT: u32 = 100;
pub const MAX_LIMIT: u32 = 1000;

/// How many items a page may hold.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "u32")]
pub struct Limit(pub u32);

impl Default for Limit {
    fn default() -> Self {
        Self(DEFAULT_LIMIT)
    }
}

impl TryFrom<u32> for Limit {
    type Error = String;

    fn try_from(limit: u32) -> Result<Self, String> {
        match limit {
            1..=MAX_LIMIT => Ok(Self(limit)),
            _ => Err(format!("a page holds from 1 to {MAX_LIMIT} items")),
        }
    }
}

/// Declares the query of a list: its own filters, and the two fields that every list has.
/// serde cannot both flatten a struct and refuse unknown fields.
macro_rules! list_query {
    ($visibility:vis $name:ident { $($filters:tt)* }) => {
        #[derive(serde::Deserialize, utoipa::IntoParams)]
        #[serde(deny_unknown_fields)]
        #[into_params(parameter_in = Query)]
        $visibility struct $name {
            $($filters)*
            /// The `next` of the page before.
            after: Option<String>,
            #[serde(default)]
            #[param(value_type = Option<u32>, minimum = 1, maximum = 1000, default = 100)]
            limit: $crate::paging::Limit,
        }

        impl $name {
            $visibility fn cursor(&self) -> offcut_shared::protocol::paging::Cursor {
                offcut_shared::protocol::paging::Cursor { after: self.after.clone(), limit: self.limit.0 }
            }
        }
    };
}
pub(crate) use list_query;

list_query!(pub Paging {});

#[derive(Serialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass it back as `after`. Null on the last page.
    #[schema(required)]
    pub next: Option<String>,
}

pub fn page<T, U: From<T>>(page: paging::Page<T>) -> Json<Page<U>> {
    Json(Page { items: page.items.into_iter().map(U::from).collect(), next: page.next })
}
