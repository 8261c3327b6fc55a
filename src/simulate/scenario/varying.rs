//! Values that a scenario may leave to chance.

use std::time::Duration;

use fairq_engine::Name;
use rand::RngExt;
use serde::Deserialize;
use serde_json::Value;

use super::within_horizon;
use crate::api::Span;

/// Named, because it must give the same numbers on every platform.
pub type Dice = rand::rngs::Xoshiro256PlusPlus;

/// One value; or any from `min` to `max`; or with `mean`, an exponential draw that is kept between them.
#[derive(Clone, Copy, Debug)]
struct Varying {
    min: f64,
    max: f64,
    mean: Option<f64>,
}

impl Varying {
    fn fixed(value: f64) -> Self {
        Self { min: value, max: value, mean: None }
    }

    fn read(written: &Value, one: fn(&Value) -> Result<f64, String>) -> Result<Self, String> {
        let Value::Object(fields) = written else { return one(written).map(Self::fixed) };
        if let Some(field) = fields.keys().find(|key| !["min", "max", "mean"].contains(&&***key)) {
            return Err(format!("unknown field `{field}`, expected `min`, `max` or `mean`"));
        }
        let field = |name| fields.get(name).map(one).transpose();
        let (min, max, mean) = (field("min")?, field("max")?, field("mean")?);
        if mean.is_none() && min.and(max).is_none() {
            return Err("give both `min` and `max`, or `mean`".into());
        }
        // One draw in 500 million would be longer.
        let (min, max) = (min.unwrap_or(0.0), max.or(mean.map(|mean| mean * 20.0)).unwrap_or(0.0));
        match mean {
            Some(mean) if mean < min || mean > max => {
                Err("`mean` is outside `min` to `max`".into())
            }
            None if min > max => Err("`min` is above `max`".into()),
            _ => Ok(Self { min, max, mean }),
        }
    }

    fn typical(self) -> f64 {
        self.mean.unwrap_or((self.min + self.max) / 2.0)
    }

    /// `step` is 1 for whole numbers, which are rounded down afterwards, and otherwise 0.
    fn draw(self, dice: &mut Dice, step: f64) -> f64 {
        let chance: f64 = dice.random();
        let drawn = match self.mean {
            Some(mean) => -mean * (1.0 - chance).ln() + step / 2.0,
            None => self.min + (self.max + step - self.min) * chance,
        };
        drawn.min(self.max).max(self.min)
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct Count(Varying);

impl Count {
    pub fn one() -> Self {
        Self(Varying::fixed(1.0))
    }

    pub fn draw(self, dice: &mut Dice) -> usize {
        self.0.draw(dice, 1.0) as usize
    }

    pub fn typical(self) -> f64 {
        self.0.typical()
    }

    pub fn most(self) -> f64 {
        self.0.max
    }
}

impl TryFrom<Value> for Count {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        let one = |value: &Value| {
            let count = value.as_f64().filter(|count| *count >= 0.0 && count.fract() == 0.0);
            count.ok_or_else(|| format!("expected a whole number, and found {value}"))
        };
        Varying::read(&written, one).map(Self)
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct Interval(Varying);

impl Interval {
    pub fn zero() -> Self {
        Self(Varying::fixed(0.0))
    }

    pub fn draw(self, dice: &mut Dice) -> Duration {
        Duration::from_nanos(self.0.draw(dice, 0.0) as u64)
    }

    pub fn typical(self) -> Duration {
        Duration::from_nanos(self.0.typical() as u64)
    }
}

impl TryFrom<Value> for Interval {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        let one = |value: &Value| {
            let span = Span::deserialize(value).map_err(|error| error.to_string())?;
            within_horizon(span.duration()).map(|duration| duration.as_nanos() as f64)
        };
        Varying::read(&written, one).map(Self)
    }
}

/// `None` is `forever`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct RunTime(pub Option<Interval>);

impl TryFrom<Value> for RunTime {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        (written != "forever").then(|| written.try_into()).transpose().map(Self)
    }
}

/// A name, or a list from which each arrival takes one at random.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct OneOf(Vec<Name>);

impl OneOf {
    pub fn only(name: Name) -> Self {
        Self(vec![name])
    }

    pub fn draw(&self, dice: &mut Dice) -> &Name {
        &self.0[(dice.random::<f64>() * self.0.len() as f64) as usize]
    }

    pub fn all(&self) -> &[Name] {
        &self.0
    }
}

impl TryFrom<Value> for OneOf {
    type Error = &'static str;

    fn try_from(written: Value) -> Result<Self, Self::Error> {
        let items = written.as_array().map_or(std::slice::from_ref(&written), Vec::as_slice);
        let name = |item: &Value| item.as_str().filter(|name| !name.is_empty()).map(Name::from);
        let names = items.iter().map(name).collect::<Option<Vec<_>>>();
        let names = names.filter(|names| !names.is_empty());
        names
            .map(Self)
            .ok_or("expected a name or a list of names; quote one that looks like a number")
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_range_of_counts_includes_both_ends_evenly() {
        let count = Count::try_from(json!({"min": 1, "max": 3})).unwrap();
        let (mut dice, mut seen) = (Dice::seed_from_u64(1), [0; 4]);
        (0..3000).for_each(|_| seen[count.draw(&mut dice)] += 1);
        assert!(
            seen[0] == 0 && seen[1..].iter().all(|times| (900..1100).contains(times)),
            "{seen:?}"
        );
    }

    #[test]
    fn intervals_average_their_mean() {
        let interval = Interval::try_from(json!({"mean": "10s"})).unwrap();
        let mut dice = Dice::seed_from_u64(1);
        let total: Duration = (0..10_000).map(|_| interval.draw(&mut dice)).sum();
        assert!((97_000..103_000).contains(&total.as_secs()), "{total:?}");
    }
}
