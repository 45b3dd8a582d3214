//! The values of `format` that are cheap to check. Others are only hints to the model.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// A kind of string.
#[derive(Debug)]
pub(super) struct Format {
    name: &'static str,
    /// Completes "must be".
    pub(super) expected: &'static str,
    pub(super) accepts: fn(&str) -> bool,
}

static FORMATS: [Format; 9] = [
    Format { name: "date", expected: "a date such as 2026-01-31", accepts: is_date },
    Format { name: "time", expected: "a time such as 09:30:00Z", accepts: is_time },
    Format {
        name: "date-time",
        expected: "a date and time such as 2026-01-31T09:30:00Z",
        accepts: |text| {
            text.split_once(['T', 't', ' '])
                .is_some_and(|(date, time)| is_date(date) && is_time(time))
        },
    },
    Format { name: "uuid", expected: "a UUID", accepts: is_uuid },
    Format { name: "email", expected: "an email address", accepts: is_email },
    Format { name: "uri", expected: "an absolute URI, with its scheme", accepts: is_uri },
    Format {
        name: "ip",
        expected: "an IP address",
        accepts: |text| text.parse::<IpAddr>().is_ok(),
    },
    Format {
        name: "ipv4",
        expected: "an IPv4 address",
        accepts: |text| text.parse::<Ipv4Addr>().is_ok(),
    },
    Format {
        name: "ipv6",
        expected: "an IPv6 address",
        accepts: |text| text.parse::<Ipv6Addr>().is_ok(),
    },
];

pub(super) fn named(name: &str) -> Option<&'static Format> {
    FORMATS.iter().find(|format| format.name == name)
}

/// The range of the integer type that a format names. schemars leaves the wider ones unsaid.
pub(super) fn integer_range(format: &str) -> Option<(i64, u64)> {
    match format {
        "int8" => Some((i8::MIN.into(), i8::MAX as u64)),
        "uint8" => Some((0, u8::MAX.into())),
        "int16" => Some((i16::MIN.into(), i16::MAX as u64)),
        "uint16" => Some((0, u16::MAX.into())),
        "uint64" | "uint" => Some((0, u64::MAX)),
        "int32" => Some((i32::MIN.into(), i32::MAX as u64)),
        "uint32" => Some((0, u32::MAX.into())),
        "int64" | "int" => Some((i64::MIN, i64::MAX as u64)),
        _ => None,
    }
}

/// The `N` numbers that `text` consists of, each of the given width.
fn numbers<const N: usize>(text: &str, separator: char, widths: [usize; N]) -> Option<[u32; N]> {
    let mut pieces = text.split(separator);
    let mut numbers = [0; N];
    for (number, width) in numbers.iter_mut().zip(widths) {
        *number =
            pieces.next().filter(|piece| piece.len() == width && is_digits(piece))?.parse().ok()?;
    }
    pieces.next().is_none().then_some(numbers)
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_date(text: &str) -> bool {
    let Some([year, month, day]) = numbers(text, '-', [4, 2, 2]) else { return false };
    let days = match month {
        2 => 28 + u32::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    };
    (1..=12).contains(&month) && (1..=days).contains(&day)
}

/// The offset may be missing, because Python's servers say `date-time` of local times too.
fn is_time(text: &str) -> bool {
    let (clock, offset) = text
        .split_once(['+', '-'])
        .unwrap_or((text.strip_suffix(['Z', 'z']).unwrap_or(text), "00:00"));
    let (clock, fraction) = clock.split_once('.').unwrap_or((clock, "0"));
    matches!(numbers(clock, ':', [2, 2, 2]), Some([0..24, 0..60, 0..=60]))
        && matches!(numbers(offset, ':', [2, 2]), Some([0..24, 0..60]))
        && is_digits(fraction)
}

fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}

fn is_email(text: &str) -> bool {
    !text.contains(char::is_whitespace)
        && text.rsplit_once('@').is_some_and(|(user, host)| !user.is_empty() && !host.is_empty())
}

fn is_uri(text: &str) -> bool {
    text.split_once(':').is_some_and(|(scheme, _)| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
    })
}
