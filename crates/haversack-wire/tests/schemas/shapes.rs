//! Types that between them make schemars write everything it can.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

macro_rules! shapes {
    ($($item:item)*) => {$(
        #[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        $item
    )*};
}

shapes! {
    pub(crate) struct Stop { pub(crate) city: String }

    pub(crate) struct Route {
        /// Where it starts.
        first: Stop,
        rest: Vec<Stop>,
    }

    #[serde(tag = "kind")]
    pub(crate) enum Pay { Cash, Card { last4: String }, Collect(Stop) }

    pub(crate) struct Order { pay: Pay, refund: Option<Pay> }

    pub(crate) struct Stock { counts: BTreeMap<String, u32> }

    pub(crate) struct Shelves { by_number: BTreeMap<u8, Stop> }

    pub(crate) struct Emit { payload: Value, extra: Vec<Value> }

    #[serde(deny_unknown_fields)]
    pub(crate) struct Search {
        /// What to look for.
        #[schemars(length(min = 2, max = 5))]
        pub(crate) query: String,
        #[serde(default = "ten")]
        #[schemars(range(min = 1, max = 50))]
        pub(crate) limit: u32,
        #[serde(default)]
        pub(crate) tags: BTreeSet<String>,
        pub(crate) size: Option<Size>,
    }

    pub(crate) struct Scalars { small: i8, wide: i32, huge: u64, real: f64, flag: bool, letter: char, host: Ipv4Addr }

    pub(crate) enum Size { Small, Large }

    pub(crate) enum Shape {
        /// No extent.
        Dot,
        Circle(f64),
        Line(i8, i8),
        Square { side: u8, #[serde(default)] filled: bool },
    }

    #[serde(tag = "t", content = "c")]
    pub(crate) enum Adjacent { Number(u8), Nothing }

    #[serde(untagged)]
    pub(crate) enum Loose { Number(u8), Text(String), Place(Stop) }

    pub(crate) struct Flat {
        id: u8,
        #[serde(flatten)]
        pay: Pay,
        #[serde(flatten)]
        adjacent: Adjacent,
    }

    pub(crate) struct Pairs { pair: (u8, String), triple: [bool; 3], nothing: Blank }

    pub(crate) struct Blank {}

    pub(crate) struct Tree {
        name: String,
        children: Vec<Tree>,
        /// The one before.
        #[serde(default)]
        twin: Option<Box<Tree>>,
    }

    #[serde(tag = "op")]
    pub(crate) enum Expr { Neg { of: Box<Expr> }, Abs { of: Box<Expr> }, Sum(Terms), One }

    pub(crate) struct Terms { terms: Vec<Expr> }

    pub(crate) struct Nest(Vec<Nest>);
}

fn ten() -> u32 {
    10
}
