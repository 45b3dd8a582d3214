//! The manual's code blocks, as doctests.

macro_rules! pages {
    ($($(#[$condition:meta])* $name:ident = $file:literal;)*) => {$(
        $(#[$condition])*
        #[doc = include_str!(concat!("../../", $file))]
        mod $name {}
    )*};
}

pages! {
    readme = "README.md";
}
