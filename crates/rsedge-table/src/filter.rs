//! What a route does to a request besides forwarding it.

#[derive(Clone, Debug, PartialEq)]
pub enum Filter {
    /// Sends plain HTTP requests, other than ACME challenges, to the same URL over HTTPS.
    RedirectToHttps {
        /// `None` is 443, or our own TLS port for a client that reached us directly.
        port: Option<u16>,
    },
}

impl Filter {
    /// Whether it keeps some requests from the backend.
    pub fn is_guard(&self) -> bool {
        match self {
            Self::RedirectToHttps { .. } => false,
        }
    }
}
