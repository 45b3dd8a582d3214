//! An exact amount of money.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::{Error, ErrorKind, Result};

const DECIMALS: usize = 9;
const DOLLAR: u64 = 1_000_000_000;

/// US dollars, as a whole number of billionths. It is never negative, and sums stop at
/// [`Usd::MAX`]. It serializes as a decimal string.
///
/// ```
/// # use haversack_wire::Usd;
/// let sum = "0.1".parse::<Usd>()? + Usd::cents(20);
/// assert_eq!(sum.to_string(), "$0.30");
/// assert_eq!(format!("{:.4}", Usd::from_nanos(1_250_000)), "$0.0013");
/// # Ok::<(), haversack_wire::Error>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Usd(u64);

impl Usd {
    /// Nothing.
    pub const ZERO: Self = Self(0);
    /// About nine billion dollars, whose billionths a database's `BIGINT` holds.
    pub const MAX: Self = Self(i64::MAX as u64);

    /// So many dollars.
    pub const fn dollars(dollars: u64) -> Self {
        Self::from_nanos(dollars.saturating_mul(DOLLAR))
    }

    /// So many cents.
    pub const fn cents(cents: u64) -> Self {
        Self::from_nanos(cents.saturating_mul(DOLLAR / 100))
    }

    /// So many billionths of a dollar.
    pub const fn from_nanos(nanos: u64) -> Self {
        if nanos < Self::MAX.0 { Self(nanos) } else { Self::MAX }
    }

    /// The amount in billionths of a dollar.
    pub const fn nanos(self) -> u64 {
        self.0
    }

    /// The amount in dollars, for charts. Add up before you convert.
    pub fn to_f64(self) -> f64 {
        self.0 as f64 / DOLLAR as f64
    }

    /// What is left after `other`, or nothing.
    #[must_use]
    pub const fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    /// `nanos / divisor`, rounded up, so that nothing that was paid for is free.
    pub(crate) fn from_ratio(nanos: u128, divisor: u128) -> Self {
        Self::from_nanos(u64::try_from(nanos.div_ceil(divisor)).unwrap_or(u64::MAX))
    }

    fn read(text: &str) -> Option<Self> {
        let (number, exponent) = match text.split_once(['e', 'E']) {
            Some((number, exponent)) => (number, exponent.parse::<i8>().ok()?),
            None => (text, 0),
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let count = whole.len() + fraction.len();
        let kept = (whole.len() + DECIMALS).saturating_add_signed(exponent.into());
        let digits = whole.chars().chain(fraction.chars());
        let mut nanos = 0_u64;
        let mut has_more = false;
        for (index, digit) in digits.chain(std::iter::repeat('0')).take(count.max(kept)).enumerate()
        {
            let digit = u64::from(digit.to_digit(10)?);
            if index < kept {
                nanos = nanos.checked_mul(10)?.checked_add(digit)?;
            } else {
                has_more |= digit > 0;
            }
        }
        (count > 0 && nanos <= Self::MAX.0).then(|| Self::from_nanos(nanos + u64::from(has_more)))
    }

    /// With all its decimals and at least two, or rounded to `decimals`.
    fn digits(self, decimals: Option<usize>) -> String {
        let exact = |nanos: u64| format!("{}.{:09}", nanos / DOLLAR, nanos % DOLLAR);
        let Some(decimals) = decimals.map(|decimals| decimals.min(DECIMALS)) else {
            let text = exact(self.0);
            let len = text.trim_end_matches('0').len().max(text.len() - DECIMALS + 2);
            return text[..len].to_owned();
        };
        let text = exact(self.0 + 10_u64.pow((DECIMALS - decimals) as u32) / 2);
        text[..text.len() - DECIMALS + decimals].trim_end_matches('.').to_owned()
    }
}

impl FromStr for Usd {
    type Err = Error;

    /// Reads `12`, `0.25`, `$0.25` or `2.5e-6`. A fraction of a billionth is rounded up.
    fn from_str(text: &str) -> Result<Self> {
        let bare = text.trim();
        Self::read(bare.strip_prefix('$').unwrap_or(bare)).ok_or_else(|| {
            let message = format!(
                "`{text:.40}` is no amount of dollars between 0 and 9 billion; write it as in `12.50`"
            );
            Error::new(ErrorKind::InvalidInput, message)
        })
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad_integral(true, "", &format!("${}", self.digits(f.precision())))
    }
}

impl fmt::Debug for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::from_nanos(self.0 + other.0)
    }
}

impl AddAssign for Usd {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

impl Serialize for Usd {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.digits(None))
    }
}

impl<'de> Deserialize<'de> for Usd {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
