//! The rsedge binary: the command line, the admin port, signals, and the wiring of the other crates.

mod admin;
mod allocator;
mod check;
mod cli;
mod demo;
mod logging;
mod metrics;
mod run;
mod source;
mod traces;

use std::process::ExitCode;

use clap::Parser;
use rsedge_proxy::Outlet;

use crate::cli::{Cli, Command};

fn main() -> ExitCode {
    let cli = Cli::parse();
    let is_check = matches!(cli.command, Command::Check(_));
    let result = logging::init(cli.log_level, cli.log_format).map_err(Into::into).and_then(|log| {
        let result = execute(cli.command, &log);
        log.finish(logging::LAST_LINES);
        result
    });
    match result {
        Ok(code) => code,
        Err(error) => {
            eprintln!("rsedge: {error:#}");
            // 1 is for a route that `check` found refused.
            if is_check { ExitCode::from(2) } else { ExitCode::FAILURE }
        }
    }
}

fn execute(command: Command, log: &Outlet) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        match command {
            Command::Run(flags) => run::start(&flags, log)?.until_signalled().await?,
            Command::Demo(flags) => demo::run(flags, log).await?,
            Command::Check(flags) => return check::run(*flags).await,
        }
        Ok(ExitCode::SUCCESS)
    })
}
