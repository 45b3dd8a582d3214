//! Finds a name that occurs twice in a list of tools, at compile time.

/// A hash set with `SLOTS` slots, of which at most half are used. Comparing every pair would be
/// slow to evaluate for a long list.
#[derive(Debug)]
pub struct Names<const SLOTS: usize>([&'static [u8]; SLOTS]);

impl<const SLOTS: usize> Names<SLOTS> {
    /// No names.
    pub const EMPTY: Self = Self([&[]; SLOTS]);

    /// Adds `name`, unless it is empty.
    ///
    /// # Panics
    /// With `clash` if it is there already, which in a constant is a compile error.
    #[track_caller]
    pub const fn add(&mut self, name: &'static str, clash: &str) {
        let name = name.as_bytes();
        let mut hash = 0_usize;
        let mut rest = name;
        while let [byte, others @ ..] = rest {
            hash = hash.wrapping_mul(16_777_619) ^ *byte as usize;
            rest = others;
        }
        let mut slot = hash % SLOTS;
        while !self.0[slot].is_empty() {
            assert!(!same(self.0[slot], name), "{}", clash);
            slot = (slot + 1) % SLOTS;
        }
        self.0[slot] = name;
    }
}

const fn same(mut a: &[u8], mut b: &[u8]) -> bool {
    while let ([x, a_rest @ ..], [y, b_rest @ ..]) = (a, b) {
        if *x != *y {
            return false;
        }
        a = a_rest;
        b = b_rest;
    }
    a.is_empty() && b.is_empty()
}

/// Stands in for the constant that `#[tool]` defines. The name of a hand-written tool is checked at
/// run time.
pub trait Unnamed {
    /// No name.
    const __TOOL_NAME: &'static str = "";
}

impl<T> Unnamed for T {}
