//! `forwardAuth`.

use std::sync::Arc;
use std::time::Duration;

use http::Uri;
use http::uri::PathAndQuery;
use rsedge_table::filter::{Buffer, ForwardAuth, ForwardedClaims};
use rsedge_table::host::Authority;
use rsedge_table::{Backend, BackendTls, Certificate, Filter, Verify};

use super::{Reader, values};
use crate::diagnostic::Problem;
use crate::objects::traefik::middleware as spec;

const TIMEOUT: Duration = Duration::from_secs(30);

impl Reader<'_, '_> {
    pub(super) fn forward_auth(&mut self, spec: &spec::ForwardAuth) -> Result<(), Problem> {
        // The message does not quote the address, which may hold a token.
        let refused = || values::invalid("address", "it is not an http or https URL without a user name");
        let address: Uri = spec.address.trim().parse().map_err(|_| refused())?;
        let written_host = address.authority().ok_or_else(refused)?.as_str();
        let host = Authority::parse(written_host).ok().filter(|host| !host.name.is_empty()).ok_or_else(refused)?;
        let (scheme, usual_port, tls) = match address.scheme_str() {
            _ if written_host.contains('@') => return Err(refused()),
            Some("http") => ("http", 80, None),
            Some("https") => ("https", 443, Some(self.server_tls(&spec.tls)?)),
            _ => return Err(refused()),
        };
        let query = address.query().map(|query| format!("?{query}")).unwrap_or_default();
        let identity_headers = spec.auth_response_headers.iter();
        let identity_pattern = values::non_empty(&spec.auth_response_headers_regex);
        let sign_in = values::non_empty(&spec.auth_signin_url);

        let filter = ForwardAuth {
            server: Backend::for_address(host.name.trim_matches(['[', ']']), host.port.unwrap_or(usual_port), tls)
                .into(),
            host: values::header_value("address", written_host)?,
            target: PathAndQuery::try_from(format!("{}{query}", address.path())).map_err(|_| refused())?,
            timeout: TIMEOUT,
            same_method: spec.preserve_request_method,
            body: spec.forward_body.then(|| Buffer::up_to(values::size_limit(spec.max_body_size))),
            request_headers: Some(values::header_names("authRequestHeaders", &spec.auth_request_headers)?)
                .filter(|names| !names.is_empty()),
            claims: match spec.trust_forward_header {
                Some(true) => ForwardedClaims::Keep,
                Some(false) => ForwardedClaims::Drop,
                None => ForwardedClaims::Overwrite,
            },
            answer: Buffer::up_to(values::size_limit(spec.max_response_body_size)),
            identity_headers: identity_headers
                .map(|name| values::free_header_name("authResponseHeaders", name))
                .collect::<Result<_, _>>()?,
            identity_pattern: identity_pattern
                .map(|text| values::pattern("authResponseHeadersRegex", text))
                .transpose()?,
            cookies: spec.add_auth_cookies_to_response.clone(),
            sign_in: sign_in.map(|url| values::header_value("authSigninURL", url)).transpose()?,
            location_origin: (!spec.preserve_location_header).then(|| format!("{scheme}://{written_host}")),
        };
        self.filters.push(Filter::ForwardAuth(filter.into()));

        for (field, is_idle) in [
            ("headerField", !spec.header_field.is_empty()),
            ("tls.caOptional", spec.tls.ca_optional.is_some()),
            ("tls, with an http address,", scheme == "http" && spec.tls != spec::ForwardAuthTls::default()),
            ("maxBodySize, without forwardBody,", spec.max_body_size.is_some() && !spec.forward_body),
        ] {
            if is_idle {
                self.no_effect(field, "Remove it");
            }
        }
        Ok(())
    }

    fn server_tls(&mut self, spec: &spec::ForwardAuthTls) -> Result<BackendTls, Problem> {
        let mut tls = BackendTls::default();
        if let Some(secret) = values::non_empty(&spec.ca_secret).map(|name| self.key.sibling(name)) {
            let data = &self.translation.secret(&secret)?.0;
            let only = data.values().next().filter(|_| data.len() == 1);
            let pem = data.get("tls.ca").or(data.get("ca.crt")).or(only).map_or(&[][..], Vec::as_slice);
            tls.verify = Verify::from_pem(&[pem]).map_err(|cause| {
                Problem::new(format!("Secret {secret} holds no usable authority: {cause}"), "Put one into ca.crt")
            })?;
        }
        if spec.insecure_skip_verify {
            tls.verify = Verify::Nothing;
        }
        if let Some(secret) = values::non_empty(&spec.cert_secret).map(|name| self.key.sibling(name)) {
            let data = &self.translation.secret(&secret)?.0;
            let entry = |name| data.get(name).map_or(&[][..], Vec::as_slice);
            let certificate = Certificate::load(entry("tls.crt"), entry("tls.key")).map_err(|cause| {
                let cure = "Put a PEM chain into tls.crt and its unencrypted key into tls.key";
                Problem::new(format!("Secret {secret} holds no usable certificate: {cause}"), cure)
            })?;
            tls.client_certificate = Some(Arc::new(certificate));
        }
        Ok(tls)
    }
}
