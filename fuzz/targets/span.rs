//! A span, a zone and an instant.

#![no_main]

use chrono::DateTime;
use chrono_tz::TZ_VARIANTS;
use offcut_rules::span::Span;

libfuzzer_sys::fuzz_target!(|input: (u16, u32, &str)| {
    let (zone, seconds, text) = input;
    let Ok(span) = text.parse::<Span>() else { return };
    assert_eq!(span.to_string().parse(), Ok(span));
    assert_eq!(span.duration().is_zero(), span.is_zero());

    let zone = TZ_VARIANTS[usize::from(zone) % TZ_VARIANTS.len()];
    let time = DateTime::from_timestamp(seconds.into(), 0).unwrap();
    let (before, after) = (span.before(time, zone), span.after(time, zone));
    assert!(before <= time && time <= after, "{before} {time} {after} in {zone}");
    // The calendar differs from the timer's reckoning by leap days, long months and clock changes.
    let nominal = span.duration().as_secs() as i64;
    for actual in [time - before, after - time] {
        assert!((actual.num_seconds() - nominal).abs() <= nominal / 1000 + 10 * 86_400);
    }
});
