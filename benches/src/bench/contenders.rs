//! Each proxy, set up for the same work: match a host, set six forwarding headers, keep backend
//! connections alive, and write no access log.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use anyhow::Result;
use rsedge_tests::{binary, ingress, service};
use serde_json::json;

use crate::server::{LOAD_CORE, PROXY_CORE, Server, free_address};

pub(crate) const BODY_BYTES: usize = 1024;

pub(crate) async fn backend(folder: &Path) -> Result<Server> {
    let address = free_address()?;
    let server = format!("server {{ listen {address}; location / {{ return 200 '{}'; }} }}", "x".repeat(BODY_BYTES));
    Server::start("backend", LOAD_CORE, address, &nginx_command(folder, "backend", &server)?).await
}

pub(crate) async fn all(folder: &Path, backend: SocketAddr, rsedge_flags: &[String]) -> Result<Vec<Server>> {
    type Command<'a> = &'a dyn Fn(SocketAddr) -> Result<Vec<String>>;
    let commands: [(_, Command<'_>); 4] = [
        ("rsedge", &|address| Ok([&rsedge(folder, address, backend)?, rsedge_flags].concat())),
        ("nginx", &|address| nginx(folder, address, backend)),
        ("HAProxy", &|address| haproxy(folder, address, backend)),
        ("Traefik", &|address| traefik(folder, address, backend)),
    ];
    let mut servers = Vec::new();
    for (name, command) in commands {
        let address = free_address()?;
        servers.push(Server::start(name, PROXY_CORE, address, &command(address)?).await?);
    }
    Ok(servers)
}

fn rsedge(folder: &Path, address: SocketAddr, backend: SocketAddr) -> Result<Vec<String>> {
    let objects = json!([ingress("bench").prefix("bench.test/", "bench").build(), service("bench", &[backend])]);
    Ok(vec![
        binary().display().to_string(),
        "run".into(),
        format!("--manifests={}", write(folder, "rsedge.json", &objects.to_string())?),
        format!("--listen=web={address},websecure=127.0.0.1:0"),
        "--admin-addr=127.0.0.1:0".into(),
        "--log-level=warn".into(),
    ])
}

fn nginx(folder: &Path, address: SocketAddr, backend: SocketAddr) -> Result<Vec<String>> {
    let server = format!(
        "upstream app {{ server {backend}; keepalive 320; keepalive_requests 1000000000; }}
        server {{
            listen {address};
            server_name bench.test;
            location / {{
                proxy_pass http://app;
                proxy_http_version 1.1;
                proxy_set_header Connection '';
                proxy_set_header Host $http_host;
                proxy_set_header X-Forwarded-For $remote_addr;
                proxy_set_header X-Forwarded-Host $http_host;
                proxy_set_header X-Forwarded-Port 80;
                proxy_set_header X-Forwarded-Proto $scheme;
                proxy_set_header X-Forwarded-Server $hostname;
                proxy_set_header X-Real-Ip $remote_addr;
            }}
        }}"
    );
    nginx_command(folder, "nginx", &server)
}

fn nginx_command(folder: &Path, name: &str, server: &str) -> Result<Vec<String>> {
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {name}-{kind};"))
        .concat();
    // Its default group, nobody, is not on Debian. Without a master process it never changes user anyway.
    let user = if rustix::process::geteuid().is_root() { "user root root;" } else { "" };
    let config = format!(
        "{user} daemon off; master_process off; pid {name}.pid; error_log stderr; events {{ worker_connections 4096; }}
        http {{ access_log off; keepalive_requests 1000000000; {temporary} {server} }}"
    );
    let file = write(folder, &format!("{name}.conf"), &config)?;
    Ok(["nginx", "-e", "stderr", "-p", &folder.display().to_string(), "-c", &file].map(String::from).into())
}

fn haproxy(folder: &Path, address: SocketAddr, backend: SocketAddr) -> Result<Vec<String>> {
    let config = format!(
        "global
            nbthread 1
            maxconn 4096
        defaults
            mode http
            timeout client 60s
            timeout server 60s
            timeout connect 10s
        frontend web
            bind {address}
            use_backend app if {{ req.hdr(host) -i bench.test }}
        backend app
            http-reuse always
            http-request set-header X-Forwarded-For %[src]
            http-request set-header X-Forwarded-Host %[req.hdr(host)]
            http-request set-header X-Forwarded-Port 80
            http-request set-header X-Forwarded-Proto http
            http-request set-header X-Forwarded-Server %[hostname]
            http-request set-header X-Real-Ip %[src]
            server pod {backend}\n"
    );
    Ok(["haproxy", "-db", "-f", &write(folder, "haproxy.cfg", &config)?].map(String::from).into())
}

/// With Prometheus metrics on, as k3s's chart has it.
fn traefik(folder: &Path, address: SocketAddr, backend: SocketAddr) -> Result<Vec<String>> {
    let routes = json!({"http": {
        "routers": {"bench": {"rule": "Host(`bench.test`) && PathPrefix(`/`)", "service": "app", "entryPoints": ["web"]}},
        "services": {"app": {"loadBalancer": {"servers": [{"url": format!("http://{backend}")}]}}},
    }});
    Ok(vec![
        "traefik".into(),
        format!("--providers.file.filename={}", write(folder, "traefik.yaml", &routes.to_string())?),
        format!("--entrypoints.web.address={address}"),
        format!("--entrypoints.metrics.address={}", free_address()?),
        "--metrics.prometheus=true".into(),
        "--metrics.prometheus.entrypoint=metrics".into(),
        "--global.checknewversion=false".into(),
        "--global.sendanonymoususage=false".into(),
    ])
}

fn write(folder: &Path, name: &str, text: &str) -> Result<String> {
    fs::write(folder.join(name), text)?;
    Ok(folder.join(name).display().to_string())
}
