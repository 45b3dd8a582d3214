//! A model's name within an address.

use std::fmt::Display;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'@');

/// `name` as one segment of a path, whatever it holds.
pub(crate) fn path_segment(name: &str) -> impl Display {
    utf8_percent_encode(name, ESCAPED)
}
