//! An environment's sites.

use axum::response::Response;
use maud::{Markup, html};
use offcut_shared::Result;
use offcut_shared::records::sites::Site;

use crate::frame::{self, Tab};
use crate::links;
use crate::parts::Column::{Number, Short, Subject, Words};
use crate::parts::{self, cells};
use crate::visit::Visit;
use crate::words::{number, size};

pub async fn list(visit: &Visit) -> Result<Response> {
    let list = visit.slowly("Counting the backups", |visit, _| async move {
        let env = visit.env()?;
        let sites = visit.operations.sites(env, &visit.fields.cursor()).await?;
        if sites.items.is_empty() {
            let next = html! {
                "A site appears with its first backup: " code { "offcut backup import " (env) " FILE" }
            };
            return Ok(parts::empty("No site yet", next));
        }
        let columns =
            [Subject("Site"), Words("Policy"), Short("Newest backup"), Number("Backups"), Number("Size")];
        Ok(html! {
            section {
                (parts::table(&columns, sites.items.iter().map(|site| row(env, site))))
                (parts::next_page(&links::environment(env, "/sites"), sites.next.as_deref()))
            }
        })
    });
    frame::page(visit, Tab::Sites, "Sites", list.await)
}

fn row(env: &str, site: &Site) -> Vec<Markup> {
    cells![
        html! {
            (parts::link(&links::site(env, &site.name, ""), &site.name))
            @if site.retired_at.is_some() { " " (parts::badge("warn", "Retired")) }
        },
        site.policy
            .as_ref()
            .map_or(html! { "None: it keeps everything" }, |name| parts::link(&links::policy(name), name)),
        parts::optional(site.newest_backup_at.map(parts::time)),
        number(site.backups),
        size(site.bytes),
    ]
}
