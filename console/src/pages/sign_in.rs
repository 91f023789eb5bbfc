//! Signing in with a token, and signing out.

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use chrono::TimeDelta;
use maud::html;
use offcut_shared::access::sessions::LIFETIME;
use offcut_shared::{Error, Result};
use uuid::Uuid;

use crate::fields::{FORM_KEY, Fields};
use crate::state::Console;
use crate::visit::{Visit, refuse_forgery};
use crate::{assets, cookies, frame, links, parts};

fn form_key(headers: &HeaderMap) -> Option<Uuid> {
    cookies::read(headers, cookies::SIGN_IN)?.parse().ok()
}

/// A token that was refused is not sent back, since it may be a slip away from a real one.
fn page(headers: &HeaderMap, fields: &Fields, problem: Option<&Error>) -> Response {
    let key = form_key(headers).unwrap_or_else(Uuid::new_v4).to_string();
    let body = html! {
        main.stack.alone {
            h1.brand {
                img src=(assets::address("icon.svg")) alt="" width="28" height="28"; "Sign in to Offcut"
            }
            @if let Some(problem) = problem { (parts::problem(problem)) }
            section {
                form.stack method="post" action=(links::with("/sign-in", &[("next", fields.text("next"))])) {
                    input type="hidden" name=(FORM_KEY) value=(key);
                    div.field {
                        label for="token" { "Token" }
                        input #token type="password" name="token"
                        autocomplete="current-password" required autofocus;
                    }
                    button.primary { "Sign in" }
                }
            }
            p.note {
                "No token? Whoever runs Offcut can make one: " code { "offcut token create NAME --role viewer" }
            }
        }
    };
    let page = frame::document(problem.map_or(StatusCode::OK, frame::status), "Sign in", body);
    (cookies::set(headers, cookies::SIGN_IN, &key, LIFETIME), page).into_response()
}

pub async fn show(request: Request) -> Response {
    let (request, body) = request.into_parts();
    page(&request.headers, &Fields::read(&request, body).await.unwrap_or_default(), None)
}

pub async fn submit(State(console): State<Console>, request: Request) -> Response {
    let (request, body) = request.into_parts();
    let (headers, fields) = match Fields::read(&request, body).await {
        Ok(fields) => (&request.headers, fields),
        Err(error) => return frame::failure(None, &error),
    };
    let signing_in = async {
        refuse_forgery(
            headers,
            form_key(headers).is_some_and(|key| key.to_string() == fields.text(FORM_KEY)),
        )?;
        console.operations.sign_in(fields.text("token").trim()).await
    };
    match signing_in.await {
        Ok(secret) => {
            let cookie = cookies::set(headers, cookies::SESSION, &secret, LIFETIME);
            (cookie, Redirect::to(links::local(fields.text("next")))).into_response()
        }
        Err(error) => page(headers, &fields, Some(&error)),
    }
}

pub async fn sign_out(visit: &Visit) -> Result<Response> {
    visit.operations.sign_out(&visit.session).await?;
    let cookie = cookies::set(&HeaderMap::new(), cookies::SESSION, "", TimeDelta::zero());
    Ok((cookie, Redirect::to("/sign-in")).into_response())
}
