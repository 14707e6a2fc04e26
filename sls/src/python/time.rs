//! Python's `strftime`.

use std::fmt::Write;

use chrono::{Local, NaiveDateTime};

use crate::Error;

/// Formats a local time that has no time zone.
pub fn strftime(moment: NaiveDateTime, format: &str) -> Result<String, Error> {
    let mut text = String::new();
    write!(text, "{}", moment.format(&translate(format, moment)))
        .map_err(|_| Error::new(format!("the date format '{format}' has an unknown `%` field")))?;
    Ok(text)
}

/// Rewrites the fields in which Python differs from chrono.
fn translate(format: &str, moment: NaiveDateTime) -> String {
    let seconds =
        moment.and_local_timezone(Local).earliest().map_or(0, |local| local.timestamp()).to_string();
    let changes = [("%f", "%6f"), ("%z", ""), ("%Z", ""), ("%s", &seconds)];
    let change = |part: &str| {
        changes.iter().fold(part.to_owned(), |part, (python, chrono)| part.replace(python, chrono))
    };
    Vec::from_iter(format.split("%%").map(change)).join("%%")
}
