//! What is wrong with an object, what comes of it, and what to do.

use std::fmt::{self, Write};
use std::sync::Arc;

use rsedge_table::Origin;

/// Each text is a sentence without its full stop.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    pub object: Arc<Origin>,
    pub severity: Severity,
    pub cause: String,
    pub effect: String,
    pub cure: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// A route is closed or dropped.
    Refused,
    Warning,
}

impl fmt::Display for Diagnostic {
    /// One line, whatever the object's fields hold.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { object, cause, effect, cure, .. } = self;
        format!("{object}: {cause}. {effect}. {cure}.")
            .chars()
            .try_for_each(|c| if c.is_control() { write!(f, "{}", c.escape_default()) } else { f.write_char(c) })
    }
}

/// A cause and its cure, before it is known which object suffers and how.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Problem {
    pub(crate) cause: String,
    pub(crate) cure: String,
}

impl Problem {
    pub(crate) fn new(cause: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { cause: cause.into(), cure: cure.into() }
    }

    /// `what` is a kind and a name.
    pub(crate) fn absent(what: String) -> Self {
        Self::new(format!("{what} does not exist"), "Create it, or correct the name")
    }

    pub(crate) fn of(self, object: &Arc<Origin>, severity: Severity, effect: impl Into<String>) -> Diagnostic {
        Diagnostic { object: object.clone(), severity, cause: self.cause, effect: effect.into(), cure: self.cure }
    }
}
