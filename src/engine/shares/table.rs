//! Rows of floats, with a column for each resource.

use std::ops::{Index, IndexMut};

/// A number of columns. Loops over a row unroll where the compiler knows it.
pub trait Width: Copy {
    fn get(self) -> usize;
}

#[derive(Clone, Copy)]
pub struct Fixed<const COLUMNS: usize>;

impl<const COLUMNS: usize> Width for Fixed<COLUMNS> {
    fn get(self) -> usize {
        COLUMNS
    }
}

impl Width for usize {
    fn get(self) -> usize {
        self
    }
}

#[derive(Clone)]
pub struct Table<W> {
    width: W,
    cells: Vec<f64>,
}

impl<W: Width> Table<W> {
    pub fn new(rows: usize, width: W, value: f64) -> Self {
        Self { width, cells: vec![value; rows * width.get()] }
    }

    pub fn width(&self) -> W {
        self.width
    }

    pub fn column(&self, column: usize) -> impl Iterator<Item = f64> + '_ {
        self.cells.iter().skip(column).step_by(self.width.get()).copied()
    }

    /// A row to change, and all cells from a later row on to read.
    pub fn pair(&mut self, row: usize, later: usize) -> (&mut [f64], &[f64]) {
        let width = self.width.get();
        let (head, tail) = self.cells.split_at_mut(later * width);
        (&mut head[row * width..][..width], tail)
    }

    pub fn add_row(&mut self, row: usize, later: usize) {
        let (sum, tail) = self.pair(row, later);
        let part = &tail[..sum.len()];
        sum.iter_mut().zip(part).for_each(|(sum, part)| *sum += part);
    }
}

impl<W: Width> Index<usize> for Table<W> {
    type Output = [f64];
    fn index(&self, row: usize) -> &[f64] {
        &self.cells[row * self.width.get()..][..self.width.get()]
    }
}

impl<W: Width> IndexMut<usize> for Table<W> {
    fn index_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.cells[row * self.width.get()..][..self.width.get()]
    }
}
