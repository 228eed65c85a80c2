//! Filters that change the URL, for the client or for the backend.
//!
//! In a replacement, `$1`, `${1}` and `${name}` stand for the pattern's groups.

use http::StatusCode;

use super::Template;
use crate::Pattern;

#[derive(Clone, Debug, PartialEq)]
pub struct Redirect {
    pub target: RedirectTarget,
    pub status_for_get: StatusCode,
    pub status_for_others: StatusCode,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RedirectTarget {
    /// The same host, path and query, unless the request is there already. Its own scheme is the one in
    /// `X-Forwarded-Proto`.
    Scheme { scheme: String, port: Option<u16> },
    /// The whole URL, with each match replaced, unless that changes nothing.
    Replace { pattern: Pattern, replacement: String },
    /// The pattern is for the path, and only gives the location its groups.
    To { location: Template, pattern: Option<Pattern> },
}

#[derive(Clone, Debug, PartialEq)]
pub enum RewritePath {
    /// Removes the first that the decoded path starts with, and adds it to `X-Forwarded-Prefix`.
    StripPrefix {
        prefixes: Vec<String>,
        /// If nothing is left, a later rewrite sees `/` and not an empty path.
        leave_slash: bool,
    },
    /// Likewise, but only whole segments: `/api` is not taken off `/apiary`.
    StripSegments(Vec<String>),
    /// Likewise for the first that matches at the start.
    StripMatch(Vec<Pattern>),
    AddPrefix(String),
    /// Adds the old path to `X-Replaced-Path`.
    Set(String),
    /// Replaces each match in the encoded path, and adds the old path to `X-Replaced-Path`.
    Replace {
        pattern: Pattern,
        replacement: String,
    },
    /// Replaces all of the path and the query, if the pattern matches the path.
    Target {
        pattern: Pattern,
        target: Template,
    },
}
