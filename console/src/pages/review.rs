//! A plan for a person to judge: its totals beside a usual night's, its sites and reasons, and the question.

use maud::{Markup, html};
use offcut_service::plans::{Item, Totals};
use offcut_service::report::summary::Figure;
use offcut_service::views::review::{Group, Review};
use offcut_shared::Result;
use offcut_shared::protocol::environment::Mode;
use offcut_shared::queue::runs::{Run, RunState};

use crate::links;
use crate::parts::Column::{Number, Short, Subject, Words};
use crate::parts::{self, cells};
use crate::slow::Progress;
use crate::visit::{Right, Visit};
use crate::words::{self, amount, count, dollars, number, size};

/// Further sites or reasons fold away, and those past the second number are only counted.
const UNFOLDED: usize = 10;
const MAX_GROUPS: usize = 500;

fn noun(totals: &Totals) -> &'static str {
    if totals.delete == totals.backups_to_delete { "backup" } else { "item" }
}

pub fn going(totals: &Totals) -> String {
    amount(totals.delete, noun(totals), totals.bytes_to_delete)
}

/// Reviews approving or retrying a run or, with none, starting one. The answer is sent to the visit's own address.
pub async fn render(visit: Visit, run: Option<Run>, progress: Progress) -> Result<Markup> {
    let env = visit.env()?;
    let review = visit.operations.review(env, run.as_ref(), |done, steps| progress.set(done, steps)).await?;
    let question = question(&visit, run.as_ref(), &review).await?;
    let (plan, site) = (&review.outcome.plan, |group: &Group| {
        html! {
            (parts::link(&links::site(env, &group.name, ""), &group.name))
            " " span.note { (group.policy.as_deref().unwrap_or_default()) }
        }
    });
    let columns = [Subject("Location"), Short("Taken"), Number("Size"), Words("Reason")];
    Ok(html! {
        section { (parts::figures(&figures(&review))) (question) }
        (parts::notes("bad", "failure", &plan.failures, plan.failures.len() as u64))
        // A run's page has its warnings already.
        @if run.is_none() { (parts::notes("warn", "warning", &plan.warnings, plan.warnings.len() as u64)) }
        div.pair {
            (groups("Site", &review.sites, &site))
            (groups("Reason", &review.reasons, &|group| html! { (words::capitalised(&group.name)) }))
        }
        @if !review.examples.is_empty() {
            section { details {
                summary {
                    @if review.allowed.delete > review.examples.len() as u64 {
                        "The first " (review.examples.len()) " that go"
                    }
                    @else { "Everything that goes" }
                }
                (parts::table(&columns, review.examples.iter().map(|item| example(env, item))))
            } }
        }
    })
}

fn figures(Review { allowed, outcome, usual, .. }: &Review) -> Vec<Figure> {
    let (totals, figure) = (&outcome.plan.totals, |label, value, note| Figure { label, value, note });
    let usual = usual.map_or(("Unknown".into(), "until a run needs no approval".into()), |night| {
        (mean(night.count), format!("{}, the mean of {}", size(night.bytes), count(night.runs, "run")))
    });
    let mut figures = vec![
        figure("Would go", number(allowed.delete), size(allowed.bytes_to_delete)),
        figure("On a usual night", usual.0, usual.1),
        figure("Would stay", number(totals.keep), size(totals.bytes_kept)),
    ];
    if allowed.to_move > 0 {
        let (cost, saving) = (dollars(allowed.move_cost_usd), dollars(allowed.move_savings_usd));
        let note = format!("{}, for {cost} once, to save {saving} a month", size(allowed.bytes_to_move));
        figures.push(figure("Would move to a colder class", number(allowed.to_move), note));
    }
    figures
}

fn mean(mean: f64) -> String {
    if mean >= 10.0 || mean.fract() == 0.0 { number(mean.round() as u64) } else { format!("{mean:.1}") }
}

