//! The figures, as the rows of two tables.

use std::fmt::Display;
use std::fs;

use anyhow::{Context, Result};

use crate::chart;
use crate::contenders::NAMES;
use crate::contest::Contest;

const PAGE: &str = "docs/performance.md";
const MARKS: [&str; 2] = ["<!-- cargo xtask bench --write -->\n", "<!-- end -->\n"];

/// Each row is printed as it is added.
#[derive(Default)]
pub(crate) struct Report {
    contests: Vec<Contest>,
    rows: Vec<String>,
    has_missed: bool,
}

impl Report {
    pub(crate) fn add_contest(&mut self, contest: Contest) {
        if self.contests.is_empty() {
            print!("{}", contest_heading());
        }
        print!("{}", contest_row(&contest));
        self.has_missed |= !contest.is_met();
        self.contests.push(contest);
    }

    pub(crate) fn add(&mut self, what: &str, figure: impl Display, target: &str, is_met: bool) {
        let row = format!("| {what} | {figure} | {target}{} |\n", verdict(is_met));
        print!("{row}");
        self.has_missed |= !is_met;
        self.rows.push(row);
    }

    pub(crate) fn meets_targets(&self) -> bool {
        !self.has_missed
    }

    pub(crate) fn write(&self) -> Result<()> {
        let page = fs::read_to_string(PAGE)?;
        let parts = page.split_once(MARKS[0]).and_then(|(before, rest)| Some((before, rest.split_once(MARKS[1])?.1)));
        let (before, after) = parts.with_context(|| format!("{PAGE} has lost the marks around its figures"))?;
        let contests: String = self.contests.iter().map(contest_row).collect();
        let tables = format!(
            "{}{contests}\n| rsedge alone | Measured | Target |\n|---|---|---|\n{}",
            contest_heading(),
            self.rows.concat()
        );
        fs::write(PAGE, [before, MARKS[0], &tables, MARKS[1], after].concat())?;
        Ok(fs::write("docs/performance.svg", chart::draw(&self.contests))?)
    }
}

fn contest_heading() -> String {
    format!(
        "| Work | {} | Against the best peer | Against Traefik | Target |\n{}|\n",
        NAMES.join(" | "),
        "|---".repeat(NAMES.len() + 4)
    )
}

fn contest_row(contest: &Contest) -> String {
    let Contest { work, medians, to_best, to_traefik, targets: (best, traefik) } = contest;
    let medians: Vec<_> = medians.iter().map(|median| chart::figure(*median)).collect();
    let traefik = traefik.map(|most| format!(" and {most:.2}")).unwrap_or_default();
    format!(
        "| {work} | {} | {to_best} | {to_traefik} | {best:.2}{traefik}{} |\n",
        medians.join(" | "),
        verdict(contest.is_met())
    )
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "" } else { ", **missed**" }
}
