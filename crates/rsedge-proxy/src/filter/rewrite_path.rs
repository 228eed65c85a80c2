//! Changes the path that the backend sees.

use std::borrow::Cow;

use http::uri::PathAndQuery;
use http::{HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;
use rsedge_table::filter::RewritePath;
use rsedge_table::path;

use super::{Call, Values};
use crate::request::Answer;

static PREFIX: HeaderName = HeaderName::from_static("x-forwarded-prefix");
static REPLACED: HeaderName = HeaderName::from_static("x-replaced-path");

pub(super) fn apply(filter: &RewritePath, call: &mut Call<'_>) -> Result<(), Answer> {
    let uri = call.head.uri.clone();
    let old = if call.path_is_empty { "" } else { uri.path() };
    match filter {
        RewritePath::StripPrefix { prefixes, leave_slash } => {
            let decoded = decode(old);
            if let Some(prefix) = prefixes.iter().find(|prefix| decoded.starts_with(prefix.as_bytes())) {
                strip(call, old, prefix)?;
                call.path_is_empty &= !leave_slash;
            }
            Ok(())
        }
        RewritePath::StripSegments(prefixes) => {
            // An escaped slash is no separator, so the boundary is looked for in the path as it was sent.
            let decoded = decode(old);
            let is_whole = |prefix: &&String| {
                decoded.starts_with(prefix.as_bytes())
                    && matches!(old.as_bytes().get(end_of(prefix, old)), None | Some(b'/'))
            };
            prefixes.iter().find(is_whole).map_or(Ok(()), |prefix| strip(call, old, prefix))
        }
        RewritePath::StripMatch(patterns) => {
            let decoded = decode(old);
            let text = decoded.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            let mut found = patterns.iter().filter_map(|pattern| Some(pattern.find(text)?.as_str()));
            let prefix = found.find(|found| !found.is_empty() && text.starts_with(found));
            prefix.map_or(Ok(()), |prefix| strip(call, old, prefix))
        }
        RewritePath::AddPrefix(prefix) => set(call, &format!("{prefix}{old}")),
        RewritePath::Set(new) => note(call, &REPLACED, old).and_then(|()| set(call, new)),
        RewritePath::Replace { pattern, replacement } if pattern.is_match(old) => {
            note(call, &REPLACED, old)?;
            set(call, &pattern.replace_all(old, replacement))
        }
        RewritePath::Replace { .. } => Ok(()),
        RewritePath::Target { pattern, target } => {
            let Some(new) = Values::matching(call, pattern).map(|values| values.text(target)) else { return Ok(()) };
            let (path, query) = new.split_once('?').unwrap_or((&new, ""));
            set_target(call, path, Some(query).filter(|query| !query.is_empty()))
        }
    }
}

/// `prefix` is decoded. What follows it keeps its escapes.
fn strip(call: &mut Call<'_>, old: &str, prefix: &str) -> Result<(), Answer> {
    note(call, &PREFIX, prefix)?;
    set(call, old.get(end_of(prefix, old)..).ok_or(Answer::BadPath)?)
}

fn end_of(prefix: &str, encoded: &str) -> usize {
    prefix.bytes().fold(0, |at, _| at + if encoded.as_bytes().get(at) == Some(&b'%') { 3 } else { 1 })
}

fn note(call: &mut Call<'_>, name: &HeaderName, text: &str) -> Result<(), Answer> {
    call.head.headers.append(name, HeaderValue::from_str(text).map_err(|_| Answer::BadPath)?);
    Ok(())
}

fn set(call: &mut Call<'_>, new: &str) -> Result<(), Answer> {
    let uri = call.head.uri.clone();
    set_target(call, new, uri.query())
}

fn set_target(call: &mut Call<'_>, new: &str, query: Option<&str>) -> Result<(), Answer> {
    // `/api../admin` has no dot segment until `/api` is gone. Resolving it now, here or in a backend
    // that decodes first, would lead to a path that neither the route nor its guards have seen.
    if decode(new).split(|byte| matches!(byte, b'/' | b'\\')).any(|segment| matches!(segment, b"." | b"..")) {
        return Err(Answer::AmbiguousPath);
    }
    let rooted = format!("/{}", new.trim_start_matches('/'));
    let mut target = path::canonical(&rooted).map_err(|_| Answer::BadPath)?.into_owned();
    if let Some(query) = query {
        target.extend(["?", query]);
    }
    let uri = PathAndQuery::try_from(target).map_err(|_| Answer::BadPath)?.into();
    call.original_uri.get_or_insert(std::mem::replace(&mut call.head.uri, uri));
    call.path_is_empty = new.is_empty();
    Ok(())
}

fn decode(path: &str) -> Cow<'_, [u8]> {
    percent_decode_str(path).into()
}
