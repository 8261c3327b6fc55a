//! The spellings of a capacity: `12.5`, `3w`, `[memory=4Gi,vcores=2]` and `[memory=50%,vcores=2w]`.

use std::collections::BTreeMap;

use fairq_engine::{Amount, Name};

use crate::api::quantity;
use crate::import::Fault;
use crate::import::settings::Setting;
use crate::import::tree::resource;

const MOST_WEIGHT: f64 = 10_000.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entry {
    /// In the engine's unit for the resource.
    Absolute(Amount),
    Percent(f64),
    Weight(f64),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Vector {
    All(Entry),
    Each(BTreeMap<Name, Entry>),
}

impl Vector {
    /// `None` for a bracket without memory, which YARN takes as unset.
    pub fn parse(setting: &Setting) -> Result<Option<Self>, Fault> {
        let text = setting.value();
        let vector = match text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(entries) => {
                let entries = entries.split(',').filter(|entry| !entry.trim().is_empty());
                entries.map(named_entry).collect::<Option<_>>().map(Self::Each)
            }
            None => relative(text, "").map(Self::All),
        };
        let vector = vector.ok_or_else(|| {
            setting.fault(
                "must be a percentage from 0 to 100 with no % sign, a weight from 0w to 10000w, or a \
                 list such as [memory=4096,vcores=2]",
            )
        })?;
        Ok(vector.get("memory").is_some().then_some(vector))
    }

    pub fn get(&self, resource: &str) -> Option<Entry> {
        match self {
            Self::All(entry) => Some(*entry),
            Self::Each(entries) => entries.get(resource).copied(),
        }
    }

    pub fn resources(&self) -> impl Iterator<Item = &Name> {
        let entries = match self {
            Self::All(_) => None,
            Self::Each(entries) => Some(entries),
        };
        entries.into_iter().flat_map(BTreeMap::keys)
    }
}

fn named_entry(text: &str) -> Option<(Name, Entry)> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.trim().is_empty())?;
    let ((name, unit), value) = (resource(name.trim()), value.trim());
    let entry = match value.parse::<f64>() {
        _ if value.ends_with(['%', 'w']) => relative(value, "%")?,
        Ok(plain) if plain.is_finite() && plain >= 0.0 => {
            Entry::Absolute(Amount::from(plain as u64) * unit)
        }
        _ => {
            // YARN keeps whole units, and has a suffix, p, below Kubernetes' smallest.
            let value = value.replace(' ', "").replace('p', "e-12");
            Entry::Absolute(
                quantity::parse_thousandths(&value).ok()? / 1000
                    * if name == "cpu" { unit } else { 1 },
            )
        }
    };
    let entry = match entry {
        Entry::Absolute(amount) => Entry::Absolute(amount / unit * unit),
        relative => relative,
    };
    Some((name, entry))
}

fn relative(text: &str, percent_sign: &str) -> Option<Entry> {
    let up_to = |most: f64, text: &str| {
        text.trim().parse::<f64>().ok().filter(|number| (0.0..=most).contains(number)).map(f64::abs)
    };
    match text.strip_suffix('w') {
        Some(weight) => up_to(MOST_WEIGHT, weight).map(Entry::Weight),
        None => up_to(100.0, text.strip_suffix(percent_sign)?).map(Entry::Percent),
    }
}
