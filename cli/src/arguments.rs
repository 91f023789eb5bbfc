//! Arguments that several commands share.

use std::fs::File;
use std::io::{IsTerminal, Read};
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context as _, Result, anyhow};
use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use offcut_rules::policy::{Count, Pick, Policy, SuspectBelow};
use offcut_rules::root::Root;
use offcut_rules::span::Span;
use offcut_rules::time::{TimeFormat, parse_time};
use offcut_shared::Code;
use offcut_shared::protocol::paging::{Cursor, Page};
use serde::Serialize;

use crate::context::{Context, Exit};
use crate::render;

/// A value, or `off`.
#[derive(Debug, Clone, Copy)]
pub struct OrOff<T>(pub Option<T>);

impl<T: FromStr<Err: Into<anyhow::Error>>> FromStr for OrOff<T> {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        Ok(Self(if text.eq_ignore_ascii_case("off") {
            None
        } else {
            Some(text.parse().map_err(Into::into)?)
        }))
    }
}

pub fn time(text: &str) -> Result<DateTime<Utc>> {
    Ok(parse_time(text, TimeFormat::default())?)
}

pub fn timezone(text: &str) -> Result<Tz> {
    Tz::from_str_insensitive(text.trim())
        .map_err(|_| anyhow!("write a time zone's name, such as UTC or Europe/Berlin"))
}

/// A URL, or a path that may be relative. It is not parsed by clap, which would print a password in it.
pub fn root(text: &str) -> Result<Root, offcut_shared::Error> {
    if text.contains(":/") || text.starts_with("file:") || text.starts_with('/') || text.is_empty() {
        return Ok(Root::given(text)?);
    }
    let path = std::fs::canonicalize(text).or_else(|_| std::path::absolute(text)).ok();
    Ok(Root::parse(path.as_deref().and_then(|path| path.to_str()).unwrap_or(text))?)
}

/// Opens a file with a progress bar, or standard input for `-`.
pub fn input(path: &Path) -> Result<Box<dyn Read + Send>> {
    if path == "-" {
        return Ok(Box::new(std::io::stdin()));
    }
    let opened = File::open(path).and_then(|file| Ok(render::bar(file.metadata()?.len()).wrap_read(file)));
    let unreadable = |error| Code::InvalidInput.error(format!("cannot read {}: {error}", path.display()));
    Ok(Box::new(opened.map_err(unreadable)?))
}

pub fn option(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').context("write KEY=VALUE")?;
    Ok((key.trim().into(), value.into()))
}

#[derive(Debug, Clone, clap::Args)]
pub struct Rules {
    /// Keep every backup that is not older than this: 12h, 10d, 2w, 6mo, 1y
    #[arg(long, value_name = "SPAN")]
    keep_within: Option<Span>,
    /// Keep the latest N done backups
    #[arg(long, value_name = "N|unlimited")]
    keep_last: Option<Count>,
    /// Keep one from each of the latest N hours that have one
    #[arg(long, value_name = "N|unlimited")]
    keep_hourly: Option<Count>,
    /// Likewise for days
    #[arg(long, value_name = "N|unlimited")]
    keep_daily: Option<Count>,
    /// Likewise for ISO weeks
    #[arg(long, value_name = "N|unlimited")]
    keep_weekly: Option<Count>,
    /// Likewise for months
    #[arg(long, value_name = "N|unlimited")]
    keep_monthly: Option<Count>,
    /// Likewise for years
    #[arg(long, value_name = "N|unlimited")]
    keep_yearly: Option<Count>,
    /// Which backup of a period is kept [default: last]
    #[arg(long, value_name = "first|last")]
    pick: Option<Pick>,
    /// Delete whatever is older than this, unless it is held
    #[arg(long, value_name = "SPAN")]
    max_age: Option<Span>,
    /// The zone of the calendar [default: UTC]
    #[arg(long, value_parser = timezone, value_name = "TZ")]
    pub timezone: Option<Tz>,
    /// A backup under this share of the size of one that it would displace displaces nothing [default: 10]
    #[arg(long, value_name = "PERCENT|off")]
    pub suspect_below: Option<SuspectBelow>,
}

impl Rules {
    pub fn policy(self) -> Result<Policy, offcut_shared::Error> {
        let policy = Policy {
            keep_within: self.keep_within,
            keep_last: self.keep_last,
            keep_hourly: self.keep_hourly,
            keep_daily: self.keep_daily,
            keep_weekly: self.keep_weekly,
            keep_monthly: self.keep_monthly,
            keep_yearly: self.keep_yearly,
            pick: self.pick.unwrap_or_default(),
            max_age: self.max_age,
            timezone: self.timezone.unwrap_or(Tz::UTC),
            suspect_below: self.suspect_below.unwrap_or_default(),
            ..Policy::default()
        };
        policy.check()?;
        Ok(policy)
    }
}

/// Rows read and printed at a time.
const PAGE: u32 = 5000;

/// Rows printed on a terminal, unless more are asked for.
const SCREENFULS: u32 = 200;

#[derive(Debug, Clone, Copy, clap::Args)]
pub struct ListLimit {
    /// Show at most this many [default: 200 on a terminal, or else all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
}

impl ListLimit {
    /// Prints a list as a table with a total, or as a JSON array.
    pub async fn print<T: Serialize, const N: usize>(
        self,
        context: &Context,
        (noun, headings): (&str, [&str; N]),
        fetch: impl AsyncFn(&Cursor) -> offcut_shared::Result<Page<T>>,
        row: impl Fn(T) -> [String; N],
    ) -> Result<Exit> {
        let json = context.is_json();
        let on_screen = !json && std::io::stdout().is_terminal();
        let limit = self.limit.unwrap_or(if on_screen { SCREENFULS } else { u32::MAX });
        let (mut shown, mut after, mut elements) = (0, None, render::Elements::after("["));
        loop {
            let page = fetch(&Cursor { after, limit: PAGE.min(limit - shown) }).await?;
            shown += page.items.len() as u32;
            if json {
                elements.print(&page.items);
            } else if !page.items.is_empty() {
                render::print(&render::table(&headings, page.items.into_iter().map(&row)));
            }
            after = page.next;
            if after.is_none() || shown == limit {
                let more = if after.is_some() { " shown: a higher --limit shows more" } else { "" };
                render::print(&if json { "]".into() } else { render::count(shown, noun) + more });
                return Ok(Exit::Done);
            }
        }
    }
}
