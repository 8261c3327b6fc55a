//! `minResources` and `maxResources`, in each of their spellings.

use std::collections::BTreeMap;

use fairq_engine::{Amount, Name};

use crate::api::Share;
use crate::import::Fault;
use crate::import::settings::{Setting, Settings};
use crate::import::tree::{Queue, absolute, note_other_resources, percent, resource};

#[derive(Clone, Copy, PartialEq)]
enum Size {
    Absolute(Amount),
    Fraction(f64),
}

type Sizes = BTreeMap<Name, Size>;

pub fn translate(queue: &mut Queue, settings: &mut Settings) -> Result<(), Fault> {
    let mut least = Sizes::new();
    if let Some(setting) = settings.take(&queue.key("minResources")) {
        least = read(&setting, settings)?;
        least.retain(|_, size| ![Size::Absolute(0), Size::Fraction(0.0)].contains(size));
        settings.changed(
            &setting,
            "A minimum becomes a guarantee. Guarantees shrink in proportion when they do not fit, and \
             a parent that has none is guaranteed the sum of its children's.",
        );
    }
    queue.spec.terms.guaranteed = shares(&least);

    let keys = [&queue.key("maxResources"), "queueMaxResourcesDefault"];
    let Some(setting) = settings.take_first(&keys) else { return Ok(()) };
    let mut most = read(&setting, settings)?;
    for (name, size) in &mut most {
        if let (Size::Absolute(cap), Some(&Size::Absolute(floor))) = (size, least.get(name))
            && *cap < floor
        {
            *cap = floor;
            settings.changed(&setting, "A maximum below the minimum is raised to it, as in YARN.");
        }
    }
    queue.spec.terms.max = shares(&most);
    Ok(())
}

fn shares(sizes: &Sizes) -> BTreeMap<Name, Share> {
    let share = |(name, size): (&Name, &Size)| match *size {
        Size::Absolute(amount) => (name.clone(), absolute(name, amount)),
        Size::Fraction(fraction) => (name.clone(), percent(fraction)),
    };
    sizes.iter().map(share).collect()
}

fn read(setting: &Setting, settings: &mut Settings) -> Result<Sizes, Fault> {
    let text = setting.value();
    let sizes =
        if text.contains('=') { by_name(text) } else { by_unit(&text.to_ascii_lowercase()) };
    let sizes = sizes.ok_or_else(|| {
        setting.fault(
            "must read like \"1024 mb, 2 vcores\", \"memory-mb=1024, vcores=2\", \"50%\", \
             \"40% memory, 60% cpu\" or \"memory-mb=40%, vcores=60%\"",
        )
    })?;
    note_other_resources(sizes.keys(), setting, settings);
    Ok(sizes)
}

/// `memory-mb=1024, vcores=2`, or the same with every value a percentage.
fn by_name(text: &str) -> Option<Sizes> {
    let entries = text.split(',').filter(|entry| !entry.trim().is_empty());
    let sizes = entries.map(|entry| {
        let (name, value) = entry.split_once('=').filter(|(name, _)| !name.trim().is_empty())?;
        let (name, unit) = resource(name.trim());
        let size = match value.trim() {
            value if text.contains('%') => {
                Size::Fraction(number(value.strip_suffix('%')?)? / 100.0)
            }
            value => Size::Absolute(Amount::from(value.parse::<u64>().ok()?) * unit),
        };
        Some((name, size))
    });
    sizes.collect()
}

/// `1024 mb, 2 vcores`, `40% memory, 60% cpu` or `50%`. YARN needs no comma between the two.
fn by_unit(text: &str) -> Option<Sizes> {
    if let Some(both) = text.strip_suffix('%') {
        let size = Size::Fraction(number(both)? / 100.0);
        return Some([("cpu".into(), size), ("memory".into(), size)].into());
    }
    let relative = text.contains('%');
    let words = if relative { ["memory", "cpu"] } else { ["mb", "vcores"] };
    let (mut sizes, mut rest) = (Sizes::new(), text);
    while !rest.is_empty() {
        let (value, after) = rest.split_at(rest.find(char::is_alphabetic)?);
        let which = words.iter().position(|word| after.starts_with(word))?;
        let (name, unit) = resource(["memory", "cpu"][which]);
        let size = match value.trim() {
            value if relative => Size::Fraction(number(value.strip_suffix('%')?)? / 100.0),
            value => Size::Absolute(Amount::from(number(value)? as u64) * unit),
        };
        sizes.insert(name, size);
        rest = after[words[which].len()..]
            .trim_start_matches(|gap: char| gap == ',' || gap.is_whitespace());
    }
    (sizes.len() == 2).then_some(sizes)
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite() && number.is_sign_positive())
}
