//! Runs the controller on a thread of its own, so that no build delays a request or a probe.

use std::path::PathBuf;

use anyhow::anyhow;
use rsedge_controller::cluster::Links;
use rsedge_controller::files::Manifests;
use rsedge_controller::{Settings, cluster};
use tokio::runtime::{Builder, LocalOptions};
use tokio::sync::oneshot;

pub(crate) struct Source {
    failure: oneshot::Receiver<anyhow::Error>,
}

impl Source {
    pub(crate) fn cluster(settings: Settings, options: cluster::Options, links: Links) -> anyhow::Result<Self> {
        Self::spawn(links, |links| {
            match Builder::new_current_thread().enable_all().build_local(LocalOptions::default()) {
                Ok(runtime) => runtime.block_on(cluster::run(settings, options, links)).into(),
                Err(error) => error.into(),
            }
        })
    }

    pub(crate) fn files(paths: Vec<PathBuf>, settings: Settings, links: Links) -> anyhow::Result<Self> {
        Self::spawn(links, |links| {
            links.resigned.cancel();
            Manifests::load(paths, settings, links.table, links.vitals)
                .map_or_else(Into::into, |manifests| manifests.follow(&links.surveys))
        })
    }

    /// Ends only if the controller could not start, or has crashed.
    pub(crate) async fn failure(&mut self) -> anyhow::Error {
        (&mut self.failure).await.unwrap_or_else(|_| anyhow!("the controller has crashed"))
    }

    fn spawn(links: Links, run: impl FnOnce(Links) -> anyhow::Error + Send + 'static) -> anyhow::Result<Self> {
        let (report, failure) = oneshot::channel();
        std::thread::Builder::new().name("controller".into()).spawn(move || {
            let _resigned_when_gone = links.resigned.clone().drop_guard();
            let _ = report.send(run(links));
        })?;
        Ok(Self { failure })
    }
}
