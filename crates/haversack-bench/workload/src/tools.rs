//! The ten tools, which each client declares in its own way.

/// Calls `$declare!` with the name, the name as a type, and the description of each tool.
#[macro_export]
macro_rules! with_tools {
    ($declare:ident) => {
        $declare! {
            search_charts SearchCharts "Search the sea charts for a place or a feature.",
            search_notices SearchNotices "Search this year's notices to mariners.",
            search_lights SearchLights "Search the list of lights and fog signals.",
            search_harbours SearchHarbours "Search the harbour guide for berths and services.",
            search_wrecks SearchWrecks "Search the register of wrecks and obstructions.",
            read_forecast ReadForecast "Read the shipping forecast for a sea area.",
            read_log ReadLog "Read the ship's log, newest entries first.",
            read_pilot ReadPilot "Read the pilot book's advice on an approach.",
            read_currents ReadCurrents "Read the atlas of tidal streams for a passage.",
            read_tides ReadTides "Read the tide tables of a port."
        }
    };
}

macro_rules! table {
    ($($name:ident $type:ident $description:literal),*) => {
        /// The name and description of each tool. The model calls the last.
        pub const TOOLS: [(&str, &str); 10] = [$((stringify!($name), $description)),*];
    };
}

with_tools!(table);

/// The schema of every tool's arguments, for the clients that do not derive it.
pub const PARAMETERS: &str = concat!(
    r#"{"type":"object","properties":{"#,
    r#""query":{"description":"What to look for.","type":"string"},"#,
    r#""page":{"description":"The page to give, from 1.","type":"integer","minimum":0},"#,
    r#""limit":{"description":"The most bytes to give.","type":"integer","minimum":0}},"#,
    r#""required":["query","page","limit"],"additionalProperties":false}"#,
);
