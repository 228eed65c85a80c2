//! Runs the controller on a thread of its own, so that no build delays a request or a probe.

use std::path::PathBuf;

use anyhow::anyhow;
use rsedge_controller::files::Manifests;
use rsedge_controller::{Settings, cluster};
use rsedge_table::LiveTable;
use tokio::runtime::{Builder, LocalOptions};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

pub(crate) struct Source {
    failure: oneshot::Receiver<anyhow::Error>,
    resigned: CancellationToken,
}

impl Source {
    /// Hands the Lease over once `stopping` is cancelled.
    pub(crate) fn cluster(
        settings: Settings,
        options: cluster::Options,
        table: LiveTable,
        stopping: CancellationToken,
    ) -> anyhow::Result<Self> {
        Self::spawn(|resigned| match Builder::new_current_thread().enable_all().build_local(LocalOptions::default()) {
            Ok(runtime) => runtime.block_on(cluster::run(settings, options, table, stopping, resigned)).into(),
            Err(error) => error.into(),
        })
    }

    pub(crate) fn files(paths: Vec<PathBuf>, settings: Settings, table: LiveTable) -> anyhow::Result<Self> {
        Self::spawn(|resigned| {
            resigned.cancel();
            Manifests::load(paths, settings, table).map_or_else(Into::into, |manifests| manifests.follow())
        })
    }

    /// Ends only if the controller could not start, or has crashed.
    pub(crate) async fn failure(&mut self) -> anyhow::Error {
        (&mut self.failure).await.unwrap_or_else(|_| anyhow!("the controller has crashed"))
    }

    /// Ends when the controller holds no Lease any more.
    pub(crate) async fn resigned(&self) {
        self.resigned.cancelled().await;
    }

    fn spawn(run: impl FnOnce(CancellationToken) -> anyhow::Error + Send + 'static) -> anyhow::Result<Self> {
        let ((report, failure), resigned) = (oneshot::channel(), CancellationToken::new());
        let token = resigned.clone();
        std::thread::Builder::new().name("controller".into()).spawn(move || {
            let _resigned_when_gone = token.clone().drop_guard();
            let _ = report.send(run(token));
        })?;
        Ok(Self { failure, resigned })
    }
}
