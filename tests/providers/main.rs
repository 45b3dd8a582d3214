//! Each protocol and vendor, through the public API, against a loopback server.
