//! What would stop working, or work differently, with rsedge in Traefik's place.

mod classless;
mod gateways;
mod issuers;
mod names;
mod selectors;

use serde::Serialize;
use serde_json::Value;

pub(super) use self::classless::relies_on_default_class;
pub(super) use self::gateways::attached_to_traefik;
use super::manifest::{Inventory, Labels, Manifest, includes, is_set};
use super::traefik::Traefik;
use super::{RELEASE, RELEASE_LABEL};
use crate::cluster::Instance;
use crate::report::Groups;
use crate::{Finding, Key, Settings};

#[derive(Default, Serialize)]
pub struct Outlook {
    /// What would stop working.
    pub dark: Vec<Finding>,
    pub warnings: Vec<Finding>,
    /// Each says what could not be examined, and why.
    pub unexamined: Vec<String>,
}

impl Outlook {
    /// For the rsedge that is installed, or else for the chart's defaults in Traefik's namespace.
    pub fn new(inventory: &Inventory, settings: &Settings, installed: Option<&Instance>) -> Self {
        let mut forecast = Forecast::new(inventory, settings);
        let (live, bundled) = (Traefik::all(inventory), Traefik::bundled());
        for traefik in live.iter().chain(live.is_empty().then_some(&bundled)) {
            let successor = match installed {
                Some(pod) => Successor::installed(pod, inventory),
                None => Successor::planned(traefik, &Value::Null),
            };
            forecast.add(Succession { inventory, traefik, is_live: !live.is_empty(), successor }.references());
        }
        forecast.finish()
    }
}

pub(super) struct Forecast<'a> {
    inventory: &'a Inventory,
    settings: &'a Settings,
    pub(super) dark: Groups,
    pub(super) warnings: Groups,
}

impl<'a> Forecast<'a> {
    pub(super) fn new(inventory: &'a Inventory, settings: &'a Settings) -> Self {
        let mut forecast = Self { inventory, settings, dark: Groups::default(), warnings: Groups::default() };
        forecast.gateway_routes();
        forecast.issuers();
        forecast.classless_ingresses();
        forecast
    }

    pub(super) fn add(&mut self, references: Vec<Reference<'_>>) {
        for Reference { object, by, cause, effect } in references {
            let cure = match by {
                By::Labels(_) => {
                    "Install rsedge in Traefik's namespace with those labels in traefik.podLabels, or select both"
                }
                By::Name => "Keep that name with the chart's aliasServices, or name rsedge's Service",
                By::ServiceLabels => {
                    "Use the chart's monitoring.serviceMonitor, with the labels that Prometheus selects"
                }
            };
            // Files do not show how rsedge is installed, and no request fails for want of a monitor.
            let is_dark = !self.inventory.is_partial && !object.kind().ends_with("Monitor");
            self.groups(is_dark).add(object.object(), cause, effect, cure);
        }
    }

    pub(super) fn finish(self) -> Outlook {
        Outlook {
            dark: self.dark.findings(),
            warnings: self.warnings.findings(),
            unexamined: self.inventory.unread.clone(),
        }
    }

    fn groups(&mut self, is_dark: bool) -> &mut Groups {
        if is_dark { &mut self.dark } else { &mut self.warnings }
    }
}

/// What others can know rsedge by.
pub(super) struct Successor {
    namespace: String,
    labels: Labels,
    services: Vec<Key>,
}

impl Successor {
    /// With these values of the chart.
    pub(super) fn planned(traefik: &Traefik, values: &Value) -> Self {
        let own = ["app.kubernetes.io/name", "app.kubernetes.io/instance", RELEASE_LABEL];
        let mut labels = super::manifest::labels(&values["podLabels"]);
        labels.extend(own.map(|name| (name.into(), RELEASE.into())));
        labels.extend(super::manifest::labels(&values["traefik"]["podLabels"]));
        let aliases = super::manifest::entries(&values["aliasServices"]);
        let services = aliases.map(|(name, _)| Key::new(traefik.namespace(), name)).collect();
        Self { namespace: traefik.namespace().into(), labels, services }
    }

    fn installed(pod: &Instance, inventory: &Inventory) -> Self {
        let leads_to_it = |service: &&Manifest| {
            let selector = &service.spec()["selector"];
            service.namespace() == pod.namespace && is_set(selector) && includes(&pod.labels, selector)
        };
        let services = inventory.all("Service").filter(leads_to_it).map(Manifest::key).collect();
        Self { namespace: pod.namespace.clone(), labels: pod.labels.clone(), services }
    }
}

/// An object that finds Traefik, and would not find rsedge.
pub(super) struct Reference<'a> {
    object: &'a Manifest,
    pub(super) by: By,
    cause: String,
    effect: &'static str,
}

pub(super) enum By {
    /// With the selector, as JSON.
    Labels(String),
    Name,
    ServiceLabels,
}

pub(super) struct Succession<'a> {
    pub(super) inventory: &'a Inventory,
    pub(super) traefik: &'a Traefik,
    /// If not, it is only what k3s would have had.
    pub(super) is_live: bool,
    pub(super) successor: Successor,
}

impl<'a> Succession<'a> {
    pub(super) fn references(&self) -> Vec<Reference<'a>> {
        let others =
            self.inventory.objects.iter().filter(|object| !(self.is_live && self.traefik.is_machinery(object)));
        others.flat_map(|object| self.selections(object).into_iter().chain(self.mentions(object))).collect()
    }
}
