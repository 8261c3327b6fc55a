//! A file's settings by key, such as `root.etl.weight`, and which of them have been taken.

use std::collections::{BTreeMap, BTreeSet};

use super::notes::{Notes, Subject, Topic};
use super::{Fault, unused};

#[derive(Clone, Debug)]
pub struct Setting {
    pub key: String,
    /// Untrimmed, because a space is an access list.
    pub raw: String,
    pub line: usize,
}

#[derive(Default)]
pub struct Settings {
    by_key: BTreeMap<String, Setting>,
    taken: BTreeSet<String>,
    pub notes: Notes,
}

impl Settings {
    pub fn insert(&mut self, setting: Setting) {
        if let Some(earlier) = self.by_key.insert(setting.key.clone(), setting) {
            self.dropped(&earlier, "It is set again further down, and the last value counts.");
        }
    }

    /// Whoever takes a setting translates it, or says why not. A blank one counts as unset.
    pub fn take(&mut self, key: &str) -> Option<Setting> {
        self.take_even_if_blank(key).filter(|setting| !setting.value().is_empty())
    }

    pub fn take_even_if_blank(&mut self, key: &str) -> Option<Setting> {
        let setting = self.by_key.get(key)?.clone();
        self.taken.insert(setting.key.clone());
        Some(setting)
    }

    /// The first that is set. The others are left, and so are reported unless something else takes them.
    pub fn take_first(&mut self, keys: &[&str]) -> Option<Setting> {
        keys.iter().find_map(|key| self.take(key))
    }

    /// What stands between `prefix` and `suffix` in each key that has both.
    pub fn between(&self, prefix: &str, suffix: &str) -> Vec<String> {
        let keys = self.by_key.range(prefix.to_owned()..).map(|(key, _)| key);
        let rests = keys.map_while(|key| key.strip_prefix(prefix));
        rests.filter_map(|rest| rest.strip_suffix(suffix)).map(str::to_owned).collect()
    }

    pub fn dropped(&mut self, setting: &Setting, why: &'static str) {
        self.notes.add(Topic::Dropped, why, setting.subject());
    }

    pub fn changed(&mut self, setting: &Setting, how: &'static str) {
        self.notes.add(Topic::Changed, how, setting.subject());
    }

    pub fn finish(mut self) -> Notes {
        for setting in self.by_key.values().filter(|setting| !self.taken.contains(&setting.key)) {
            self.notes.add(Topic::Dropped, unused::explain(&setting.key), setting.subject());
        }
        self.notes
    }
}

impl Setting {
    pub fn value(&self) -> &str {
        self.raw.trim()
    }

    pub fn subject(&self) -> Subject {
        let words: Vec<&str> = self.raw.split_whitespace().collect();
        let text = match words.join(" ") {
            value if value.is_empty() => self.key.clone(),
            value if value.chars().count() > 60 => format!("{} = {value:.57}...", self.key),
            value => format!("{} = {value}", self.key),
        };
        (Some(self.line), text)
    }

    pub fn fault(&self, cause: impl std::fmt::Display) -> Fault {
        Fault { line: Some(self.line), cause: format!("{}: {cause}", self.subject().1) }
    }

    pub fn number(&self) -> Result<f64, Fault> {
        let number = self.value().parse::<f64>().ok().filter(|number| number.is_finite());
        number.ok_or_else(|| self.fault("must be a number"))
    }

    pub fn number_up_to(&self, most: f64) -> Result<f64, Fault> {
        let number = Some(self.number()?).filter(|number| (0.0..=most).contains(number));
        number.ok_or_else(|| self.fault(format_args!("must be from 0 to {most}")))
    }

    pub fn whole(&self) -> Result<i64, Fault> {
        self.value().parse().map_err(|_| self.fault("must be a whole number"))
    }

    /// A limit on applications. Java's largest `int` stands for none.
    pub fn limit(&self) -> Result<Option<u32>, Fault> {
        let limit = u64::try_from(self.whole()?).map_err(|_| self.fault("must not be negative"))?;
        Ok((limit < i32::MAX as u64).then_some(limit as u32))
    }

    pub fn flag(&self) -> Result<bool, Fault> {
        self.value().to_ascii_lowercase().parse().map_err(|_| self.fault("must be true or false"))
    }
}
