//! Text for a terminal. Whatever an object holds, it can neither start a line nor set a colour.

use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};
use rsedge_controller::one_line;

pub(super) const PLAIN: Style = Style::new();
pub(super) const STRONG: Style = Style::new().bold();
pub(super) const QUIET: Style = Style::new().dimmed();
pub(super) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(super) const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub(super) const BAD: Style = AnsiColor::Red.on_default().bold();

#[derive(Default)]
pub(super) struct Page(String);

impl Page {
    pub(super) fn put(&mut self, style: Style, text: impl Display) -> &mut Self {
        let _ = write!(self.0, "{style}{}{style:#}", one_line(&text.to_string()));
        self
    }

    pub(super) fn end(&mut self) -> &mut Self {
        self.0.push('\n');
        self
    }

    pub(super) fn line(&mut self, text: impl Display) -> &mut Self {
        self.put(PLAIN, text).end()
    }

    /// An empty line, unless nothing comes before it.
    pub(super) fn gap(&mut self) -> &mut Self {
        if self.0.is_empty() { self } else { self.end() }
    }

    pub(super) fn heading(&mut self, style: Style, text: &str) -> &mut Self {
        self.gap().put(style, text).end()
    }

    pub(super) fn text(&self) -> &str {
        &self.0
    }
}
