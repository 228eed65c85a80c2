//! Finds the settings that rsedge runs with, and reads the objects that it would.

use std::path::Path;

use anyhow::ensure;
use rsedge_controller::cluster::{self, Examination, Instance, Listener, Options, Reader, Subject};
use rsedge_controller::migration::Outlook;
use rsedge_controller::{Builder, Settings, Store, Survey, files};
use rsedge_proxy::EntryPoint;

use crate::cli::{InspectFlags, Layers, RunFlags};
use crate::view::{self, port_of};

pub(super) struct Setup {
    pub(super) entry_points: Vec<EntryPoint>,
    /// Whose settings these are, unless that goes without saying.
    pub(super) provenance: Option<String>,
    flags: RunFlags,
    settings: Settings,
    options: Options,
    /// `None` if files are read.
    cluster: Option<Reader>,
    /// The pod, if it was found from outside.
    instance: Option<Instance>,
}

impl Setup {
    pub(super) async fn find(inspect: &InspectFlags) -> anyhow::Result<Self> {
        let finish = |layers: &Layers| layers.finish(&inspect.overrides, &inspect.paths);
        let (mut layers, mut provenance, mut instance) = (Layers::default(), None, None);
        // `kubectl exec` gives us the container's variables, but not its arguments.
        layers.add_own_variables(&inspect.overrides);
        if let Some(arguments) = arguments_of_this_container().filter(|_| !inspect.ignore_installed) {
            layers.add_arguments(&arguments);
            provenance = Some("those of the rsedge in this container".to_owned());
        }

        let cluster = if finish(&layers)?.manifests.is_empty() { Some(Reader::connect().await?) } else { None };
        if let Some(cluster) = cluster.as_ref().filter(|_| provenance.is_none() && !inspect.ignore_installed) {
            provenance = Some(match cluster.find_installation().await {
                Ok(pod) => {
                    let pod = instance.insert(pod);
                    layers.add_variables(&pod.variables);
                    layers.add_arguments(&pod.arguments);
                    layers.add_own_variables(&inspect.overrides);
                    layers.unread.extend(pod.imports_variables.then(|| "envFrom".into()));
                    format!("those of pod {}/{}", pod.namespace, pod.name)
                }
                Err(reason) => format!("the defaults and the flags given here, as {reason}"),
            });
        }
        if let Some(provenance) = provenance.as_mut().filter(|_| !layers.unread.is_empty()) {
            *provenance += &format!(", but for {}, which only kubectl exec can read", layers.unread.join(", "));
        }

        let flags = finish(&layers)?;
        ensure!(
            cluster.is_none() || flags.manifests.is_empty(),
            "the installed rsedge serves files in its pod: run this by kubectl exec, or add --ignore-installed"
        );
        let entry_points = flags.entry_points.entry_points()?;
        let mut settings =
            Settings { dashboard: flags.dashboard_addr.local(), ..flags.routing.settings(&entry_points)? };
        let options = flags.cluster.options(String::new(), None);
        if let Some(cluster) = &cluster {
            cluster.locate_acme(&mut settings, &options, instance.as_ref());
        }
        Ok(Self { entry_points, provenance, flags, settings, options, cluster, instance })
    }

    pub(super) fn reads_files(&self) -> bool {
        self.cluster.is_none()
    }

    pub(super) async fn snapshot(&self) -> anyhow::Result<(Store, Builder)> {
        Ok(match &self.cluster {
            Some(cluster) => cluster.snapshot(self.settings.clone(), &self.options).await?,
            None => files::snapshot(&self.flags.manifests, self.settings.clone())?,
        })
    }

    pub(super) async fn survey(&self) -> anyhow::Result<Survey> {
        let (store, builder) = self.snapshot().await?;
        Ok(cluster::survey(&store, &builder, &self.options))
    }

    /// `None` in rsedge's container, which may not read most of what can refer to Traefik.
    pub(super) async fn outlook(&self) -> anyhow::Result<Option<Outlook>> {
        let inventory = match &self.cluster {
            Some(_) if arguments_of_this_container().is_some() => return Ok(None),
            Some(cluster) => cluster.inventory().await,
            None => files::inventory(&self.flags.manifests)?,
        };
        Ok(Some(Outlook::new(&inventory, &self.settings, self.instance.as_ref())))
    }

    /// `None` for files, which are no installation.
    pub(super) async fn examine(&self, snapshot: Option<(&Store, &Builder)>) -> Option<Examination> {
        let listener =
            |each: &EntryPoint| Listener { name: each.name.clone(), port: port_of(each.address), udp: each.udp };
        let others = self.flags.dashboard_addr.beyond_loopback().into_iter().chain([self.flags.admin_addr]);
        let opened = snapshot.map(|(_, builder)| view::entry_points(&self.entry_points, builder.table()));
        let subject = Subject {
            settings: &self.settings,
            options: &self.options,
            entry_points: opened.as_ref().unwrap_or(&self.entry_points).iter().map(listener).collect(),
            other_ports: others.map(port_of).collect(),
            instance: self.instance.as_ref(),
        };
        Some(self.cluster.as_ref()?.examine(subject, snapshot).await)
    }
}

/// What follows `run`, if the first process here is `rsedge run`, as it is in rsedge's container.
fn arguments_of_this_container() -> Option<Vec<String>> {
    let line = std::fs::read_to_string("/proc/1/cmdline").ok()?;
    let mut words = line.split_terminator('\0');
    let is_rsedge = Path::new(words.next()?).file_name()? == "rsedge";
    (is_rsedge && words.any(|word| word == "run")).then(|| words.map(str::to_owned).collect())
}
