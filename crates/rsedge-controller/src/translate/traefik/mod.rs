//! Traefik's custom resources.

mod references;
mod services;
