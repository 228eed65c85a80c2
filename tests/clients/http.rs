//! curl, nghttp, h2load and HAProxy.

use rsedge_tests::*;
use tokio::net::UnixStream;

async fn serving(flags: &[&str]) -> (Rsedge, Backend) {
    let (backend, identity) = (Backend::echo("app").await, Identity::new(&["app.test"]));
    let objects = [
        ingress("app").tls(&["app.test"], "tls").default_backend("app").build(),
        backend.service("app"),
        identity.secret("tls"),
    ];
    let rsedge = Launch::serving(&objects).args(flags).ready().await;
    std::fs::write(rsedge.folder().join("ca.crt"), identity.certificate_pem()).unwrap();
    std::fs::write(rsedge.folder().join("upload"), "x".repeat(3_000_000)).unwrap();
    (rsedge, backend)
}

#[tokio::test]
async fn curl_uploads_in_every_version_and_verifies_the_certificate() {
    let (rsedge, _backend) = serving(&[]).await;
    let (plain, secure) =
        (format!("http://{}/", rsedge.web()), format!("https://app.test:{}/", rsedge.websecure().port()));
    for (flags, url, version) in [
        ("--http1.0", &plain, "1"),
        ("--http1.1 -HTransfer-Encoding:chunked", &plain, "1.1"),
        // This asks for an upgrade to h2c, which is declined.
        ("--http2", &plain, "1.1"),
        ("--http2-prior-knowledge", &plain, "2"),
        ("--http1.1 --tls-max 1.2", &secure, "1.1"),
        ("--http2 --tlsv1.3", &secure, "2"),
    ] {
        let mut curl = tool("curl");
        curl.args(
            "-sS --fail --noproxy * --cacert ca.crt --data-binary @upload -w \n%{http_version} --resolve".split(' '),
        );
        curl.arg(format!("app.test:{}:127.0.0.1", rsedge.websecure().port())).args(flags.split(' ')).arg(url);
        let output = run(curl.current_dir(rsedge.folder())).await;
        let (body, used) = output.rsplit_once('\n').unwrap();
        assert_eq!(
            (serde_json::from_str::<Echo>(body).unwrap().body.len(), used.trim_end_matches(".0")),
            (3_000_000, version),
            "{flags}"
        );
    }
}

#[tokio::test]
async fn nghttp_uploads_with_padding_continuation_and_small_windows() {
    let (rsedge, _backend) = serving(&[]).await;
    for url in [format!("http://{}/", rsedge.web()), format!("https://{}/", rsedge.websecure())] {
        let flags =
            ["--continuation", "--padding=100", "--window-bits=12", "--no-content-length", "--data=upload", &url];
        let output = run(tool("nghttp").args(flags).current_dir(rsedge.folder())).await;
        assert_eq!(serde_json::from_str::<Echo>(&output).unwrap().body.len(), 3_000_000, "{url}");
    }
}

#[tokio::test]
async fn h2load_loses_no_request_over_many_streams_or_a_pipeline() {
    let (rsedge, _backend) = serving(&[]).await;
    let (plain, secure) = (format!("http://{}/", rsedge.web()), format!("https://{}/", rsedge.websecure()));
    for flags in [&["-m100", &plain][..], &["-m100", &secure], &["--h1", "-m8", &secure]] {
        let output = run(tool("h2load").args(["-n3000", "-c8"]).args(flags)).await;
        assert!(output.contains("3000 succeeded, 0 failed") && output.contains("3000 2xx"), "{output}");
    }
}

#[tokio::test]
async fn haproxys_proxy_headers_are_read_in_both_versions() {
    let (rsedge, _backend) = serving(&["--proxy-protocol=127.0.0.1"]).await;
    for option in ["send-proxy", "send-proxy-v2 proxy-v2-options crc32c"] {
        let (config, socket) = (rsedge.folder().join("haproxy.cfg"), rsedge.folder().join(option.replace(' ', "-")));
        let text = format!(
            "listen front\n mode tcp\n timeout client 1m\n timeout server 1m\n timeout connect 1m\n \
             bind unix@{} accept-proxy\n server rsedge {} {option}\n",
            socket.display(),
            rsedge.web()
        );
        std::fs::write(&config, text).unwrap();
        let _haproxy = tool("haproxy").args(["-db", "-f"]).arg(config).spawn().unwrap();
        eventually("HAProxy listens", async || UnixStream::connect(&socket).await.is_ok()).await;

        let mut stream = UnixStream::connect(&socket).await.unwrap();
        tokio::io::AsyncWriteExt::write_all(&mut stream, b"PROXY TCP6 2001:db8::7 2001:db8::1 999 80\r\n")
            .await
            .unwrap();
        let echo = Client::over(stream, false).await.unwrap().get("app.test/").await.echo();
        assert_eq!(echo.header("x-forwarded-for"), Some("2001:db8::7"), "{option}");
    }
}
