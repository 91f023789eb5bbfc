use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

fn utc(text: &str) -> Result<DateTime<Utc>, Fault> {
    Ok(text.parse().unwrap())
}

fn with(text: &str, zone: Tz, order: Option<DateOrder>) -> Result<DateTime<Utc>, Fault> {
    parse_time(text, TimeFormat { zone, order }).map_err(|error| error.fault)
}

#[test]
fn the_usual_spellings_give_one_instant() {
    for text in [
        "2026-03-14T14:05:00Z",
        " 2026-03-14 14:05:00 ",
        "2026-03-14T14:05",
        "2026-03-14 14:05:00.000000",
        "2026-03-14 14:05:00+00",
        "2026-03-14 15:05:00+01",
        "2026-03-15 01:05:00+11",
        "2026-03-14 19:35:00 +0530",
        "2026-03-14 19:35:00+05:30",
        "2026-03-14 09:05:00 UTC-5",
        "2026-03-14 14:05:00 UTC",
        "2026-03-14 15:05:00 +0100 CET",
        "2026-03-14 15:05:00 Europe/Berlin",
        "2026-03-14T15:05:00+01:00[Europe/Berlin]",
        "2026/3/14 14:05",
        "14.03.2026, 14:05",
        "3/14/2026 2:05\u{202f}PM",
        "14-Mar-2026 14:05",
        "March 14th, 2026 at 2:05 p.m.",
        "Sat, 14 Mar 2026 14:05:00 GMT",
        "Sat Mar 14 14:05:00 UTC 2026",
        "Sat Mar 14 2026 15:05:00 GMT+0100 (Central European Standard Time)",
        "20260314T140500Z",
        "20260314140500",
        "202603141405",
        "1773497100",
        "1773497100.0",
        "1773497100000",
        "1773497100000000",
        "1773497100000000999",
    ] {
        assert_eq!(with(text, Tz::UTC, None), utc("2026-03-14T14:05:00Z"), "{text}");
    }
    for text in ["2026-03-03", "20260303", "03/03/2026", "3 March 2026", "2026-03-03 12:00 AM"] {
        assert_eq!(with(text, Tz::UTC, None), utc("2026-03-03T00:00:00Z"), "{text}");
    }
}

#[test]
fn a_doubtful_time_is_refused_with_its_cause() {
    for (fault, texts) in [
        (Fault::Order, &["03/04/2026", "03.04.2026 02:00", "3-4-2026"][..]),
        (Fault::ShortYear, &["14/03/26", "26-03-14", "14-Mar-26"]),
        (Fault::StandIn, &["0000-00-00 00:00:00", "1970-01-01T00:00:00Z", "0001-01-01", "9999-12-31"]),
        (Fault::Number, &["0", "-1", "2026", "46095", "46095,58", "1.7735E+09", "123456789", "2026031414"]),
        (Fault::Zone, &["2026-03-14 14:05 CST", "2026-03-14 14:05 EST", "2026-03-14 14:05 +25:00"]),
        (Fault::Calendar, &["2026-02-30", "2026-03-14 25:00", "Mon 14 Mar 2026", "2026-03-14 14:05 AM"]),
        (Fault::Form, &["", "yesterday", "2026-03", "March 2026", "14:05", "2026-03-14 14"]),
    ] {
        for text in texts {
            assert_eq!(with(text, Tz::UTC, None), Err(fault), "{text}");
        }
    }
}

#[test]
fn a_date_order_settles_a_date_and_is_never_overruled() {
    let (dmy, mdy) = ("dmy".parse().ok(), "MDY".parse().ok());
    assert_eq!(with("03/04/2026", Tz::UTC, dmy), utc("2026-04-03T00:00:00Z"));
    assert_eq!(with("3/4/26 2:00", Tz::UTC, mdy), utc("2026-03-04T02:00:00Z"));
    assert_eq!(with("2026-03-04", Tz::UTC, dmy), utc("2026-03-04T00:00:00Z"));
    assert_eq!(with("14/03/2026", Tz::UTC, mdy), Err(Fault::AgainstOrder));
    assert_eq!(with("1/1/70", Tz::UTC, mdy), Err(Fault::StandIn));
}

#[test]
fn the_zone_applies_only_to_a_time_that_names_none() {
    let berlin = |text| with(text, Tz::Europe__Berlin, None);
    assert_eq!(berlin("2026-07-01 02:00"), utc("2026-07-01T00:00:00Z"));
    assert_eq!(berlin("2026-07-01 02:00Z"), utc("2026-07-01T02:00:00Z"));
    assert_eq!(berlin("1773497100"), utc("2026-03-14T14:05:00Z"));
}

#[test]
fn a_clock_change_gives_the_later_instant_unless_an_abbreviation_says_otherwise() {
    let berlin = |text| with(text, Tz::Europe__Berlin, None);
    assert_eq!(berlin("2026-10-25 02:30"), utc("2026-10-25T01:30:00Z"));
    assert_eq!(berlin("2026-10-25 02:30 CEST"), utc("2026-10-25T00:30:00Z"));
    assert_eq!(berlin("2026-03-29 02:30"), utc("2026-03-29T01:30:00Z"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_refused_or_read_within_the_plausible_years(
        text in r"(20[0-9]{2}|[0-9]{1,8}|[-/:., TZ+]|Mar|pm|\PC){0,14}",
    ) {
        if let Ok(time) = parse_time(&text, TimeFormat::default()) {
            prop_assert!(YEARS.contains(&time.year()));
        }
    }
}
