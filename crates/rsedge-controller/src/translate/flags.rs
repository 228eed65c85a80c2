//! The parts of the table that flags ask for.

use std::sync::Arc;

use rsedge_table::{Action, HostMatch, PathMatch, Route};

use super::annotations::Options;
use super::{Fragment, Translation, priority};
use crate::{Dialect, Key, Settings, Store};

pub(crate) fn default_backend(store: &Store, settings: &Settings) -> Option<Fragment> {
    let wanted = settings.default_backend.as_ref()?;
    let mut translation = for_flag("--default-backend-service", store, settings);
    let effect = "Requests that match no route get 503";
    let backend = translation.service_backend(&wanted.service, &wanted.port, &Options::new(Dialect::Rsedge), effect);
    translation.out.routes.push(Arc::new(Route {
        origin: translation.origin.clone(),
        host: HostMatch::Any,
        path: PathMatch::any(),
        conditions: Vec::new(),
        priority: priority::DEFAULT_BACKEND_FLAG,
        filters: Vec::new(),
        action: backend.map_or(Action::Refuse, |backend| Action::Forward(backend.into())),
    }));
    Some(translation.out)
}

pub(crate) fn default_certificate(store: &Store, settings: &Settings) -> Option<Fragment> {
    let secret = settings.default_certificate.as_ref()?;
    let mut translation = for_flag("--default-certificate", store, settings);
    if let Some(certificate) = translation.certificate(secret) {
        translation.offer(&certificate, &HostMatch::Any, true);
        translation.share(&certificate);
    } else if let Some(diagnostic) = translation.out.diagnostics.last_mut() {
        diagnostic.effect = "A self-signed certificate is the default instead".into();
    }
    Some(translation.out)
}

fn for_flag<'a>(flag: &str, store: &'a Store, settings: &'a Settings) -> Translation<'a> {
    // Older than any object: what the operator chose wins a tie.
    Translation::new(store, settings, Key::new("", flag).origin("Flag", i64::MIN))
}
