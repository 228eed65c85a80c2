//! Replaces an error with a page from another backend.

use http::StatusCode;
use http::header::HOST;
use rsedge_table::filter::ErrorPage;

use super::{Call, Next, Values};
use crate::request::{Answer, Reply, Upload, forwarded};

pub(super) async fn around(filter: &ErrorPage, call: &mut Call<'_>, next: Next<'_>) -> Result<Reply, Answer> {
    let original = match next.run(call).await {
        reply if filter.statuses.contains(reply.status()) => reply.status(),
        reply => return Ok(reply),
    };
    let rewrite = filter.rewrites.iter().find(|(statuses, _)| statuses.contains(original));
    let status = rewrite.map_or(original, |(_, status)| *status);

    let page = Box::pin(fetch(filter, call, original, status)).await;
    let mut page = page.ok_or_else(|| Answer::new(status, "the page for this error is not available"))?;
    *page.status_mut() = status;
    // hyper would write the page's own reason phrase beside the new status.
    page.extensions_mut().remove::<hyper::ext::ReasonPhrase>();
    Ok(page)
}

async fn fetch(filter: &ErrorPage, call: &Call<'_>, original: StatusCode, status: StatusCode) -> Option<Reply> {
    let values = Values::for_error(call, original, status);
    let mut head = call.side_request(values.target(&filter.target).ok()?, |name| {
        name == HOST || filter.request_headers.as_ref().is_none_or(|names| names.contains(name))
    });
    values.headers(&filter.derived_headers).replace_in(&mut head.headers);
    if !call.hides_peer {
        forwarded::append_peer(call.session, &mut head.headers);
    }
    call.ask(&filter.server, &head, &Upload::NONE).await.ok()
}
