//! One queue's use, share, guarantee and cap on one line. Each has its own character, so colour only helps.

use anstyle::Style;
use fairq_engine::Amount;

use crate::commands::lens::Figures;
use crate::output::{BAD, BOLD, DIM, GOOD, Text, WARN};

type Cell = (Style, char);

const USED: Cell = (GOOD, '■');
const OVER: Cell = (WARN, '+');
const OWED: Cell = (BAD, '□');
const ROOM: Cell = (DIM, '·');
const GUARANTEE: Cell = (BOLD, '|');
const MAX: Cell = (BOLD, ']');

/// At most `width` columns, of which all but the last stand for `scale`.
pub fn bar(figures: &Figures, scale: Amount, width: usize) -> Text {
    let full = width.saturating_sub(1);
    // Whatever is more than nothing shows.
    let cells = |amount: Amount| match amount.min(scale) {
        ..=0 => 0,
        amount => ((amount * full as Amount + scale / 2) / scale).max(1) as usize,
    };
    let (used, share) = (cells(figures.allocated), cells(figures.fair_share));
    let max = figures.max.filter(|&max| max <= scale).map(cells);
    let cell = |at| match (at < used, at < share) {
        _ if Some(at) == max => Some(MAX),
        _ if figures.guaranteed > 0 && at == cells(figures.guaranteed) => Some(GUARANTEE),
        (true, true) => Some(USED),
        (true, false) => Some(OVER),
        (false, true) => Some(OWED),
        (false, false) => (at < max.unwrap_or(full)).then_some(ROOM),
    };
    let drawn: Vec<Cell> = (0..width).map_while(cell).collect();
    drawn.chunk_by(Cell::eq).fold(Text::default(), |bar, run| {
        bar + Text::styled(run[0].0, run.iter().map(|cell| cell.1).collect::<String>())
    })
}

pub fn legend() -> Text {
    let keys = [
        (USED, " used  "),
        (OVER, " over its share  "),
        (OWED, " owed to it  "),
        (GUARANTEE, " guarantee  "),
        (MAX, " max"),
    ];
    keys.into_iter().fold(Text::default(), |legend, ((style, sign), meaning)| {
        legend + Text::styled(style, sign) + Text::styled(DIM, meaning)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::without_colour;

    #[test]
    fn each_figure_can_be_read_without_colour() {
        for ((allocated, fair_share, guaranteed, max), expected) in [
            ((0, 0, 0, None), "··········"),
            ((1, 1, 0, None), "■·········"),
            ((70, 40, 0, None), "■■■■+++···"),
            ((20, 60, 40, Some(80)), "■■□□|□··]"),
            ((100, 100, 100, Some(100)), "■■■■■■■■■■]"),
            ((60, 30, 0, Some(30)), "■■■]++"),
            ((0, 0, 0, Some(0)), "]"),
            ((500, 100, 0, Some(500)), "■■■■■■■■■■"),
        ] {
            let figures = Figures { allocated, fair_share, guaranteed, max, ..Figures::default() };
            assert_eq!(without_colour(&bar(&figures, 100, 11).to_string()), expected);
        }
    }

    #[test]
    fn an_empty_cluster_has_empty_bars() {
        assert_eq!(without_colour(&bar(&Figures::default(), 0, 4).to_string()), "···");
    }
}
