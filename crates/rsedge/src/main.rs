//! The rsedge binary: the command line, the admin port, the dashboard, signals, and the wiring of the other crates.

mod admin;
mod allocator;
mod cli;
mod dashboard;
mod demo;
mod explain;
mod inspect;
mod logging;
mod metrics;
mod migrate;
mod run;
mod source;
mod traces;
mod view;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use rsedge_proxy::Outlet;

use crate::cli::{Cli, Command};

fn main() -> ExitCode {
    let cli = Cli::parse();
    let serves = matches!(cli.command, Command::Run(_) | Command::Demo(_));
    let result = logging::init(cli.log_level, cli.log_format).map_err(Into::into).and_then(|log| {
        let result = execute(cli.command, &log);
        log.finish(logging::LAST_LINES);
        result
    });
    match result {
        Ok(code) => code,
        Err(error) => {
            eprintln!("rsedge: {error:#}");
            // 1 is for what `check` and `migrate` find.
            if serves { ExitCode::FAILURE } else { ExitCode::from(2) }
        }
    }
}

fn execute(command: Command, log: &Outlet) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        match command {
            Command::Run(flags) => run::start(&flags, log)?.until_signalled().await?,
            Command::Demo(flags) => demo::run(flags, log).await?,
            Command::Check(flags) => return inspect::check(flags).await,
            Command::Routes(flags) => inspect::routes(flags).await?,
            Command::Explain(flags) => inspect::explain(flags.question, flags.inspect).await?,
            Command::Migrate(flags) => return migrate::run(flags).await,
            Command::Completions { shell } => {
                // Not straight to standard output, since it panics if that is closed.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "rsedge", &mut script);
                inspect::print(&String::from_utf8(script)?)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    })
}
