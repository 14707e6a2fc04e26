//! Aligned columns, for Brine's own reports.

use super::palette::{Colour, Palette};
use super::text;

pub struct Columns {
    rows: Vec<(Vec<String>, Option<Colour>)>,
}

impl Columns {
    pub fn new(headings: &[&str]) -> Self {
        let mut columns = Self { rows: Vec::new() };
        columns.push(headings, None);
        columns
    }

    /// Cells may come from strangers, such as an agent's version, so none can break out of its line.
    pub fn push(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>, colour: Option<Colour>) {
        self.rows.push((
            cells.into_iter().map(|cell| cell.as_ref().replace(char::is_control, " ")).collect(),
            colour,
        ));
    }

    pub fn render(&self, palette: Palette) -> String {
        let widest = |column| {
            self.rows
                .iter()
                .filter_map(|(cells, _)| cells.get(column))
                .map(|cell: &String| text::width(cell))
                .max()
        };
        let widths: Vec<usize> = (0..).map_while(widest).collect();
        let line = |(cells, colour): &(Vec<String>, Option<Colour>)| {
            let padded: Vec<_> = cells
                .iter()
                .zip(&widths)
                .map(|(cell, width)| cell.clone() + &" ".repeat(width - text::width(cell)))
                .collect();
            let line = padded.join("  ").trim_end().to_owned();
            colour.map_or_else(|| line.clone(), |colour| palette.paint(colour, &line))
        };
        self.rows.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}
