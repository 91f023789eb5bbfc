//! Times, spans, amounts and policies, as the console says them.

use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use offcut_rules::classes::Tier;
use offcut_rules::policy::{Count, OnExpiry, Policy, SuspectBelow};
use offcut_rules::span::Span;

pub use offcut_service::report::words::{count, dollars, number, size};

pub fn time(at: DateTime<Utc>) -> String {
    at.format("%-d %b %Y, %H:%M UTC").to_string()
}

/// `3 backups (1.2 GB)`.
pub fn amount(many: impl TryInto<u64>, noun: &str, bytes: impl TryInto<u64>) -> String {
    format!("{} ({})", count(many, noun), size(bytes).replace(' ', "\u{a0}"))
}

/// Text that starts with a path or a name such as `site-1` stays as it is.
pub fn capitalised(text: &str) -> String {
    let first_word = text.split(' ').next().unwrap_or_default().trim_end_matches([':', ',']);
    if !first_word.chars().all(char::is_alphabetic) {
        return text.into();
    }
    let mut rest = text.chars();
    rest.next().into_iter().flat_map(char::to_uppercase).chain(rest).collect()
}

/// `1 year 10 days`.
pub fn span(span: Span) -> String {
    let written = span.to_string();
    let numbers = written.split(char::is_alphabetic).filter_map(|digits| digits.parse::<u64>().ok());
    let units = written.split(char::is_numeric).filter(|unit| !unit.is_empty()).map(|unit| match unit {
        "y" => "year",
        "mo" => "month",
        "d" => "day",
        "h" => "hour",
        "min" => "minute",
        _ => "second",
    });
    let part =
        |(many, unit): (u64, &str)| format!("{} {unit}{}", number(many), if many == 1 { "" } else { "s" });
    Vec::from_iter(numbers.zip(units).map(part)).join(" ")
}

/// What becomes of deleted files, given an environment's trash.
pub fn way_back(trash: Option<Span>) -> String {
    match trash {
        Some(time) => format!("What goes into the trash can be brought back for {}.", span(time)),
        None => "This cannot be undone, because the environment has no trash.".into(),
    }
}

/// A sentence for each rule.
pub fn policy(rules: &Policy) -> Vec<String> {
    let within = rules.keep_within.filter(|time| !time.is_zero());
    let mut sentences = Vec::from_iter(within.map(|time| format!("Keep every backup for {}.", span(time))));
    sentences.extend(match rules.keep_last {
        None | Some(Count::Of(0)) => None,
        Some(Count::Of(1)) => Some("Keep the latest backup.".into()),
        Some(Count::Of(many)) => Some(format!("Keep the latest {}.", count(many, "backup"))),
        Some(Count::Unlimited) => Some("Keep every backup.".into()),
    });
    let (pick, hourly, daily) = (rules.pick, (rules.keep_hourly, "hour"), (rules.keep_daily, "day"));
    let longer = [(rules.keep_weekly, "week"), (rules.keep_monthly, "month"), (rules.keep_yearly, "year")];
    for (periods, period) in [hourly, daily].into_iter().chain(longer) {
        let which = match periods {
            None | Some(Count::Of(0)) => continue,
            Some(Count::Of(1)) => format!("the latest {period} that has one"),
            Some(Count::Of(many)) => format!("each of the latest {} {period}s that have one", number(many)),
            Some(Count::Unlimited) => format!("every {period}"),
        };
        sentences.push(format!("Keep the {pick} backup of {which}."));
    }
    sentences
        .extend(rules.max_age.map(|age| format!("Let a backup expire once it is older than {}.", span(age))));
    let moving = |tier: Tier| {
        Some(format!("Move a kept backup to {tier} storage after {}.", span(rules.after(tier)?)))
    };
    sentences.extend(Tier::ALL.into_iter().filter_map(moving));
    if rules.on_expiry == OnExpiry::Archive {
        sentences.push("Archive what expires, and delete nothing.".into());
    }
    sentences.extend(match rules.suspect_below {
        usual if usual.is_default() => None,
        SuspectBelow::Off => Some("Trust a backup however small it is.".into()),
        share => {
            Some(format!("Doubt a backup that is under {share} of the size of one that it would displace."))
        }
    });
    sentences.extend((rules.timezone != Tz::UTC).then(|| format!("Count days in {}.", rules.timezone)));
    sentences
}
