//! Holding and retiring a site, and taking either back.

use axum::response::Response;
use maud::{Markup, html};
use offcut_shared::Result;
use offcut_shared::records::holds::HoldTarget;
use offcut_shared::records::sites::Site;

use super::go_to;
use crate::frame::{self, Tab};
use crate::visit::Visit;
use crate::{links, parts, words};

const AFTER: &str = "Keep its backups for";

/// The site, its backups in words, and the address of its page.
async fn subject(visit: &Visit) -> Result<(Site, String, String)> {
    let site = visit.operations.site(visit.env()?, visit.fields.text("name")).await?;
    let (backups, page) =
        (words::amount(site.backups, "backup", site.bytes), links::site(visit.env()?, &site.name, ""));
    Ok((site, backups, page))
}

fn ask(visit: &Visit, title: &str, fields: Markup) -> Result<Response> {
    frame::page(
        visit,
        Tab::Sites,
        title,
        html! { section { (visit.form(&visit.address, html! { div.stack { (fields) } })) } },
    )
}

pub async fn ask_to_hold(visit: &Visit) -> Result<Response> {
    let (site, backups, page) = subject(visit).await?;
    let fields = html! {
        p { "A hold keeps the site's " (backups) ", and every later one, until an admin lifts it." }
        (visit.input("reason", "Reason", "Others see this wherever the hold keeps a backup."))
        (parts::answers("primary", "Hold the site", &page))
    };
    ask(visit, &format!("Hold {}?", site.name), fields)
}

pub async fn hold(visit: &Visit) -> Result<Response> {
    let (site, _, page) = subject(visit).await?;
    let (target, reason) = (HoldTarget::Site(site.name), visit.fields.text("reason"));
    match visit.operations.add_hold(visit.env()?, &target, reason).await.map(|hold| hold.warning) {
        Ok(None) => go_to(&page),
        Ok(Some(warning)) => {
            let content = html! {
                p.notice.warn { (words::capitalised(&warning)) "." }
                p { (parts::link(&page, "Back to the site")) }
            };
            frame::page(visit, Tab::Sites, "The site is on hold", content)
        }
        Err(error) => ask_to_hold(&visit.refused(error)).await,
    }
}

pub async fn ask_to_lift_hold(visit: &Visit) -> Result<Response> {
    let (site, backups, page) = subject(visit).await?;
    let fields = html! {
        p { "The next run judges the site's " (backups) " afresh, and deletes whatever is due." }
        (parts::answers("danger", &format!("Lift the hold on {backups}"), &page))
    };
    ask(visit, &format!("Lift the hold on {}?", site.name), fields)
}

pub async fn lift_hold(visit: &Visit) -> Result<Response> {
    let (site, _, page) = subject(visit).await?;
    visit.operations.remove_hold(visit.env()?, &HoldTarget::Site(site.name)).await?;
    go_to(&page)
}

pub async fn ask_to_retire(visit: &Visit) -> Result<Response> {
    let (site, backups, page) = subject(visit).await?;
    let fields = html! {
        p {
            "The site keeps its backups under its policy for the time that you give. A run then deletes them all: "
            strong { (backups) } " as of now. Until then, you can put the site back in service."
        }
        input type="hidden" name="shown" value=(site.backups);
        (visit.input("span", AFTER, "Such as 30d, 6mo or 1y."))
        (parts::answers("danger", &format!("Retire the site, and then delete {backups}"), &page))
    };
    ask(visit, &format!("Retire {}?", site.name), fields)
}

pub async fn retire(visit: &Visit) -> Result<Response> {
    let (site, _, page) = subject(visit).await?;
    let retiring = async {
        let (after, shown) =
            (visit.fields.required("span", AFTER)?, visit.fields.required("shown", "The number shown")?);
        visit.operations.retire_as_shown(visit.env()?, &site.name, after, shown).await
    };
    match retiring.await {
        Ok(_) => go_to(&page),
        Err(error) => ask_to_retire(&visit.refused(error)).await,
    }
}

pub async fn unretire(visit: &Visit) -> Result<Response> {
    let (site, _, page) = subject(visit).await?;
    visit.operations.unretire_site(visit.env()?, &site.name).await?;
    go_to(&page)
}
