//! Pausing an environment, which takes one click, and resuming it, which asks.

use axum::response::Response;
use maud::html;
use offcut_shared::Result;
use offcut_shared::protocol::environment::Mode;
use offcut_shared::records::environments::Settings;

use super::{go_to, review};
use crate::frame::{self, Tab};
use crate::visit::Visit;
use crate::{links, words};

async fn set(visit: &Visit, mode: Mode) -> Result<()> {
    let settings = Settings { mode: Some(mode), ..Settings::default() };
    visit.operations.update_environment(visit.env()?, settings).await.map(drop)
}

pub async fn pause(visit: &Visit) -> Result<Response> {
    set(visit, Mode::Paused).await?;
    go_to(links::local(visit.fields.text("back")))
}

pub async fn ask_to_resume(visit: &Visit) -> Result<Response> {
    let button = html! { button.primary name="mode" value="report" { "Resume, and only report" } };
    let enforcing = visit.slowly("Planning", |visit, progress| async move {
        let (env, trash) = (visit.env()?, visit.environment()?.trash);
        let review = visit.operations.review(env, None, |done, steps| progress.set(done, steps)).await?;
        Ok(html! {
            section.beside {
                div {
                    h2 { "Let scheduled runs delete" }
                    p {
                        "As things stand, the next one would delete "
                        (review::going(&review.allowed)) ", if the brake lets it. "
                        (words::way_back(trash)) " "
                        a href=(links::environment(env, "/plan")) { "See the plan" }
                    }
                }
                (visit.form(&visit.address, html! {
                    button.danger name="mode" value="enforce" { "Resume, and enforce" }
                }))
            }
        })
    });
    let enforcing = enforcing.await;
    let content = html! {
        section.beside {
            div {
                h2 { "Let scheduled runs report" }
                p { "They plan and measure. Only what a person asks for is deleted." }
            }
            (visit.form(&visit.address, button))
        }
        (enforcing)
    };
    frame::page(visit, Tab::Overview, &format!("Resume {}?", visit.env()?), content)
}

pub async fn resume(visit: &Visit) -> Result<Response> {
    set(visit, visit.fields.required("mode", "Mode")?).await?;
    go_to(&links::environment(visit.env()?, ""))
}
