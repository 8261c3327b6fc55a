//! Several measurements of one thing.

/// Sorted, and never empty.
pub struct Figures(Vec<f64>);

impl Figures {
    pub fn of(figures: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut figures = Vec::from_iter(figures);
        figures.sort_by(f64::total_cmp);
        (!figures.is_empty()).then_some(Self(figures))
    }

    /// The least figure that this many in a hundred do not exceed.
    pub fn percentile(&self, percent: usize) -> f64 {
        self.0[(self.0.len() * percent).div_ceil(100).saturating_sub(1)]
    }

    pub fn median(&self) -> f64 {
        self.0[(self.0.len() - 1) / 2].midpoint(self.0[self.0.len() / 2])
    }
}
