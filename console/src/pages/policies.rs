//! The policies, and editing one with a preview of what the change would expire and cost.

use axum::response::Response;
use maud::{Markup, html};
use offcut_rules::policy::Policy;
use offcut_service::report::summary::Figure;
use offcut_service::report::{Comparison, Forecast};
use offcut_shared::records::policies::NamedPolicy;
use offcut_shared::{Code, Result};
use serde_json::{Value, json};

use super::go_to;
use crate::fields::Fields;
use crate::frame::{self, Tab};
use crate::links;
use crate::parts::Column::{Number, Subject, Words};
use crate::parts::{self, cells};
use crate::slow::Progress;
use crate::visit::{Right, Visit};
use crate::words::{self, amount, count, dollars, number, size};

const A_SPAN: &str = "Such as 10d, 6mo or 1y.";
const A_COUNT: &str = "A number, or unlimited.";

/// The name, the label and the hint of a rule's field.
type Field = (&'static str, &'static str, &'static str);

const GROUPS: [(&str, &[Field]); 3] = [
    (
        "What stays",
        &[
            ("keep_within", "Every backup for", A_SPAN),
            ("keep_last", "Latest backups", A_COUNT),
            ("keep_hourly", "Hourly backups", A_COUNT),
            ("keep_daily", "Daily backups", A_COUNT),
            ("keep_weekly", "Weekly backups", A_COUNT),
            ("keep_monthly", "Monthly backups", A_COUNT),
            ("keep_yearly", "Yearly backups", A_COUNT),
            ("max_age", "Nothing older than", A_SPAN),
        ],
    ),
    (
        "How backups are chosen",
        &[
            ("pick", "Of each period", "Either first or last."),
            ("timezone", "Time zone", "Such as Europe/Paris."),
            ("suspect_below", "Suspect below", "A percentage of the size, or off."),
        ],
    ),
    (
        "Cheaper storage",
        &[
            ("cool_after", "Cool after", A_SPAN),
            ("cold_after", "Cold after", A_SPAN),
            ("archive_after", "Archive after", A_SPAN),
            ("on_expiry", "On expiry", "Either delete or archive."),
        ],
    ),
];

fn all_fields() -> impl Iterator<Item = Field> {
    GROUPS.into_iter().flat_map(|(_, fields)| fields.iter().copied())
}

/// A new rule fails to compile until it is listed here.
fn typed_rules(fields: &Fields) -> Result<Policy> {
    let label = |name: &str| all_fields().find(|field| field.0 == name).map_or("", |field| field.1);
    macro_rules! read {
        ($($optional:ident)*; $($defaulted:ident)*) => {
            Policy {
                $($optional: fields.parsed(stringify!($optional), label(stringify!($optional)))?,)*
                $($defaulted: fields.parsed(stringify!($defaulted), label(stringify!($defaulted)))?.unwrap_or_default(),)*
            }
        };
    }
    let rules = read!(
        keep_within keep_last keep_hourly keep_daily keep_weekly keep_monthly keep_yearly max_age cool_after cold_after
        archive_after; pick timezone suspect_below on_expiry
    );
    rules.check()?;
    Ok(rules)
}

fn as_fields(rules: &Policy) -> Fields {
    let mut values = json!(rules);
    (values["suspect_below"], values["on_expiry"]) =
        (json!(rules.suspect_below.to_string()), json!(rules.on_expiry));
    let text = |name: &str| match &values[name] {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        number => number.to_string(),
    };
    Fields(all_fields().map(|(name, ..)| (name.to_owned(), text(name))).collect())
}

pub async fn list(visit: &Visit) -> Result<Response> {
    let (policies, uses) =
        (visit.operations.policies(&visit.fields.cursor()).await?, visit.operations.policy_uses().await?);
    let row = |NamedPolicy { name, rules }: &NamedPolicy| {
        let sites: i64 = uses.iter().filter(|used| used.policy == *name).map(|used| used.sites).sum();
        cells![parts::link(&links::policy(name), name), words::policy(rules).join(" "), number(sites)]
    };
    let content = html! {
        section {
            (parts::table(&[Subject("Policy"), Words("Rules"), Number("Sites")], policies.items.iter().map(row)))
            (parts::next_page("/policies", policies.next.as_deref()))
        }
        p.note {
            "All environments share these. To add one: " code { "offcut policy set NAME --keep-within 30d" }
        }
    };
    frame::page(visit, Tab::Policies, "Policies", content)
}

/// The address of a preview holds the rules, so it can be sent to someone who may save them.
pub async fn show(visit: &Visit) -> Result<Response> {
    let NamedPolicy { name, rules } = visit.operations.policy(visit.fields.text("name")).await?;
    let is_saved = visit.fields.given("saved").is_some();
    let (mut visit, mut change) = (visit.clone(), html! {});
    match visit.fields.given("preview").map(|_| typed_rules(&visit.fields)) {
        None => visit.fields = as_fields(&rules),
        Some(Err(error)) => visit.problem = Some(error),
        Some(Ok(typed)) => {
            change = visit.slowly("Comparing", |visit, progress| preview(visit, typed, progress)).await
        }
    }
    let content = html! {
        @if is_saved { p.notice.good role="status" { "The policy is saved. The next run follows it." } }
        (change)
        section { h2 { "The rules now" } (parts::policy(&rules)) }
        section { form.stack action="/policy" data-previewed {
            h2 { "Change them" }
            input type="hidden" name="name" value=(name);
            input type="hidden" name="replaces" value=(rules);
            @for (legend, fields) in GROUPS {
                fieldset {
                    legend { (legend) }
                    div.fields { @for (name, label, hint) in fields { (visit.input(name, label, hint)) } }
                }
            }
            div.actions {
                button.primary name="preview" value="1" { "Preview the change" }
                span.note { "Nothing is saved yet. An empty field turns its rule off." }
            }
        } }
    };
    frame::page(&visit, Tab::Policies, &format!("Policy {name}"), content)
}

async fn preview(visit: Visit, rules: Policy, progress: Progress) -> Result<Markup> {
    let name = visit.fields.text("name");
    let all = visit.operations.preview_policy(name, &rules, |done, steps| progress.set(done, steps)).await?;
    let expired: u64 = all.iter().map(|own| own.newly_expired).sum();
    let bytes = all.iter().fold(0_u64, |sum, own| sum.saturating_add(own.newly_expired_bytes));
    let forecast = |label, figure: fn(&Forecast) -> f64, say: fn(f64) -> String| {
        let (proposed, present) = all
            .iter()
            .fold((0.0, 0.0), |sum, own| (sum.0 + figure(&own.proposed), sum.1 + figure(&own.present)));
        Figure { label, value: say(proposed), note: format!("an estimate, instead of {}", say(present)) }
    };
    let figures = [
        Figure {
            label: "Expire at once",
            value: number(expired),
            note: format!("{} of backups that are kept now", size(bytes)),
        },
        forecast("Stored in a year", |own| own.bytes_in_a_year as f64, |bytes| size(bytes as u64)),
        forecast("A year's cost", |own| own.year_usd, dollars),
    ];
    let save = html! {
        @if expired == 0 { button.primary name="shown" value="0" { "Save the policy" } }
        @else {
            button.danger name="shown"
            value=(expired) { "Save, and expire " (amount(expired, "backup", bytes)) }
        }
    };
    let columns = [
        Subject("Environment"),
        Number("Expire at once"),
        Number("A year, as it is"),
        Number("A year, changed"),
    ];
    let row = |own: &Comparison| {
        cells![
            own.environment,
            number(own.newly_expired),
            dollars(own.present.year_usd),
            dollars(own.proposed.year_usd)
        ]
    };
    let left_out: usize = all.iter().map(|own| own.sites_left_out).sum();
    Ok(html! {
        section {
            h2 { "What the change would do" }
            @if all.is_empty() {
                p { "No site that you can see has this policy." }
            } @else { (parts::figures(&figures)) }
            @if all.len() > 1 { (parts::table(&columns, all.iter().map(row))) }
            @if left_out > 0 {
                p.note { "The estimates leave out " (count(left_out, "site")) " of unknown size." }
            }
            div.question.beside {
                div {
                    h2 { "Save these rules?" }
                    (parts::policy(&rules))
                    @if expired > 0 {
                        p.note { "The next run deletes what expires, unless a hold or the brake keeps it." }
                    }
                }
                @if visit.may(Right::InstanceAdmin) { (visit.form(&visit.address, save)) }
                @else {
                    p.note { "Only an admin of the instance can save them. Send one this page's address." }
                }
            }
        }
    })
}

pub async fn save(visit: &Visit) -> Result<Response> {
    let NamedPolicy { name, rules: present } = visit.operations.policy(visit.fields.text("name")).await?;
    let saving = async {
        if visit.fields.given("replaces").is_some_and(|seen| seen != present.to_string()) {
            let cause = "nothing was saved: someone has changed the policy meanwhile, so read its rules and preview again";
            return Err(Code::ConcurrentChange.error(cause));
        }
        let (rules, shown) =
            (typed_rules(&visit.fields)?, visit.fields.required("shown", "The number shown")?);
        visit.operations.set_policy_as_shown(&name, rules, shown).await
    };
    match saving.await {
        Ok(_) => go_to(&links::with(&links::policy(&name), &[("saved", "1")])),
        Err(error) => show(&visit.refused(error)).await,
    }
}
