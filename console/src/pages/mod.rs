//! One file for each screen, with the actions that it offers. `calendar` and `review` are parts of several.

pub mod audit;
pub mod audit_export;
mod calendar;
pub mod home;
pub mod leftovers;
pub mod mode;
pub mod plan;
pub mod policies;
mod review;
pub mod run;
pub mod runs;
pub mod search;
pub mod sign_in;
pub mod site;
pub mod site_actions;
pub mod sites;
pub mod trash;
pub mod undo;
pub mod why;

use axum::response::{IntoResponse, Redirect, Response};
use offcut_shared::Result;

fn go_to(address: &str) -> Result<Response> {
    Ok(Redirect::to(address).into_response())
}
