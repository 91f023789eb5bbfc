//! What `demo --serve` adds, so that every screen of the console has something to show: an environment with a usual
//! night behind it, a full trash, leftovers, and a run that the brake holds because its policy was cut short.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;
use chrono::{DateTime, Datelike, TimeDelta, Utc, Weekday};
use offcut_rules::chains::Kind;
use offcut_rules::policy::Policy;
use offcut_rules::span::Span;
use offcut_service::Operations;
use offcut_service::runs::Request;
use offcut_shared::access::tokens::Role;
use offcut_shared::protocol::environment::Mode;
use offcut_shared::protocol::record::{Links, NewBackup};
use offcut_shared::records::environments::Settings;

use super::sample;
use crate::arguments;

const ENV: &str = "databases";
const POLICY: &str = "nightly";
const SITES: [&str; 8] = ["orders", "billing", "catalog", "accounts", "search", "reviews", "stock", "mail"];
const NIGHTS: u32 = 120;

/// Gives an admin's token.
pub async fn prepare(operations: &Operations, dir: &Path) -> Result<String> {
    let token = operations.create_token("demo", Role::Admin, None).await?.token;
    let (operations, root) = (operations.authenticate(&token).await?.0, dir.join(ENV));
    fs::create_dir(&root)?;
    let settings = Settings {
        root: Some(arguments::root(&root.to_string_lossy())?),
        mode: Some(Mode::Enforce),
        trash: Some(Some(Span::days(7))),
        price_per_gb_month: Some(Some(sample::PRICE)),
        ..Settings::default()
    };
    operations.create_environment(ENV, settings).await?;
    let keeping = |days| Policy { keep_within: Some(Span::days(days)), ..Policy::default() };
    operations.set_policy(POLICY, keeping(NIGHTS - 2), true).await?;
    let (now, scale) = (operations.now().await?, sample::scale(&root)?);
    let backups = SITES.iter().enumerate().map(|(number, name)| site(&root, number, name, scale, now));
    operations.add_backups(ENV, backups.collect::<Result<_>>()?).await?;
    for (name, days_ago) in
        [("orders/before-migration.dump", 200), ("stock/export.csv", 90), ("mail/test.dump", 2)]
    {
        let file = fs::File::create(root.join(name))?;
        file.set_len(7000 * scale)?;
        file.set_modified(SystemTime::from(now - TimeDelta::days(days_ago)))?;
    }

    operations.require_queue().await?;
    for days in [NIGHTS - 2, 12] {
        operations.set_policy(POLICY, keeping(days), true).await?;
        operations.follow_run(operations.start_run(ENV, Request::default()).await?, |_| ()).await?;
    }
    Ok(token)
}

/// Writes one database's dumps, and gives their records. The first has a full dump on Sundays, and increments between.
fn site(root: &Path, number: usize, name: &str, scale: u64, now: DateTime<Utc>) -> Result<Vec<NewBackup>> {
    fs::create_dir(root.join(name))?;
    let nights = NIGHTS - number.saturating_sub(3) as u32 * 17;
    let backup = |nights_ago: u32| {
        let taken_at = now - TimeDelta::days(nights_ago.into()) - TimeDelta::minutes(20 + number as i64);
        let is_full = taken_at.weekday() == Weekday::Sun || nights_ago == nights - 1;
        let kind = (number == 0).then_some(if is_full { Kind::Full } else { Kind::Incremental });
        let share = if kind == Some(Kind::Incremental) { 6 } else { 1 };
        let bytes = u64::from(90_000 / (number as u32 + 1) - nights_ago * 20) / share * scale;
        let location = format!("{name}/{}.dump", taken_at.format("%Y-%m-%d"));
        fs::File::create(root.join(&location))?.set_len(bytes)?;
        Ok(NewBackup {
            links: Links::new(kind, None),
            line: None,
            site: name.into(),
            location,
            taken_at,
            policy: Some(POLICY.into()),
            status: "done".into(),
            bytes: Some(bytes.try_into()?),
        })
    };
    (0..nights).map(backup).collect()
}