async fn question(visit: &Visit, run: Option<&Run>, review: &Review) -> Result<Markup> {
    let (allowed, outcome) = (&review.allowed, &review.outcome);
    if run.is_none() && allowed.delete + allowed.to_move == 0 {
        let sites = links::environment(visit.env()?, "/sites");
        return Ok(html! {
            p.question {
                "Nothing is due now. " a href=(sites) { "Each site's page" }
                " says when its backups will go."
            }
        });
    }
    let is_held = run.is_some_and(|run| run.state == RunState::Held);
    let verb = if is_held {
        "Approve"
    } else if run.is_some() {
        "Retry"
    } else {
        "Run now"
    };
    let mut deed = format!("delete {}", going(allowed));
    if allowed.to_move > 0 {
        deed += &format!(" and move {}", count(allowed.to_move, "backup"));
    }
    let answer = if !visit.may(Right::Admin) {
        html! { p.note { "Only an admin can go on with this." } }
    } else if visit.environment()?.mode == Mode::Paused {
        html! { p.note { "This waits until the environment is resumed." } }
    } else {
        let digest = visit.operations.ask_about(&visit.session, review).await?;
        visit.form(&visit.address, html! { button.danger name="shown" value=(digest) { (verb) ": " (deed) } })
    };
    let (for_good, later) = (allowed.delete - allowed.to_trash, outcome.plan.totals.delete - allowed.delete);
    Ok(html! {
        div.question.beside {
            div {
                h2 { (words::capitalised(&deed)) "?" }
                p {
                    @if allowed.to_trash > 0 || outcome.trash.is_none() { (words::way_back(outcome.trash)) " " }
                    @if outcome.trash.is_some() && for_good > 0 {
                        "It deletes "
                        (amount(for_good, noun(allowed), allowed.bytes_to_delete - allowed.bytes_to_trash))
                        " for good. "
                    }
                    "Your answer covers only this plan, and each item is checked again before it goes."
                    @if later > 0 { " It leaves " (count(later, "other due item")) " to another run." }
                    @if allowed.early_deletion_usd > 0.0 {
                        " Deleting now brings an estimated charge of " (dollars(allowed.early_deletion_usd)) "."
                    }
                    @if let Some(cause) = &outcome.not_freed_because {
                        " The store goes on billing the files, because " (cause) "."
                    }
                    @if let (Some(cause), false) = (&outcome.held_because, is_held) {
                        " The brake will ask once more, because " (cause) "."
                    }
                }
            }
            (answer)
        }
    })
}

fn groups(heading: &str, groups: &[Group], name: &dyn Fn(&Group) -> Markup) -> Markup {
    let Some(most) = groups.first().map(|largest| largest.going.max(1) as f64) else { return html! {} };
    let mut columns = vec![Subject(heading), Number("Go"), Number("Usually"), Number("Size")];
    columns.extend(groups.iter().any(|group| group.staying > 0).then_some(Number("Stay")));
    let row = |group: &Group| {
        let width = |many: f64| format!("{:.1}%", (many / most * 100.0).min(100.0));
        let subject = html! {
            (name(group))
            svg.bars aria-hidden="true" {
                rect.going width=(width(group.going as f64)) height="100%" {}
                rect.usual width=(width(group.usually.unwrap_or_default())) height="100%" {}
            }
        };
        cells![
            subject,
            number(group.going),
            parts::optional(group.usually.map(mean)),
            size(group.bytes),
            number(group.staying)
        ]
    };
    let (first, rest) = groups[..groups.len().min(MAX_GROUPS)].split_at(groups.len().min(UNFOLDED));
    html! {
        section {
            h2 { "By " (heading.to_lowercase()) }
            (parts::table(&columns, first.iter().map(row)))
            @if !rest.is_empty() {
                details {
                    summary { (number(groups.len() - first.len())) " more" }
                    (parts::table(&columns, rest.iter().map(row)))
                    @if groups.len() > MAX_GROUPS {
                        p.note { "And " (number(groups.len() - MAX_GROUPS)) " that lose no more than these." }
                    }
                }
            }
        }
    }
}

fn example(env: &str, item: &Item) -> Vec<Markup> {
    cells![
        parts::link(&links::why(env, &item.location), &item.location),
        parts::optional(item.taken_at.map(parts::time)),
        parts::optional(item.bytes.map(size)),
        item.reason,
    ]
}
