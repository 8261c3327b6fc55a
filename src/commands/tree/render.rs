//! The tree as people read it.

use fairq_engine::{Amount, ROOT_QUEUE, Time};

use super::bar::{bar, legend};
use crate::api::{QueueStatus, time};
use crate::commands::lens::{Figures, Lens, Unit, short};
use crate::commands::queues::{Branch, Queue};
use crate::commands::{some_of, warnings};
use crate::output::{self, ACCENT, BAD, BOLD, DIM, PLAIN, Table, Text, WARN, paragraph};

const NARROWEST_BAR: usize = 11;
const WIDEST_BAR: usize = 51;
const NARROWEST_NAME: usize = 16;
/// A narrower terminal does without the `OPTIONAL` columns: GUAR, MAX and WAIT.
const NARROWEST_FULL_TABLE: usize = 72;
const OPTIONAL: [usize; 3] = [3, 4, 6];
const MOST_NOTES: usize = 10;

pub struct View<'a> {
    pub root: &'a QueueStatus,
    pub branches: &'a [Branch<'a>],
    pub lens: &'a Lens,
    pub warnings: &'a [String],
    pub width: usize,
    /// Whether long names give way, so that lines fit `width`.
    pub cuts_names: bool,
    /// With none, no ages are shown.
    pub now: Option<Time>,
}

