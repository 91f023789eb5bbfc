//! Lengths of time as people write them. Days and longer are calendar ones.

use std::{fmt, str::FromStr, time::Duration};

use chrono::{DateTime, Days, Months, NaiveDateTime, TimeDelta, TimeZone, Utc};
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

const DAY: u64 = 86_400;
const MAX_YEARS: u64 = 1000;
const MAX_TEXT_BYTES: usize = 100;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span {
    months: u32,
    days: u32,
    seconds: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SpanError {
    #[error("{0}m is months to some tools and minutes to others: write {0}mo or {0}min")]
    MonthsOrMinutes(u64),
    #[error(
        "{0:?} is not a span: write a whole number and a unit, such as 30s, 5min, 12h, 10d, 2w, 6mo or 1y"
    )]
    Malformed(String),
    #[error("a span may be at most {MAX_YEARS} years, in {MAX_TEXT_BYTES} characters")]
    TooLong,
}

impl Span {
    pub const fn days(days: u32) -> Self {
        Self { months: 0, days, seconds: 0 }
    }

    pub const fn years(years: u32) -> Self {
        Self { months: years * 12, days: 0, seconds: 0 }
    }

    pub fn is_zero(self) -> bool {
        self == Self::default()
    }

    /// Its length for a timer, with a month as 30 days and a year as 365.
    pub fn duration(self) -> Duration {
        let days =
            u64::from(self.months / 12) * 365 + u64::from(self.months % 12) * 30 + u64::from(self.days);
        Duration::from_secs(days * DAY + self.seconds)
    }

    /// This long before `time`. Where a clock change leaves a choice, the earlier, which keeps more.
    pub fn before(self, time: DateTime<Utc>, zone: Tz) -> DateTime<Utc> {
        let back = |local: NaiveDateTime| {
            local.checked_sub_months(Months::new(self.months))?.checked_sub_days(Days::new(self.days.into()))
        };
        self.on_calendar(time, zone, back)
            .and_then(|time| time.checked_sub_signed(TimeDelta::seconds(self.seconds as i64)))
            .unwrap_or(DateTime::<Utc>::MIN_UTC)
    }

    pub fn after(self, time: DateTime<Utc>, zone: Tz) -> DateTime<Utc> {
        let on = |local: NaiveDateTime| {
            local.checked_add_months(Months::new(self.months))?.checked_add_days(Days::new(self.days.into()))
        };
        self.on_calendar(time, zone, on)
            .and_then(|time| time.checked_add_signed(TimeDelta::seconds(self.seconds as i64)))
            .unwrap_or(DateTime::<Utc>::MAX_UTC)
    }

    fn on_calendar(
        self,
        time: DateTime<Utc>,
        zone: Tz,
        shift: impl Fn(NaiveDateTime) -> Option<NaiveDateTime>,
    ) -> Option<DateTime<Utc>> {
        if self.months == 0 && self.days == 0 {
            return Some(time);
        }
        let local = shift(time.with_timezone(&zone).naive_local())?;
        // A skipped time has no instant. The longest skip on record is a whole day.
        (0..=24)
            .find_map(|hours| {
                zone.from_local_datetime(&local.checked_sub_signed(TimeDelta::hours(hours))?).earliest()
            })
            .map(|time| time.to_utc())
    }
}

impl FromStr for Span {
    type Err = SpanError;

    fn from_str(text: &str) -> Result<Self, SpanError> {
        if text.len() > MAX_TEXT_BYTES {
            return Err(SpanError::TooLong);
        }
        let malformed = || SpanError::Malformed(text.into());
        let lower = text.to_ascii_lowercase();
        let mut rest = lower.trim();
        let (mut months, mut days, mut seconds) = (0_u64, 0_u64, 0_u64);
        loop {
            let (digits, tail) =
                rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
            let tail = tail.trim_start();
            let (unit, tail) =
                tail.split_at(tail.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(tail.len()));
            if digits.is_empty() {
                return Err(malformed());
            }
            let count: u64 = digits
                .parse()
                .ok()
                .filter(|count| *count <= MAX_YEARS * 366 * DAY)
                .ok_or(SpanError::TooLong)?;
            match unit {
                "s" | "sec" | "secs" | "second" | "seconds" => seconds += count,
                "min" | "mins" | "minute" | "minutes" => seconds += count * 60,
                "h" | "hr" | "hrs" | "hour" | "hours" => seconds += count * 3600,
                "d" | "day" | "days" => days += count,
                "w" | "wk" | "wks" | "week" | "weeks" => days += count * 7,
                "mo" | "mos" | "month" | "months" => months += count,
                "y" | "yr" | "yrs" | "year" | "years" => months += count * 12,
                "m" => return Err(SpanError::MonthsOrMinutes(count)),
                _ => return Err(malformed()),
            }
            rest = tail.trim_start();
            if rest.is_empty() {
                break;
            }
        }
        if months * 30 + days + seconds / DAY > MAX_YEARS * 366 {
            return Err(SpanError::TooLong);
        }
        Ok(Self { months: months as u32, days: days as u32, seconds })
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.months {
            0 => {}
            months if months % 12 == 0 => write!(f, "{}y", months / 12)?,
            months => write!(f, "{months}mo")?,
        }
        if self.days > 0 {
            write!(f, "{}d", self.days)?;
        }
        match self.seconds {
            0 if !self.is_zero() => Ok(()),
            seconds if seconds == 0 || seconds % 60 != 0 => write!(f, "{seconds}s"),
            seconds if seconds % 3600 != 0 => write!(f, "{}min", seconds / 60),
            seconds => write!(f, "{}h", seconds / 3600),
        }
    }
}

impl TryFrom<String> for Span {
    type Error = SpanError;

    fn try_from(text: String) -> Result<Self, SpanError> {
        text.parse()
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn before(span: &str, time: &str, zone: Tz) -> String {
        span.parse::<Span>().unwrap().before(time.parse().unwrap(), zone).format("%F %R").to_string()
    }

    #[test]
    fn short_and_long_spellings_agree() {
        for (text, canonical) in [
            ("10 days", "10d"),
            ("2W", "14d"),
            ("12 months", "1y"),
            ("1y 6mo", "18mo"),
            ("300s", "5min"),
            ("0d", "0s"),
            ("2000000h 1s", "7200000001s"),
            ("7200000001s", "7200000001s"),
        ] {
            assert_eq!(text.parse::<Span>().unwrap().to_string(), canonical);
        }
    }

    #[test]
    fn an_unknown_or_ambiguous_unit_is_refused() {
        for text in ["", "10", "d", "10x", "1.5d", "-1d", "10 fortnights", "5000y", "99999999999d"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
        let message = "6m".parse::<Span>().unwrap_err().to_string();
        assert!(message.contains("6mo") && message.contains("6min"));
    }

    #[test]
    fn days_and_longer_follow_the_calendar_of_the_zone() {
        assert_eq!(before("1y", "2024-02-29T06:30:00Z", Tz::UTC), "2023-02-28 06:30");
        assert_eq!(before("1d", "2026-03-08T16:00:00Z", Tz::America__New_York), "2026-03-07 17:00");
        assert_eq!(before("24h", "2026-03-08T16:00:00Z", Tz::America__New_York), "2026-03-07 16:00");
        assert_eq!(before("1d", "2026-03-09T06:30:00Z", Tz::America__New_York), "2026-03-08 06:30");
    }
}
