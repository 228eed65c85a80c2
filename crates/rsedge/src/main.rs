//! The rsedge binary: the command line, the admin port, signals, and the wiring of the other crates.

mod admin;
mod check;
mod cli;
mod demo;
mod logging;
mod run;
mod source;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::{Cli, Command};

fn main() -> ExitCode {
    let cli = Cli::parse();
    logging::init(cli.log_level);
    let is_check = matches!(cli.command, Command::Check(_));
    match execute(cli.command) {
        Ok(code) => code,
        Err(error) => {
            eprintln!("rsedge: {error:#}");
            // 1 is for a route that `check` found refused.
            if is_check { ExitCode::from(2) } else { ExitCode::FAILURE }
        }
    }
}

fn execute(command: Command) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        match command {
            Command::Run(flags) => run::start(&flags)?.until_signalled().await?,
            Command::Demo(flags) => demo::run(flags).await?,
            Command::Check(flags) => return check::run(*flags).await,
        }
        Ok(ExitCode::SUCCESS)
    })
}
