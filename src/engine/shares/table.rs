//! Rows of floats, with a column for each resource.

use std::ops::{Index, IndexMut};

#[derive(Clone, Debug)]
pub struct Table {
    width: usize,
    cells: Vec<f64>,
}

impl Table {
    pub fn new(rows: usize, width: usize, value: f64) -> Self {
        Self { width, cells: vec![value; rows * width] }
    }

    pub fn column(&self, column: usize) -> impl Iterator<Item = f64> + '_ {
        self.cells.iter().skip(column).step_by(self.width).copied()
    }

    /// A row to change, and all cells from a later row on to read.
    pub fn pair(&mut self, row: usize, later: usize) -> (&mut [f64], &[f64]) {
        let (head, tail) = self.cells.split_at_mut(later * self.width);
        (&mut head[row * self.width..][..self.width], tail)
    }

    pub fn add_row(&mut self, row: usize, later: usize) {
        let (sum, part) = self.pair(row, later);
        sum.iter_mut().zip(part).for_each(|(sum, part)| *sum += part);
    }
}

impl Index<usize> for Table {
    type Output = [f64];
    fn index(&self, row: usize) -> &[f64] {
        &self.cells[row * self.width..][..self.width]
    }
}

impl IndexMut<usize> for Table {
    fn index_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.cells[row * self.width..][..self.width]
    }
}
