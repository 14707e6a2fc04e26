//! The `key` outputter: keys under the heading of their state.

use brine_proto::Value;
use brine_sls::python;

use super::palette::{Colour, Palette};
use super::text;

/// Gives nothing for data that is not a listing of keys.
pub fn render(listing: &Value, palette: Palette) -> Option<String> {
    let mut lines = Vec::new();
    for (state, keys) in text::sorted(listing.as_map()?) {
        let (heading, heading_colour, colour) = match state.as_str()? {
            "local" => ("Local Keys:", Colour::LightMagenta, Colour::Magenta),
            "minions" => ("Accepted Keys:", Colour::LightGreen, Colour::Green),
            "minions_denied" => ("Denied Keys:", Colour::LightMagenta, Colour::Magenta),
            "minions_pre" => ("Unaccepted Keys:", Colour::LightRed, Colour::Red),
            "minions_rejected" => ("Rejected Keys:", Colour::LightBlue, Colour::Blue),
            _ => return None,
        };
        lines.push(palette.paint(heading_colour, heading));
        lines.extend(
            entries(keys)?.iter().map(|entry| palette.paint(colour, &palette.without_escapes(entry))),
        );
    }
    Some(lines.join("\n"))
}

/// Names alone, or each with its fingerprint or key.
fn entries(keys: &Value) -> Option<Vec<String>> {
    if let Value::Map(details) = keys {
        let entry = |(name, detail)| format!("{}:  {}", python::str(name), python::str(detail));
        return Some(text::sorted(details).into_iter().map(entry).collect());
    }
    let mut names: Vec<_> = keys.as_list()?.iter().map(python::str).collect();
    names.sort();
    Some(names)
}
