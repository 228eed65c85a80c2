//! Checks of the files that the compiler does not read.

use anyhow::Result;

use crate::generate;
use crate::shell::{command, run};

pub(crate) const PROGRAMS: &[&str] = &["helm", "actionlint", "shellcheck", "trivy"];

pub(crate) fn run_all() -> Result<()> {
    let results =
        [
            run(command("helm").args(["lint", "--strict", "charts/rsedge"])),
            run(command("actionlint").arg(".github/workflows/release.yaml")),
            run(command("shellcheck").args(["lab/cluster", ".ci/run", "tests/node/k3s/server.sh"])),
            // With the rules that are built in, so that it needs no network. A kubelet ignores HEALTHCHECK,
            // whose absence is the one finding of low severity.
            run(command("trivy")
                .args(["config", "--quiet", "--exit-code=1", "--severity=MEDIUM,HIGH,CRITICAL"])
                .args(["--skip-check-update", "--skip-version-check", "--disable-telemetry", "Dockerfile"])),
            generate::check(),
        ];
    results.into_iter().try_for_each(|result| result)
}
