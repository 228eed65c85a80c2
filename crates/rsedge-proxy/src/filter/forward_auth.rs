//! Asks another server whether a request may pass.

use http::header::{CONTENT_LENGTH, HOST, LOCATION, SET_COOKIE, TE};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use rsedge_table::filter::{AuthCookies, ForwardAuth, ForwardedClaims, is_framing};

use super::{Call, Next, Values, buffer, headers};
use crate::request::{self, Answer, Reply, Source, SpoolError, Upload, forwarded};

static METHOD: HeaderName = HeaderName::from_static("x-forwarded-method");
static ASKED: HeaderName = HeaderName::from_static("x-rsedge-asked");
static URI: HeaderName = HeaderName::from_static("x-forwarded-uri");

pub(super) async fn around(filter: &ForwardAuth, call: &mut Call<'_>, next: Next<'_>) -> Result<Reply, Answer> {
    if let Some(body) = filter.body {
        let too_large = || Answer::new(StatusCode::UNAUTHORIZED, "the request body is too large to authorize");
        buffer::hold_upload(body, call, too_large).await?;
    }
    let asked = tokio::time::timeout(filter.timeout, Box::pin(ask(filter, call))).await;
    let verdict = asked.unwrap_or_else(|_| Err(no_verdict()))?;
    if !verdict.status().is_success() {
        return refusal(filter, call, verdict);
    }

    let (verdict, _) = verdict.into_parts();
    pass_identity(filter, &verdict.headers, &mut call.head.headers);
    let mut reply = next.run(call).await;
    match &filter.cookies {
        AuthCookies::Named(names) => pass_named_cookies(names, &verdict.headers, reply.headers_mut()),
        AuthCookies::UnlessError if reply.status() >= StatusCode::BAD_REQUEST => {}
        AuthCookies::UnlessError | AuthCookies::Always => pass_cookies(&verdict.headers, reply.headers_mut()),
    }
    Ok(reply)
}

async fn ask(filter: &ForwardAuth, call: &Call<'_>) -> Result<Reply, Answer> {
    let none = Upload::NONE;
    let upload = if filter.body.is_some() { call.upload } else { &none };
    let head = question(filter, call, upload.length().unwrap_or(0))?;
    let mut verdict = call.ask(&filter.server, &head, upload).await.map_err(|_| no_verdict())?;
    // Read to its end even when nobody wants it, so that the connection can be used again.
    match verdict.body_mut().buffer(call.session, filter.answer).await {
        Ok(()) => Ok(verdict),
        Err(SpoolError::TooLarge) => {
            Err(Answer::new(StatusCode::UNAUTHORIZED, "the auth server's answer is too large"))
        }
        Err(_) => Err(no_verdict()),
    }
}

fn no_verdict() -> Answer {
    Answer::new(StatusCode::INTERNAL_SERVER_ERROR, "the auth server did not answer")
}

fn question(filter: &ForwardAuth, call: &Call<'_>, body_length: u64) -> Result<Parts, Answer> {
    let values = Values::of(call);
    let mut head = call.side_request(values.target(&filter.target)?, |name| match filter.claims {
        ForwardedClaims::Keep if forwarded::is_claim(name) => true,
        ForwardedClaims::Drop if forwarded::is_claim(name) => false,
        _ => name != TE && filter.request_headers.as_ref().is_none_or(|names| names.contains(name)),
    });
    head.method = filter.method.as_ref().unwrap_or(&call.head.method).clone();
    let headers = &mut head.headers;
    values.headers(&filter.derived_headers).replace_in(headers);
    headers.insert(HOST, filter.host.clone());
    if filter.detects_loops {
        if headers.get_all(&ASKED).iter().any(|asked| asked == filter.host) {
            return Err(Answer::Loop);
        }
        headers.append(&ASKED, filter.host.clone());
    }
    if body_length > 0 || matches!(head.method, Method::POST | Method::PUT | Method::PATCH) {
        headers.insert(CONTENT_LENGTH, body_length.into());
    }

    if filter.claims == ForwardedClaims::Overwrite {
        for name in [&forwarded::FOR, &forwarded::PROTO, &forwarded::FORWARDED_HOST, &METHOD, &URI] {
            headers.remove(name);
        }
    } else {
        let usual = if call.session.is_tls() || request::is_https(&call.head.headers) { 443 } else { 80 };
        headers.entry(&forwarded::PORT).or_insert(request::authority(&call.head.headers)?.port.unwrap_or(usual).into());
    }
    forwarded::append_peer(call.session, headers);
    for (name, value) in [
        (&forwarded::PROTO, call.scheme()),
        (&forwarded::FORWARDED_HOST, call.host()),
        (&METHOD, call.head.method.as_str()),
        (&URI, &call.head.uri.to_string()),
    ] {
        headers.entry(name).or_insert(HeaderValue::from_str(value).map_err(|_| Answer::BadPath)?);
    }
    Ok(head)
}

