//! Whether the rules of the time zones in use have changed since this release was built. Postgres has its own copy of
//! them, which its updates keep fresh.

use std::collections::BTreeSet;

use chrono::{DateTime, Offset, TimeDelta, Utc};
use chrono_tz::{IANA_TZDB_VERSION, Tz};
use offcut_shared::Result;
use offcut_shared::catalog::Catalog;
use offcut_shared::protocol::environment::Environment;
use offcut_shared::records::{policies, time_zones};

use super::{Finding, Status};

pub(super) async fn check(catalog: &Catalog, environments: &[Environment]) -> Result<Option<Finding>> {
    let mut zones = BTreeSet::from_iter(environments.iter().map(|environment| environment.timezone.name()));
    for environment in environments {
        zones.extend(
            policies::in_use(catalog, environment.id, &[]).await?.iter().map(|policy| policy.timezone.name()),
        );
    }
    zones.remove(Tz::UTC.name());
    if zones.is_empty() {
        return Ok(None);
    }
    let now = catalog.now().await?;
    let weeks = Vec::from_iter((0..53).map(|week| now + TimeDelta::weeks(week)));
    Ok(Some(compare(time_zones::offsets(catalog, &Vec::from_iter(zones), &weeks).await?)))
}

fn compare(mut offsets: Vec<(String, DateTime<Utc>, i32)>) -> Finding {
    let own = |zone: &str, at: &DateTime<Utc>| {
        Some(at.with_timezone(&zone.parse::<Tz>().ok()?).offset().fix().local_minus_utc())
    };
    offsets.retain(|(zone, at, theirs)| own(zone, at) != Some(*theirs));
    offsets.dedup_by(|later, first| later.0 == first.0);
    let differences =
        Vec::from_iter(offsets.iter().map(|(zone, at, _)| format!("{zone} on {}", at.date_naive())));
    if differences.is_empty() {
        let message =
            format!("this release's rules, {IANA_TZDB_VERSION}, agree with Postgres's for the year ahead");
        return Finding::new("time_zones", Status::Ok, message);
    }
    let message = format!(
        "this release's rules, {IANA_TZDB_VERSION}, differ from Postgres's for {}, so schedules and days may be off: \
         upgrade whichever is older, or name a fixed zone such as Etc/GMT+7",
        differences.join(", ")
    );
    Finding::new("time_zones", Status::Warning, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zone_whose_rules_have_changed_is_named() {
        let at: DateTime<Utc> = "2020-01-15T00:00:00Z".parse().unwrap();
        let finding =
            compare(vec![("America/Edmonton".into(), at, -6 * 3600), ("Europe/Berlin".into(), at, 3600)]);
        assert_eq!(finding.status, Status::Warning);
        assert!(finding.message.contains("for America/Edmonton on 2020-01-15, so"), "{}", finding.message);
    }
}