impl View<'_> {
    pub fn render(&self) -> String {
        let warnings = warnings(self.warnings, self.width);
        let Some(top) = self.branches.first() else { return format!("No queues.\n{warnings}") };
        let resource = self.lens.resource.as_deref().unwrap_or_default();
        let of = |branch: &Branch| self.lens.figures(&branch.queue.status(), resource);
        let figures: Vec<Figures> = self.branches.iter().map(of).collect();
        let extent = |f: &Figures| f.capacity.max(f.allocated).max(f.fair_share).max(f.guaranteed);
        let scale = figures.iter().map(extent).max().unwrap_or(0);
        let unit = Unit::of(resource, scale);

        let table =
            |name_width, bar_width| self.table(&figures, unit, scale, name_width, bar_width);
        let spare = self.width as isize - table(usize::MAX, 0).width() as isize;
        let bar_width = (spare.max(0) as usize).clamp(NARROWEST_BAR, WIDEST_BAR);
        let excess = if self.cuts_names { (bar_width as isize - spare).max(0) as usize } else { 0 };
        let longest = self.branches.iter().map(|branch| name(branch, usize::MAX).width()).max();
        let name_width = longest.unwrap_or(0).saturating_sub(excess).max(NARROWEST_NAME);

        let cluster = self.lens.figures(self.root, resource);
        let owner = match top.queue.name() {
            ROOT_QUEUE => String::new(),
            name => format!(" by {name}"),
        };
        let whole = match top.queue.name() {
            ROOT_QUEUE => cluster,
            _ => figures[0],
        };
        let title = Text::styled(BOLD, format!("{resource}{}", self.lens.place()))
            + format!(
                ": {} of {}{} used{owner}, {} wanted",
                unit.show(whole.allocated),
                unit.show(cluster.capacity),
                unit.name,
                unit.show(whole.demand),
            );
        let (table, legend) = (table(name_width, bar_width), legend());
        let (choices, notes) = (self.choices(resource), self.notes());
        let warnings = warnings.strip_prefix('\n').unwrap_or_default();
        format!("{title}\n{warnings}\n{table}\n{legend}\n{choices}{notes}")
    }

    fn table(
        &self,
        figures: &[Figures],
        unit: Unit,
        scale: Amount,
        name_width: usize,
        bar_width: usize,
    ) -> Table {
        let is_shown = |column: &usize| {
            !(self.cuts_names && self.width < NARROWEST_FULL_TABLE && OPTIONAL.contains(column))
        };
        let end = unit.show(scale);
        let axis = match bar_width.checked_sub(2).filter(|&room| room > end.len()) {
            Some(room) => format!("0{end:>room$}"),
            None => String::new(),
        };
        let headings = ["QUEUE", ">USED", ">SHARE", ">GUAR", ">MAX", &axis, ">WAIT", "STATE"];
        let mut table = Table::new((0..headings.len()).filter(is_shown).map(|at| headings[at]));
        let none = || Text::styled(DIM, "-");
        let number =
            |amount| Text::styled(if amount == 0 { DIM } else { PLAIN }, unit.show(amount));
        for (branch, figures) in self.branches.iter().zip(figures) {
            let queue = branch.queue;
            let mut cells = vec![name(branch, name_width)];
            if queue.status.is_some() && queue.fault().is_none() {
                cells.extend([
                    number(figures.allocated),
                    number(figures.fair_share),
                    if figures.guaranteed > 0 { number(figures.guaranteed) } else { none() },
                    figures.max.map_or_else(none, |max| unit.show(max).into()),
                    bar(figures, scale, bar_width),
                ]);
            } else {
                cells.extend([none(), none(), none(), none(), Text::default()]);
            }
            cells.push(match queue.status().pending_pods {
                0 => none(),
                pods => Text::plain(pods),
            });
            let cells = cells.into_iter().chain([state(queue)]).enumerate();
            table.row(cells.filter(|(column, _)| is_shown(column)).map(|(_, cell)| cell));
        }
        table
    }

    /// The other resources and pools that there are to see.
    fn choices(&self, shown: &str) -> String {
        let resources = self.lens.resources(self.root);
        let is_unique = |name| resources.iter().filter(|r| short(r) == short(name)).count() == 1;
        let others = resources.iter().filter(|name| **name != shown && **name != "pods");
        let others = some_of(others.map(|name| if is_unique(name) { short(name) } else { name }));
        let pools = self.root.pools.keys().filter(|pool| Some(*pool) != self.lens.pool.as_ref());
        let pools = if self.root.pools.len() > 1 { some_of(pools) } else { String::new() };
        let flags = [("--resource", others), ("--pool", pools)];
        let flags = flags.iter().filter(|(_, values)| !values.is_empty());
        let flags: Vec<_> = flags.map(|(flag, values)| format!("{flag} {values}")).collect();
        if flags.is_empty() {
            return String::new();
        }
        let lines = paragraph("Also: ", &flags.join("; "), self.width);
        lines.lines().map(|line| format!("{}\n", Text::styled(DIM, line))).collect()
    }

    /// What the states cannot say. A fault or starvation is told where it is, not again above or below.
    fn notes(&self) -> String {
        let mut notes = Vec::new();
        for (at, Branch { queue, depth, .. }) in self.branches.iter().enumerate() {
            let name = queue.name();
            if let Some(fault) = queue.fault().filter(|f| f.reason != "ParentNotReady" || at == 0) {
                notes.push((BAD, format!("{name} is not ready: {}", fault.message)));
            }
            let mut below = self.branches[at + 1..].iter().take_while(|b| b.depth > *depth);
            if let Some(starved) = queue.starved()
                && below.all(|branch| branch.queue.starved().is_none())
            {
                let times = self.now.zip(time::parse(&starved.last_transition_time));
                let age = times.map(|(now, then)| output::age(now.since(then)));
                let state =
                    age.map_or("is starved".into(), |age| format!("has been starved for {age}"));
                let why = starved.message.trim_prefix("The queue is ");
                notes.push((BAD, format!("{name} {state}: {why}")));
            }
            if let Some(reduced) = queue.guarantee_reduced() {
                notes.push((WARN, format!("{name} has a reduced guarantee: {}", reduced.message)));
            }
        }
        if notes.len() > MOST_NOTES + 1 {
            let rest = notes.split_off(MOST_NOTES).len();
            notes.push((DIM, format!("and {rest} more; name a queue to see its own")));
        }
        let lines = notes
            .iter()
            .map(|(style, note)| paragraph(Text::styled(*style, "! "), note, self.width));
        if notes.is_empty() { String::new() } else { format!("\n{}", lines.collect::<String>()) }
    }
}

/// A name that does not fit first loses the part that repeats its parent's.
fn name(branch: &Branch, width: usize) -> Text {
    let lines = Text::styled(DIM, &branch.lines);
    let whole = branch.queue.name();
    let own = branch.queue.parent().and_then(|parent| whole.strip_prefix(parent));
    match own.and_then(|own| own.strip_prefix(['.', '-'])) {
        Some(own) if branch.depth > 0 && lines.width() + whole.len() > width => lines + "…" + own,
        _ => lines + whole,
    }
    .truncate(width)
}