fn refusal(filter: &ForwardAuth, call: &Call<'_>, mut verdict: Reply) -> Result<Reply, Answer> {
    if let Some(page) = filter.sign_in.as_ref().filter(|_| verdict.status() == StatusCode::UNAUTHORIZED) {
        let answer = Answer::with_headers(StatusCode::FOUND, "sign in first", [Values::of(call).location(page)?]);
        let mut redirect = answer.into_response(false).map(Source::Text);
        if !matches!(filter.cookies, AuthCookies::Named(_)) {
            pass_cookies(verdict.headers(), redirect.headers_mut());
        }
        return Ok(redirect);
    }
    if filter.refusals.as_ref().is_some_and(|statuses| !statuses.contains(verdict.status())) {
        return Err(Answer::new(StatusCode::INTERNAL_SERVER_ERROR, "the auth server's answer is neither yes nor no"));
    }
    if let Some(origin) = &filter.location_origin
        && let Some(location) = verdict.headers_mut().get_mut(LOCATION)
        && let Ok(reference) = location.to_str()
        && let Ok(absolute) = resolve(origin, Values::of(call).target(&filter.target)?.path(), reference).try_into()
    {
        *location = absolute;
    }
    Ok(verdict)
}

/// Completes a reference that was found at `origin` and `path`. Dot segments are left to the client.
fn resolve(origin: &str, path: &str, reference: &str) -> String {
    let through = |text: &str, end: Option<usize>| text[..end.map_or(0, |end| end + 1)].to_owned();
    let base = match reference.find([':', '/', '?', '#']).map(|at| (at, &reference[at..])) {
        Some((1.., rest)) if rest.starts_with(':') => String::new(),
        Some((0, rest)) if rest.starts_with("//") => through(origin, origin.find(':')),
        Some((0, rest)) if rest.starts_with('/') => origin.to_owned(),
        Some((0, _)) => format!("{origin}{path}"),
        _ => format!("{origin}{}", through(path, path.rfind('/'))),
    };
    base + reference
}

/// What the client sent under these names goes, whether or not the server has anything to put there.
fn pass_identity(filter: &ForwardAuth, verdict: &HeaderMap, request: &mut HeaderMap) {
    let is_identity = |name: &HeaderName| {
        let is_listed = filter.identity_headers.iter().any(|listed| headers::reads_as(name, listed));
        let is_matched = || {
            filter.identity_pattern.as_ref().is_some_and(|pattern| {
                [name.as_str(), &name.as_str().replace(['_', '.'], "-")]
                    .iter()
                    .any(|name| pattern.is_match(&title_case(name)))
            })
        };
        !is_framing(name) && name != HOST && (is_listed || is_matched())
    };
    headers::remove_claims(request, is_identity);
    for (name, value) in verdict.iter().filter(|(name, _)| is_identity(name)) {
        request.append(name, value.clone());
    }
}

fn title_case(name: &str) -> String {
    let before = std::iter::once('-').chain(name.chars());
    name.chars().zip(before).map(|(c, before)| if before == '-' { c.to_ascii_uppercase() } else { c }).collect()
}

fn pass_cookies(verdict: &HeaderMap, response: &mut HeaderMap) {
    for cookie in verdict.get_all(SET_COOKIE) {
        response.append(SET_COOKIE, cookie.clone());
    }
}

fn pass_named_cookies(names: &[String], verdict: &HeaderMap, response: &mut HeaderMap) {
    if names.is_empty() || !verdict.contains_key(SET_COOKIE) {
        return;
    }
    let is_listed = |cookie: &&HeaderValue| {
        let name = cookie.as_bytes().split(|&byte| byte == b'=').next().unwrap_or_default().trim_ascii();
        names.iter().any(|listed| listed.as_bytes() == name)
    };
    let backends = response.get_all(SET_COOKIE).into_iter().filter(|cookie| !is_listed(cookie));
    let cookies: Vec<_> = backends.chain(verdict.get_all(SET_COOKIE).into_iter().filter(is_listed)).cloned().collect();
    response.remove(SET_COOKIE);
    for cookie in cookies {
        response.append(SET_COOKIE, cookie);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_location_is_completed_from_the_servers_address() {
        for (reference, absolute) in [
            ("https://login.test/?rd=/a", "https://login.test/?rd=/a"),
            ("//login.test/a", "http://login.test/a"),
            ("/login?rd=http://a", "http://auth:9091/login?rd=http://a"),
            ("login/a:b", "http://auth:9091/api/login/a:b"),
            ("?again", "http://auth:9091/api/verify?again"),
        ] {
            assert_eq!(resolve("http://auth:9091", "/api/verify", reference), absolute);
        }
    }
}
