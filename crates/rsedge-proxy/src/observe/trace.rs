//! One span for each request, under OpenTelemetry's names for an HTTP server.

use http::{HeaderMap, Method};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Span as _, SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue};
use opentelemetry_http::{HeaderExtractor, HeaderInjector};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, Span};

use super::Trail;
use super::story::{Ending, Story, text};

/// Continues the client's trace if it names one, and makes the backend's spans children of ours.
pub(super) fn start(tracer: &SdkTracer, story: &mut Story, headers: &mut HeaderMap) -> Span {
    let w3c = TraceContextPropagator::new();
    let parent = w3c.extract_with_context(&Context::new(), &HeaderExtractor(headers));
    let builder = tracer.span_builder(method(story).unwrap_or("HTTP")).with_kind(SpanKind::Server);
    let span = builder.with_start_time(story.started).start_with_context(tracer, &parent);

    headers.remove("tracestate");
    w3c.inject_context(&parent.with_remote_span_context(span.span_context().clone()), &mut HeaderInjector(headers));
    story.span = Some(span.span_context().clone());
    span
}

pub(super) fn end(mut span: Span, story: &Story, trail: &Trail, ending: &Ending<'_>) {
    if !span.is_recording() {
        return;
    }
    let (asked, error) = (&story.asked, story.error(trail));
    let route = story.route.as_ref().map(ToString::to_string);
    if let Some(origin) = &story.route {
        span.update_name(format!("{} {}", method(story).unwrap_or("HTTP"), origin.key()));
    }
    if ending.status >= 500 {
        span.set_status(Status::error(error.clone().unwrap_or_default()));
        span.set_attribute(KeyValue::new("error.type", ending.status.to_string()));
    }

    // Not the query, which often holds a token.
    let texts = [
        ("http.request.method", Some(method(story).unwrap_or("_OTHER").into())),
        ("url.scheme", Some(story.scheme.into())),
        ("url.path", asked.uri.as_ref().map(|uri| uri.path().into())),
        ("server.address", Some(asked.host_and_port().0.into())),
        ("client.address", Some(story.client.to_string())),
        ("network.peer.address", Some(story.peer.ip().to_string())),
        ("network.protocol.version", asked.protocol.strip_prefix("HTTP/").map(|version| version.replace("2.0", "2"))),
        ("user_agent.original", text(&asked.user_agent).map(Into::into)),
        ("rsedge.entry_point", Some(ending.entry_point.into())),
        ("rsedge.route", route),
        ("rsedge.backend", story.backend.as_ref().map(|backend| backend.short_name())),
        ("rsedge.endpoint", trail.endpoint.get().map(|(_, address)| address.to_string())),
        ("rsedge.cause", error),
    ];
    span.set_attributes(texts.into_iter().filter_map(|(key, value)| Some(KeyValue::new(key, value?))));
    let numbers = [
        ("http.response.status_code", ending.status.into()),
        ("http.request.body.size", ending.received),
        ("http.response.body.size", ending.sent),
        ("rsedge.retries", trail.retries.get().into()),
    ];
    span.set_attributes(numbers.map(|(key, value)| KeyValue::new(key, value.cast_signed())));
}

/// Only a known one, so that no client invents the name of a span.
fn method(story: &Story) -> Option<&'static str> {
    let known = ["GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS", "PATCH", "TRACE"];
    known.into_iter().find(|name| story.asked.method.as_ref().map(Method::as_str) == Some(name))
}
