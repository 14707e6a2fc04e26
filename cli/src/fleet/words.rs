//! Times, spans and sizes, as people write and read them.

use std::time::Duration;

use brine_proto::{Jid, Value};
use chrono::{SecondsFormat, Utc};

const UNITS: [(char, u64); 4] = [('d', 86_400), ('h', 3_600), ('m', 60), ('s', 1)];
const SPAN_MAX: Duration = Duration::from_secs(365 * 86_400);

/// Reads `90`, `1.5s`, `30m`, `8h` or `2d`.
pub fn parse_span(text: &str) -> Result<Duration, String> {
    let with_unit = UNITS.iter().find_map(|(unit, seconds)| Some((text.strip_suffix(*unit)?, *seconds)));
    let (number, seconds) = with_unit.unwrap_or((text, 1));
    let span = number
        .parse::<f64>()
        .ok()
        .and_then(|number| Duration::try_from_secs_f64(number * seconds as f64).ok());
    span.filter(|span| *span <= SPAN_MAX)
        .ok_or_else(|| "write seconds, or a span such as 30m, 8h or 2d, up to 365d".to_owned())
}

/// Microseconds since 1970 as RFC 3339 in UTC, or nothing for 0, which stands for never.
pub fn timestamp(micros: u64) -> Option<String> {
    (micros != 0).then(|| Jid(micros).time().to_rfc3339_opts(SecondsFormat::Secs, true))
}

/// How long ago, in the largest unit that fits.
pub fn age(micros: u64) -> String {
    if micros == 0 {
        return "-".to_owned();
    }
    let seconds = u64::try_from((Utc::now() - Jid(micros).time()).num_seconds()).unwrap_or(0);
    let fitting = UNITS.iter().find(|(_, unit)| seconds >= *unit);
    fitting.map_or_else(|| "now".to_owned(), |(name, unit)| format!("{}{name} ago", seconds / unit))
}

pub fn size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}

/// `1 agent`, `2 agents`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Messages leave text empty where data has `null`.
pub fn or_null(text: &str) -> Value {
    Some(text).filter(|text| !text.is_empty()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_take_a_unit_and_have_bounds() {
        assert_eq!(parse_span("8h"), Ok(Duration::from_secs(28_800)));
        assert_eq!(parse_span("0.5"), Ok(Duration::from_millis(500)));
        for text in ["", "h", "-1", "nan", "inf", "366d", "8 hours"] {
            assert!(parse_span(text).is_err(), "{text}");
        }
    }

    #[test]
    fn an_age_uses_the_largest_unit_that_fits() {
        assert_eq!(age(Jid::now().0 - 7_300_000_000), "2h ago");
        assert_eq!(age(Jid::now().0 + 60_000_000), "now");
    }
}
