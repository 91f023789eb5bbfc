//! Finding a pasted site, path or URL.

use axum::response::Response;
use maud::{Markup, html};
use offcut_service::views::search::{Found, MAX_SITES};
use offcut_shared::Result;
use percent_encoding::percent_decode_str;

use super::{go_to, why};
use crate::frame::{self, Tab};
use crate::links;
use crate::parts::Column::{Subject, Words};
use crate::parts::{self, cells};
use crate::visit::Visit;

/// A web address without its query, such as a signature, and without its escapes. Any other text stays as it is.
fn meant(pasted: &str) -> String {
    if !pasted.starts_with("https://") && !pasted.starts_with("http://") {
        return pasted.into();
    }
    percent_decode_str(pasted.split(['?', '#']).next().unwrap_or_default()).decode_utf8_lossy().into_owned()
}

fn advice() -> Markup {
    html! {
        "Paste a site's name or a part of it, a path such as "
        code { "backups/shop/2026-03-04.tar" } ", or a file's URL."
    }
}

pub async fn show(visit: &Visit) -> Result<Response> {
    let Some(text) = visit.fields.given("q").map(meant) else {
        return frame::page(visit, Tab::Other, "Search", parts::empty("What are you looking for?", advice()));
    };
    let Found { sites, locations, unasked } = visit.operations.search(&text).await?;
    match (&sites[..], &locations[..]) {
        ([only], []) => return go_to(&links::site(&only.environment, &only.site, "")),
        ([], [(env, location)]) => return go_to(&links::with(&links::why(env, location), &[("q", &text)])),
        _ => {}
    }
    let is_empty = sites.is_empty() && locations.is_empty() && unasked.is_empty();
    let explanations = visit.slowly("Asking why", |visit, _| async move {
        let mut cards = Vec::new();
        for (env, location) in &locations {
            cards.push(why::card(&visit, env, location).await.unwrap_or_else(|error| parts::problem(&error)));
        }
        Ok(html! { @for card in cards { (card) } })
    });
    let explanations = explanations.await;
    let rows = sites.iter().map(|own| {
        cells![parts::link(&links::site(&own.environment, &own.site, ""), &own.site), own.environment]
    });
    let content = html! {
        @if is_empty { (parts::empty("No site has this name, and no environment has this location", advice())) }
        @if !sites.is_empty() {
            section {
                h2 { "Sites" }
                (parts::table(&[Subject("Site"), Words("Environment")], rows))
                @if sites.len() == MAX_SITES {
                    p.note { "These are the first " (MAX_SITES) ". Type more of the name." }
                }
            }
        }
        (explanations)
        @if !unasked.is_empty() {
            section {
                h2 { "No site has this name, and no backup is recorded there" }
                p { "To see what else may use that location, choose its environment." }
                ul.bullets { @for env in &unasked { li { (parts::link(&links::why(env, &text), env)) } } }
            }
        }
    };
    frame::page(visit, Tab::Other, &format!("Search for {text}"), content)
}
