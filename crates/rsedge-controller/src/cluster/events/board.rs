//! Where the parts of the controller post what is wrong, for the writer of Events to find.

use std::cell::{Ref, RefCell};
use std::collections::BTreeSet;
use std::rc::{Rc, Weak};

use crate::Diagnostic;

/// Clones share their state.
#[derive(Clone, Default)]
pub(in crate::cluster) struct Noticeboard(Rc<RefCell<Posted>>);

#[derive(Default)]
pub(super) struct Posted {
    /// `None` until the first table.
    pub(super) diagnostics: Option<BTreeSet<Diagnostic>>,
    /// Those of them that are about a certificate's expiry.
    pub(super) expiring: BTreeSet<Diagnostic>,
    denials: Vec<Weak<(String, String)>>,
    /// Counts the postings of diagnostics.
    pub(super) edition: u64,
}

/// The cause and the message of a missing permission, which is posted for as long as this is held.
pub(in crate::cluster) type Denial = Rc<(String, String)>;

impl Noticeboard {
    /// Also says that the store may have changed.
    pub(in crate::cluster) fn post_diagnostics(&self, all: BTreeSet<Diagnostic>, expiring: BTreeSet<Diagnostic>) {
        let mut posted = self.0.borrow_mut();
        (posted.diagnostics, posted.expiring) = (Some(all), expiring);
        posted.edition += 1;
    }

    pub(in crate::cluster) fn post_denial(&self, cause: String, message: String) -> Denial {
        let (denial, denials) = (Rc::new((cause, message)), &mut self.0.borrow_mut().denials);
        denials.retain(|denial| denial.strong_count() > 0);
        denials.push(Rc::downgrade(&denial));
        denial
    }

    pub(super) fn read(&self) -> Ref<'_, Posted> {
        self.0.borrow()
    }
}

impl Posted {
    pub(super) fn denials(&self) -> BTreeSet<Denial> {
        self.denials.iter().filter_map(Weak::upgrade).collect()
    }
}
