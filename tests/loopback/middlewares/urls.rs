//! Redirects and rewrites.

use super::*;

#[tokio::test]
async fn a_path_is_rewritten_and_keeps_its_escapes_and_query() {
    let backend = Backend::echo("app").await;
    let strip = json!({"stripPrefix": {"prefixes": ["/b", "/api"]}});
    let add = json!({"addPrefix": {"prefix": "/v1"}});
    let (prefix, replaced) = ("x-forwarded-prefix", "x-replaced-path");
    for (specs, from, to, (header, value)) in [
        (vec![strip.clone()], "/api/a%2Fb?q=/api", "/a%2Fb?q=/api", (prefix, Some("/api"))),
        (vec![strip.clone()], "/other", "/other", (prefix, None)),
        (vec![strip, add.clone()], "/api", "/v1", (prefix, Some("/api"))),
        (
            vec![json!({"stripPrefix": {"prefixes": ["/api"], "forceSlash": true}}), add],
            "/api",
            "/v1/",
            (replaced, None),
        ),
        (
            vec![json!({"stripPrefixRegex": {"regex": ["/x", r"/a b/\d+"]}})],
            "/a%20b/12/x",
            "/x",
            (prefix, Some("/a b/12")),
        ),
        (vec![json!({"replacePath": {"path": "/new?"}})], "/old?q", "/new%3F?q", (replaced, Some("/old"))),
        (
            vec![json!({"replacePathRegex": {"regex": "^/a(.*)", "replacement": "/$1"}})],
            "/a/b",
            "/b",
            (replaced, Some("/a/b")),
        ),
    ] {
        let echo = ask(&through(&specs, &backend).await, from, &[]).await.echo();
        assert_eq!((&*echo.target, echo.header(header)), (to, value), "{specs:?}");
    }
}

#[tokio::test]
async fn a_rewrite_that_makes_a_dot_segment_is_refused() {
    let backend = Backend::echo("app").await;
    for spec in [
        json!({"stripPrefix": {"prefixes": ["/api"]}}),
        json!({"stripPrefixRegex": {"regex": ["/[a-z]+"]}}),
        json!({"replacePathRegex": {"regex": "^/api(.*)", "replacement": "/public/$1"}}),
    ] {
        let rsedge = through(&[spec], &backend).await;
        for path in ["/api../admin", "/api%2e%2e/admin", "/api..%2Fadmin", "/api/..%5Cadmin", "/api."] {
            assert_eq!(ask(&rsedge, path, &[]).await.status, 400, "{path}");
        }
        assert_eq!(ask(&rsedge, "/api/..a/.b", &[]).await.status, 200);
    }
}

#[tokio::test]
async fn a_redirect_keeps_the_method_and_lets_a_request_at_its_target_pass() {
    let backend = Backend::echo("app").await;
    let rsedge =
        through(&[json!({"redirectScheme": {"scheme": "https", "port": "443", "permanent": true}})], &backend).await;
    for (method, status) in [("GET", 301), ("POST", 308)] {
        let reply = send(&rsedge, method, "/a?b", &[("x-forwarded-proto", "https")], "").await;
        assert_eq!((reply.status, reply.header("location")), (status, Some("https://app.test/a?b")));
    }
    let rsedge = through(&[json!({"redirectScheme": {"scheme": "http"}})], &backend).await;
    assert_eq!(rsedge.outcome("app.test/").await, "app");

    let spec =
        json!({"redirectRegex": {"regex": r"^http://app\.test/old/(.*)", "replacement": "https://new.test/${1}"}});
    let rsedge = through(&[spec], &backend).await;
    let reply = ask(&rsedge, "/old/a?b", &[]).await;
    assert_eq!((reply.status, reply.header("location")), (302, Some("https://new.test/a?b")));
    assert_eq!(rsedge.outcome("app.test/new").await, "app");
}