fn state(queue: &Queue) -> Text {
    let (style, state) = match queue.status().activity.as_str() {
        _ if queue.status.is_none() => (WARN, "no status"),
        _ if queue.is_stale() => (WARN, "stale"),
        _ if queue.fault().is_some() => (BAD.bold(), "NOT READY"),
        _ if queue.starved().is_some() => (BAD.bold(), "STARVED"),
        _ if queue.is_closed() => (WARN, "closed"),
        "Active" => (PLAIN, "active"),
        "Idle" => (ACCENT, "idle"),
        _ => (DIM, "empty"),
    };
    Text::styled(style, state)
}

/// What fits a terminal of this many rows without scrolling.
pub fn clipped(frame: &str, rows: usize) -> String {
    let lines = frame.lines().count();
    if lines < rows {
        return frame.to_owned();
    }
    let kept = rows.saturating_sub(2);
    let rest = format!("… {} more lines; name a queue to watch its subtree", lines - kept);
    let kept: String = frame.split_inclusive('\n').take(kept).collect();
    format!("{kept}{}\n", Text::styled(DIM, rest))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::queues::Queues;
    use crate::commands::without_colour;

    const QUEUES: &str = "
root: {status: {activity: Active, capacity: {cpu: '100', memory: 1Ti}, allocated: {cpu: '100'},
  fairShare: {cpu: '100'}, demand: {cpu: '180'}, pendingPods: 80}}
data: {status: {activity: Active, capacity: {cpu: '50'}, allocated: {cpu: '80'}, fairShare: {cpu: '50'}}}
data.quarterly-reports-for-the-board: {spec: {parent: data}, status: {activity: Idle}}
lost: {spec: {parent: gone}, status: {conditions:
  [{type: Ready, status: 'False', reason: ParentNotFound, message: \"no \\e[2Jparent\"}]}}
ml: {status: {activity: Active, allocated: {cpu: '20'}, fairShare: {cpu: '50'}, guaranteed: {cpu: '30'},
  max: {cpu: '70'}, pendingPods: 80, conditions: [{type: Starved, status: 'True',
  message: The queue is below its guarantee., lastTransitionTime: '1970-01-01T00:00:00Z'}]}}
new: {}
";

    fn shown(top: Option<&str>, width: usize) -> String {
        let queues = Queues::of(QUEUES);
        let view = View {
            root: &queues.get("root").unwrap().status(),
            branches: &queues.branches(top),
            lens: &Lens { resource: Some("cpu".into()), pool: None },
            warnings: &[],
            width,
            cuts_names: true,
            now: Some(Time(90_000)),
        };
        without_colour(&view.render())
    }

    #[test]
    fn the_tree_reads_in_eighty_columns_without_colour() {
        let expected = r"
cpu: 100 of 100 cores used, 180 wanted

QUEUE                       USED  SHARE  GUAR  MAX  0      100  WAIT  STATE
root                         100    100     -    -  ■■■■■■■■■■    80  active
├─ data                       80     50     -    -  ■■■■■+++··     -  active
│  └─ …quarterly-reports-…     0      0     -    -  ··········     -  idle
├─ ml                         20     50    30   70  ■■□|□··]      80  STARVED
└─ new                         -      -     -    -                 -  no status
lost                           -      -     -    -                 -  NOT READY

■ used  + over its share  □ owed to it  | guarantee  ] max
Also: --resource memory

! ml has been starved for 1m30s: below its guarantee.
! lost is not ready: no \u{1b}[2Jparent
";
        assert_eq!(shown(None, 80), expected[1..]);
    }

    #[test]
    fn no_line_is_wider_than_the_terminal() {
        for width in 58..130 {
            let widest = shown(None, width).lines().map(|line| line.chars().count()).max();
            assert!(widest <= Some(width), "{}", shown(None, width));
        }
    }

    #[test]
    fn a_subtree_is_drawn_to_its_own_scale() {
        let shown = shown(Some("data"), 100);
        assert!(shown.starts_with("cpu: 80 of 100 cores used by data"), "{shown}");
        assert!(shown.contains("+++  ") && !shown.contains("ml"), "{shown}");
    }

    #[test]
    fn a_watch_never_scrolls() {
        assert_eq!(clipped("a\nb\nc\n", 4), "a\nb\nc\n");
        let clipped = without_colour(&clipped("a\nb\nc\nd\n", 4));
        assert_eq!(clipped, "a\nb\n… 2 more lines; name a queue to watch its subtree\n");
    }
}
