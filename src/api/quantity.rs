//! Kubernetes quantities and percentages, read exactly and written as people write them.

use fairq_engine::{Amount, MAX_AMOUNT, Portion};

const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL: [&str; 7] = ["", "k", "M", "G", "T", "P", "E"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuantityError {
    #[error("must be a quantity such as 4, 500m or 16Gi")]
    Malformed,
    #[error("must not be negative")]
    Negative,
    #[error("must be a percentage from 0% to 100%")]
    Percentage,
}

/// Millicores for `cpu` and whole units for the rest, rounded up and clamped as Kubernetes does.
pub fn parse(resource: &str, text: &str) -> Result<Amount, QuantityError> {
    parse_shifted(text, if resource == "cpu" { 3 } else { 0 }).map(|amount| amount.min(MAX_AMOUNT))
}

/// Thousandths of the unit, for sums that are rounded only at their end.
pub fn parse_thousandths(text: &str) -> Result<Amount, QuantityError> {
    parse_shifted(text, 3)
}

fn parse_shifted(text: &str, places: i64) -> Result<Amount, QuantityError> {
    let (number, suffix) = Decimal::split(text).ok_or(QuantityError::Malformed)?;
    let (tens, twos) = scale(suffix).ok_or(QuantityError::Malformed)?;
    match number.ceiling(tens + places, 1 << twos) {
        1.. if number.negative => Err(QuantityError::Negative),
        amount => Ok(amount),
    }
}

/// A quantity, or a percentage such as `12.5%`.
pub fn parse_portion(resource: &str, text: &str) -> Result<Portion, QuantityError> {
    let Some(percent) = text.strip_suffix('%') else {
        return parse(resource, text).map(Portion::Absolute);
    };
    let billionths = match Decimal::split(percent) {
        Some((number, "")) if !number.negative => u32::try_from(number.ceiling(7, 1)).ok(),
        _ => None,
    };
    let billionths = billionths.filter(|&parts| parts <= Portion::WHOLE);
    billionths.map(Portion::Billionths).ok_or(QuantityError::Percentage)
}

/// The powers of ten and of two that a suffix stands for.
fn scale(suffix: &str) -> Option<(i64, u32)> {
    let power = |units: [&str; 7]| units.iter().position(|&unit| unit == suffix);
    Some(match suffix {
        "" => (0, 0),
        "m" => (-3, 0),
        "u" => (-6, 0),
        "n" => (-9, 0),
        _ => match (power(BINARY), power(DECIMAL)) {
            (Some(power), _) => (0, 10 * power as u32),
            (_, Some(power)) => (3 * power as i64, 0),
            _ => (suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into(), 0),
        },
    })
}

/// The digits of a decimal number, however many.
pub(super) struct Decimal<'a> {
    negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
}

impl<'a> Decimal<'a> {
    /// The number that `text` starts with, and the rest.
    pub(super) fn split(text: &'a str) -> Option<(Self, &'a str)> {
        let digits = |text: &'a str| {
            let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
            (digits.as_bytes(), rest)
        };
        let (whole, rest) = digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, rest) = rest.strip_prefix('.').map_or((&[][..], rest), digits);
        let number = Self { negative: text.starts_with('-'), whole, fraction };
        (whole.len() + fraction.len() > 0).then_some((number, rest))
    }

    /// Its magnitude × 10^`tens` × `factor`, rounded up, and at most a thousand times `MAX_AMOUNT`.
    pub(super) fn ceiling(&self, tens: i64, factor: u64) -> Amount {
        const MOST: Amount = MAX_AMOUNT * 1000;
        /// Shifting by this many places takes any number out of range, or below one.
        const PLACES: i64 = 23;
        let count = (self.whole.len() + self.fraction.len()) as i64;
        let point = (self.whole.len() as i64 + tens).clamp(-PLACES, count + PLACES);
        let digit = |at: i64| {
            let digits = usize::try_from(at).ok().and_then(|at| {
                self.whole.get(at).or_else(|| self.fraction.get(at - self.whole.len()))
            });
            digits.map_or(0, |digit| u64::from(digit - b'0'))
        };
        let whole = (0..point).fold(0, |sum, at| MOST.min(sum * 10 + Amount::from(digit(at))));
        // Long multiplication of the fraction, from its last digit. A factor is at most 2^60.
        let (carry, inexact) = (point..count).rev().fold((0, false), |(carry, inexact), at| {
            let product = digit(at) * factor + carry;
            (product / 10, inexact || !product.is_multiple_of(10))
        });
        let fraction = Amount::from(carry + u64::from(inexact));
        whole.saturating_mul(factor.into()).saturating_add(fraction).min(MOST)
    }
}

/// `500m`, `1.5`, `16Gi`. Bytes with no short form are rounded to two decimals: `341.33Gi`.
pub fn format(resource: &str, amount: Amount) -> String {
    short_form(resource, amount).unwrap_or_else(|| {
        let (unit, suffix) = largest_unit(amount, 1024, BINARY);
        format!("{}{suffix}", decimals((amount * 100 + unit / 2) / unit, 2))
    })
}

/// Like `format`, but never rounded.
pub fn format_exact(resource: &str, amount: Amount) -> String {
    short_form(resource, amount).unwrap_or_else(|| {
        let divides = |&(power, _): &(usize, _)| amount % (1 << (10 * power)) == 0;
        let (power, suffix) = BINARY.into_iter().enumerate().rfind(divides).unwrap_or((0, ""));
        format!("{}{suffix}", amount >> (10 * power))
    })
}

