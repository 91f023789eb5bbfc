//! What surrounds every page: the navigation, the search, and an environment's tabs with its Pause button.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use offcut_shared::protocol::environment::{Environment, Mode};
use offcut_shared::protocol::text::printable;
use offcut_shared::{Class, Code, Error, Result};

use crate::visit::{Right, Visit};
use crate::{assets, links, parts};

/// The place in the navigation that a page belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tab {
    Overview,
    Plan,
    Runs,
    Sites,
    Leftovers,
    Trash,
    Audit,
    Policies,
    Other,
}

pub fn status(error: &Error) -> StatusCode {
    match error.class() {
        _ if error.code == Code::BodyTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Class::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
        Class::Forbidden => StatusCode::FORBIDDEN,
        Class::NotFound => StatusCode::NOT_FOUND,
        Class::Refused => StatusCode::CONFLICT,
        Class::Unavailable | Class::Failed => StatusCode::SERVICE_UNAVAILABLE,
    }
}

/// Escaping is the templates' work. The characters that could hide or reorder text are spelled out here, for all.
pub fn document(status: StatusCode, title: &str, body: Markup) -> Response {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Offcut" }
                link rel="icon" href=(assets::address("icon.svg"));
                link rel="stylesheet" href=(assets::address("console.css"));
                script defer src=(assets::address("console.js")) {}
            }
            body { (body) }
        }
    };
    (status, Html(printable(&document.into_string()).into_owned())).into_response()
}

/// A page with its title as its heading.
pub fn page(visit: &Visit, tab: Tab, title: &str, content: Markup) -> Result<Response> {
    Ok(around(visit, tab, title, html! { h1 { (title) } (refusal(visit)) (content) }))
}

/// Why the form that was sent was refused, if it was.
pub fn refusal(visit: &Visit) -> Markup {
    html! { @if let Some(problem) = &visit.problem { (parts::problem(problem)) } }
}

/// A page whose content has its own heading.
pub fn around(visit: &Visit, tab: Tab, title: &str, content: Markup) -> Response {
    let body = html! {
        a.skip href="#content" { "Skip to the content" }
        header {
            (top_bar(visit, tab))
            @if let Some(environment) = &visit.environment { (environment_bar(visit, environment, tab)) }
        }
        main #content .stack tabindex="-1" {
            p #unreachable .notice.bad role="alert"
            hidden { "The server is not answering, so this may be out of date." }
            @if visit.environment.as_ref().is_some_and(|own| own.mode == Mode::Paused) {
                p.notice.warn {
                    "This environment is paused. Nothing is deleted until an admin of the instance resumes it."
                }
            }
            (content)
            p #announcement .unseen role="status" {}
        }
    };
    let title =
        visit.environment.iter().fold(title.to_owned(), |title, own| format!("{title} · {}", own.name));
    document(visit.problem.as_ref().map_or(StatusCode::OK, status), &title, body)
}

/// The page for a request that could not be answered. With no visit, it has no navigation.
pub fn failure(visit: Option<&Visit>, error: &Error) -> Response {
    let title = match error.class() {
        Class::Forbidden => "Not allowed",
        Class::NotFound => "Not found",
        Class::Invalid | Class::Refused => "That was not done",
        Class::Unavailable | Class::Failed => "That did not work",
    };
    let environment = visit.and_then(|visit| visit.environment.as_ref());
    let content = html! {
        h1 { (title) }
        (parts::problem(error))
        @match environment {
            Some(own) => { p { a href=(links::environment(&own.name, "")) { "Back to " (own.name) } } }
            None => { p { a href="/" { "Go to the home page" } } }
        }
    };
    match visit {
        Some(visit) => around(&visit.refused(error.clone()), Tab::Other, title, content),
        None => document(status(error), title, html! { main.stack.alone { (content) } }),
    }
}

fn link(address: &str, label: &str, is_current: bool) -> Markup {
    html! { a href=(address) aria-current=[is_current.then_some("page")] { (label) } }
}

fn top_bar(visit: &Visit, tab: Tab) -> Markup {
    let (token, is_at) = (&visit.session.token, |own| visit.environment.is_none() && tab == own);
    html! {
        div.top {
            a.brand href="/" { img src=(assets::address("icon.svg")) alt="" width="20" height="20"; "Offcut" }
            nav aria-label="Instance" {
                (link("/", "Home", is_at(Tab::Overview)))
                (link("/policies", "Policies", tab == Tab::Policies))
                (link("/audit", "Audit log", is_at(Tab::Audit)))
            }
            form role="search" action="/search" {
                input type="search" name="q" value=(visit.fields.text("q")) aria-label="Site, path or URL"
                    placeholder="Paste a site, a path or a URL" spellcheck="false";
                button { "Search" }
            }
            div.account {
                span { (token.name) " · " (token.role.to_string()) }
                (visit.form("/sign-out", html! { button.plain { "Sign out" } }))
            }
        }
    }
}

fn environment_bar(visit: &Visit, environment: &Environment, current: Tab) -> Markup {
    let at = |rest| links::environment(&environment.name, rest);
    let tabs = [
        (Tab::Overview, "", "Overview"),
        (Tab::Plan, "/plan", "Plan"),
        (Tab::Runs, "/runs", "Runs"),
        (Tab::Sites, "/sites", "Sites"),
        (Tab::Leftovers, "/leftovers", "Leftovers"),
        (Tab::Trash, "/trash", "Trash"),
        (Tab::Audit, "/audit", "Audit"),
    ];
    let back = if visit.is_post { at("") } else { visit.address.clone() };
    html! {
        div.environment {
            p { strong { (environment.name) } " " (parts::mode(environment)) }
            nav aria-label="Environment" {
                @for (tab, rest, label) in tabs {
                    @if tab != Tab::Leftovers || visit.may(Right::InstanceAdmin) {
                        (link(&at(rest), label, tab == current))
                    }
                }
            }
            @if environment.mode != Mode::Paused && visit.may(Right::Admin) {
                (visit.form(&links::with(&at("/pause"), &[("back", &back)]), html! {
                    button title="Stop all deleting in this environment" { "Pause" }
                }))
            } @else if environment.mode == Mode::Paused && visit.may(Right::InstanceAdmin) {
                a.button href=(at("/resume")) { "Resume" }
            }
        }
    }
}
