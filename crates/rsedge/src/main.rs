//! The rsedge binary: the command line, the admin port, signals, and the wiring of the other crates.

mod admin;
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
    match execute(cli.command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("rsedge: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn execute(command: Command) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        match command {
            Command::Run(flags) => run::start(&flags)?.until_signalled().await,
            Command::Demo(flags) => demo::run(flags).await,
        }
    })
}