fn short_form(resource: &str, amount: Amount) -> Option<String> {
    if amount < 0 {
        return Some(format!("-{}", format(resource, -amount)));
    }
    match resource {
        "cpu" if (1..1000).contains(&amount) => Some(format!("{amount}m")),
        "cpu" => Some(decimals(amount, 3)),
        _ if !counts_bytes(resource) => Some(amount.to_string()),
        _ => [(1024, BINARY), (1000, DECIMAL)].into_iter().find_map(|(base, suffixes)| {
            let (unit, suffix) = largest_unit(amount, base, suffixes);
            let hundredths = (amount * 100 % unit == 0).then_some(amount * 100 / unit)?;
            Some(format!("{}{suffix}", decimals(hundredths, 2)))
        }),
    }
}

fn counts_bytes(resource: &str) -> bool {
    resource == "memory" || resource.ends_with("storage") || resource.starts_with("hugepages-")
}

fn largest_unit(amount: Amount, base: Amount, suffixes: [&str; 7]) -> (Amount, &str) {
    let power = amount.checked_ilog(base).unwrap_or(0).min(6);
    (base.pow(power), suffixes[power as usize])
}

/// `scaled` ÷ 10^`places`, without trailing zeros.
fn decimals(scaled: Amount, places: usize) -> String {
    let unit = Amount::pow(10, places as u32);
    let text = format!("{}.{:0places$}", scaled / unit, scaled % unit);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_exact_and_round_up() {
        for (resource, text, amount) in [
            ("cpu", "1", 1000),
            ("cpu", "0.5", 500),
            ("cpu", ".5", 500),
            ("cpu", "2.", 2000),
            ("cpu", "+250m", 250),
            ("cpu", "100u", 1),
            ("cpu", "1n", 1),
            ("cpu", "1.0001", 1001),
            ("cpu", "1e3", 1_000_000),
            ("cpu", "15E-1", 1500),
            ("cpu", "-0", 0),
            ("memory", "1.5Gi", 3 << 29),
            ("memory", "0.1Gi", 107_374_183),
            ("memory", "107374182400m", 107_374_183),
            ("memory", "129M", 129_000_000),
            ("memory", "1E", 1_000_000_000_000_000_000),
            ("memory", "9007199254740993", 9_007_199_254_740_993),
            ("memory", "0.000000000000000000867361737988403547205962240695953369140625Ei", 1),
            ("memory", "0.000000000000000000867361737988403547205962240695953369140626Ei", 2),
            ("nvidia.com/gpu", "007", 7),
        ] {
            assert_eq!(parse(resource, text), Ok(amount), "{text}");
        }
    }

    #[test]
    fn absurd_quantities_are_clamped() {
        for (text, amount) in [
            ("8Ei", MAX_AMOUNT),
            ("1e2147483647", MAX_AMOUNT),
            ("0e2147483647", 0),
            ("1e-2147483648", 1),
            (&"9".repeat(100_000), MAX_AMOUNT),
            (&format!("0.{}1e100001", "0".repeat(100_000)), 1),
        ] {
            assert_eq!(parse("memory", text), Ok(amount));
        }
    }

    #[test]
    fn what_is_no_quantity_is_refused() {
        for text in
            ["", ".", "Gi", "1gi", "1GB", "1K", "1 Gi", " 1", "1e", "1e1.5", "1..", "--1", "５"]
        {
            assert_eq!(parse("memory", text), Err(QuantityError::Malformed), "{text}");
        }
        assert_eq!(parse("cpu", "-1m"), Err(QuantityError::Negative));
    }

    #[test]
    fn percentages_run_from_none_to_all() {
        assert_eq!(parse_portion("cpu", "12.5%"), Ok(Portion::Billionths(125_000_000)));
        assert_eq!(parse_portion("cpu", "100%"), Ok(Portion::Billionths(Portion::WHOLE)));
        assert_eq!(parse_portion("cpu", "2"), Ok(Portion::Absolute(2000)));
        for text in ["100.1%", "-1%", "%", "1k%", "99999999999999999999999%"] {
            assert_eq!(parse_portion("cpu", text), Err(QuantityError::Percentage), "{text}");
        }
    }

    #[test]
    fn amounts_are_written_as_people_write_them() {
        for (resource, amount, rounded, exact) in [
            ("cpu", 0, "0", "0"),
            ("cpu", 500, "500m", "500m"),
            ("cpu", 40_000, "40", "40"),
            ("cpu", 33_333, "33.333", "33.333"),
            ("memory", 0, "0", "0"),
            ("memory", 100, "100", "100"),
            ("memory", 16 << 30, "16Gi", "16Gi"),
            ("memory", 1536 << 20, "1.5Gi", "1.5Gi"),
            ("memory", 2_000_000_000, "2G", "2G"),
            ("memory", 1408 << 20, "1.38Gi", "1408Mi"),
            ("memory", (1 << 40) / 3, "341.33Gi", "366503875925"),
            ("hugepages-2Mi", 4 << 20, "4Mi", "4Mi"),
            ("nvidia.com/gpu", 1024, "1024", "1024"),
        ] {
            assert_eq!(format(resource, amount), rounded);
            assert_eq!(format_exact(resource, amount), exact);
        }
    }

    #[test]
    fn an_exact_form_reads_back() {
        let amounts = (0..63).flat_map(|bit| [1 << bit, (1 << bit) - 1, (1 << bit) / 1000 * 1000]);
        for amount in amounts {
            for resource in ["cpu", "memory", "pods"] {
                assert_eq!(parse(resource, &format_exact(resource, amount)), Ok(amount));
            }
        }
    }
}
