//! Reading a model's generation from its name.

/// A major and a minor number.
pub(crate) type Version = (u32, u32);

/// What an alias such as `gemini-flash-latest` is taken for.
const NEWEST: Version = (u32::MAX, 0);

/// The version of `model`, if it is of `family`: 4.5 for `claude-sonnet-4-5-20250929`, 3.0 for
/// `gemini-3-flash`. A gateway's prefix is skipped.
pub(crate) fn version(model: &str, family: &str) -> Option<Version> {
    let (_, rest) = model.split_once(family)?;
    // Longer numbers are dates.
    let number = |word: &str| word.parse().ok().filter(|_| word.len() <= 2);
    let mut words = rest.split(['-', '.', '@', ':']).skip_while(|word| number(word).is_none());
    let major = words.next().and_then(number);
    Some(major.map_or(NEWEST, |major| (major, words.next().and_then(number).unwrap_or(0))))
}
