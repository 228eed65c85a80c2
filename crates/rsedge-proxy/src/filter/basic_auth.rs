//! Asks for a user name and a password.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, StatusCode};
use rsedge_table::filter::BasicAuth;

use super::{Call, headers};
use crate::request::Answer;

pub(super) async fn apply(filter: &BasicAuth, call: &mut Call<'_>) -> Result<(), Answer> {
    let challenge = || {
        let headers = [(WWW_AUTHENTICATE, filter.challenge.clone())];
        Answer::with_headers(StatusCode::UNAUTHORIZED, "a user name and password are needed", headers)
    };
    let (user, password) = credentials(&call.head.headers).ok_or_else(challenge)?;
    let passwords = &call.state().passwords;
    let Some(hash) = filter.users.get(&user) else {
        // Takes as long as a wrong password, so that the time does not tell which users exist.
        if let Some(decoy) = filter.users.values().next() {
            passwords.pretend(decoy, password).await;
        }
        return Err(challenge());
    };
    if !passwords.check(hash, password).await {
        return Err(challenge());
    }

    call.record.note_user(&user);
    if let Some(name) = &filter.user_header {
        headers::remove_claims(&mut call.head.headers, |claimed| headers::reads_as(claimed, name));
        call.head.headers.insert(name, HeaderValue::try_from(user).map_err(|_| challenge())?);
    }
    if filter.hide_credentials {
        call.head.headers.remove(AUTHORIZATION);
    }
    Ok(())
}

/// With two `Authorization` fields, the backend might believe the one that was not checked.
fn credentials(headers: &HeaderMap) -> Option<(String, Vec<u8>)> {
    let mut fields = headers.get_all(AUTHORIZATION).into_iter();
    let (scheme, encoded) = fields.next().filter(|_| fields.next().is_none())?.to_str().ok()?.split_once(' ')?;
    let mut user = BASE64_STANDARD.decode(encoded).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    let password = user.split_off(user.iter().position(|&byte| byte == b':')? + 1);
    user.pop();
    Some((String::from_utf8(user).ok()?, password))
}
