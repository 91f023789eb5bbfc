//! What a run would do now, and starting one that does just that.

use axum::response::Response;
use offcut_shared::{Class, Result};

use super::{go_to, review};
use crate::frame::{self, Tab};
use crate::links;
use crate::visit::Visit;

pub async fn show(visit: &Visit) -> Result<Response> {
    let review = visit.slowly("Planning", |visit, progress| review::render(visit, None, progress)).await;
    frame::page(visit, Tab::Plan, "What a run would do now", review)
}

pub async fn start(visit: &Visit) -> Result<Response> {
    match visit.operations.start_as_shown(&visit.session, visit.env()?, visit.fields.text("shown")).await {
        Ok(run) => go_to(&links::run(run.id, "")),
        Err(error) if error.class() == Class::Refused => show(&visit.refused(error)).await,
        Err(error) => Err(error),
    }
}
