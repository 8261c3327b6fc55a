//! Borderless tables, as kubectl prints them.

use std::fmt;

use super::{BOLD, Text};

const GAP: usize = 2;

#[derive(Clone, Debug)]
pub struct Table {
    right_aligned: Vec<bool>,
    rows: Vec<Vec<Text>>,
}

impl Table {
    /// A heading that begins with `>` has its column aligned to the right.
    pub fn new<H: AsRef<str>>(headings: impl IntoIterator<Item = H>) -> Self {
        let (right_aligned, headings) = (headings.into_iter())
            .map(|heading| match heading.as_ref().strip_prefix('>') {
                Some(rest) => (true, Text::styled(BOLD, rest)),
                None => (false, Text::styled(BOLD, heading.as_ref())),
            })
            .unzip();
        Self { right_aligned, rows: vec![headings] }
    }

    pub fn row<C: Into<Text>>(&mut self, cells: impl IntoIterator<Item = C>) {
        self.rows.push(cells.into_iter().map(Into::into).collect());
    }

    /// The columns that its longest line may take.
    pub fn width(&self) -> usize {
        self.widths().iter().map(|width| width + GAP).sum::<usize>().saturating_sub(GAP)
    }

    fn widths(&self) -> Vec<usize> {
        let widest = |at| self.rows.iter().filter_map(|row| row.get(at)).map(Text::width).max();
        (0..self.right_aligned.len()).map(|at| widest(at).unwrap_or(0)).collect()
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths = self.widths();
        for row in &self.rows {
            // Spaces are written only before text, so that no line ends in them.
            let mut owed = 0;
            for ((cell, width), right) in row.iter().zip(&widths).zip(&self.right_aligned) {
                let spare = width - cell.width();
                let (before, after) = if *right { (spare, 0) } else { (0, spare) };
                owed += before;
                if cell.width() > 0 {
                    write!(f, "{:owed$}{cell}", "", owed = owed.min(u16::MAX.into()))?;
                    owed = 0;
                }
                owed += after + GAP;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_and_no_line_ends_in_spaces() {
        let mut table = Table::new(["NAME", ">PODS", "NOTE"]);
        table.row(["日本語", "7", ""]);
        table.row(["a", "12", "idle"]);
        let shown = anstream::adapter::strip_str(&table.to_string()).to_string();
        assert_eq!(shown, "NAME    PODS  NOTE\n日本語     7\na         12  idle\n");
        assert_eq!(table.width(), 18);
    }
}
