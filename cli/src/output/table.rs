//! The `table` outputter: every list in a result as a grid.

use brine_proto::Value;
use brine_sls::python;

use super::palette::{Colour, Palette};
use super::text;

/// A cell is wrapped at the space before it would reach this many characters.
const CELL_WIDTH: usize = 50;

/// Gives nothing for lists that have no rows to show, such as a list of numbers.
pub fn render(value: &Value, palette: Palette) -> Option<String> {
    let mut lines = Vec::new();
    section(value, 0, palette, &mut lines)?;
    Some(lines.join("\n"))
}

fn section(value: &Value, indent: usize, palette: Palette, lines: &mut Vec<String>) -> Option<()> {
    let margin = " ".repeat(indent);
    match value {
        Value::List(items) => {
            lines.extend(grid(&rows(items)?, palette).iter().map(|line| format!("{margin}    {line}")))
        }
        Value::Map(map) => {
            for (key, value) in text::sorted(map) {
                lines.push(format!("{margin}{}:", palette.paint(Colour::DarkGray, &python::str(key))));
                lines.push(format!("{margin}{}", palette.paint(Colour::DarkGray, "----------")));
                section(value, if value.as_list().is_some() { indent } else { indent + 4 }, palette, lines)?;
            }
        }
        _ => {}
    }
    Some(())
}

/// The cells of each item, under a row of labels if the items are dictionaries.
fn rows(items: &[Value]) -> Option<Vec<Vec<String>>> {
    let mut rows = Vec::new();
    if items.iter().any(|item| item.kind() != items[0].kind()) {
        return Some(rows);
    }
    if let Some(Value::Map(first)) = items.first() {
        rows.push(text::sorted(first).into_iter().map(|(key, _)| label(&python::str(key))).collect());
    }
    for item in items {
        rows.push(match item {
            Value::Str(cell) => vec![cell.clone()],
            Value::List(cells) => {
                cells.iter().map(|cell| cell.as_str().map(str::to_owned)).collect::<Option<_>>()?
            }
            Value::Map(cells) => text::sorted(cells).into_iter().map(|(_, cell)| python::str(cell)).collect(),
            _ => return None,
        });
    }
    Some(rows)
}

/// `free_space` becomes `Free Space`.
fn label(key: &str) -> String {
    let mut label = String::new();
    for c in key.replace('_', " ").chars() {
        if label.ends_with(char::is_alphabetic) {
            label.extend(c.to_lowercase());
        } else {
            label.extend(c.to_uppercase());
        }
    }
    label
}

fn grid(rows: &[Vec<String>], palette: Palette) -> Vec<String> {
    let rows: Vec<Vec<Vec<String>>> =
        rows.iter().map(|row| row.iter().map(|cell| wrap(cell)).collect()).collect();
    let Some(columns) = rows.iter().map(Vec::len).max() else { return Vec::new() };
    let widest = |column| {
        rows.iter().filter_map(|row| row.get(column)).flatten().map(|line: &String| text::width(line)).max()
    };
    let widths: Vec<usize> = (0..columns).map(|column| widest(column).unwrap_or(0)).collect();
    let rule = palette.paint(Colour::LightGray, &"-".repeat(widths.iter().sum::<usize>() + 3 * columns + 1));
    let mut lines = vec![rule.clone()];
    for row in &rows {
        for depth in 0..row.iter().map(Vec::len).max().unwrap_or(0) {
            let part =
                |column: usize| row.get(column).and_then(|cell| cell.get(depth)).map_or("", String::as_str);
            let cells: Vec<_> =
                widths.iter().enumerate().map(|(column, width)| centre(part(column), *width)).collect();
            lines.push(palette.paint(Colour::White, &format!("| {} |", cells.join(" | "))));
        }
        lines.push(rule.clone());
    }
    lines
}

fn wrap(cell: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for paragraph in cell.split('\n') {
        let mut words = paragraph.split(' ');
        let mut line = words.next().unwrap_or_default().to_owned();
        for word in words {
            if text::width(&line) + text::width(word) >= CELL_WIDTH {
                lines.push(std::mem::take(&mut line));
            } else {
                line.push(' ');
            }
            line += word;
        }
        lines.push(line);
    }
    lines
}

/// As Python centres: an odd space goes to the left if the width is odd too.
fn centre(cell: &str, width: usize) -> String {
    let spare = width - text::width(cell);
    let left = spare / 2 + (spare & width & 1);
    [&" ".repeat(left), cell, &" ".repeat(spare - left)].concat()
}
