//! One worker's way to its counters, without a lock.

use std::cell::{Cell, RefCell};
use std::ptr;
use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use rsedge_table::{Origin, Upstream};

use super::labels;
use super::series::{Count, Family, Metrics, Row, Series, Subject};
use crate::EntryPoint;
use crate::accept::Door;

/// A meter outlives its objects by this many sweeps, two minutes, so that its last counts are scraped
/// and an edited object goes on with the same series.
const ORPHAN_SWEEPS: u32 = 240;

/// A meter's weak references keep these addresses from being used again.
type Key = (Family, Door, *const Origin, *const Upstream);

pub(crate) struct Meters {
    metrics: Arc<Metrics>,
    worker: usize,
    entry_points: Vec<EntryPoint>,
    known: RefCell<HashMap<Key, Rc<Meter>>>,
}

impl Meters {
    pub(crate) fn new(metrics: Arc<Metrics>, worker: usize, entry_points: &[EntryPoint]) -> Self {
        let entry_points = entry_points.to_vec();
        let meters = Self { metrics, worker, entry_points, known: RefCell::default() };
        (0..meters.entry_points.len()).for_each(|index| drop(meters.entry_point(Door::EntryPoint(index))));
        meters
    }

    pub(crate) fn entry_point(&self, door: Door) -> Rc<Meter> {
        self.get(Family::EntryPoint, door, None, None)
    }

    pub(crate) fn backend(&self, upstream: &Arc<Upstream>) -> Rc<Meter> {
        self.get(Family::Backend, Door::EntryPoint(0), None, Some(upstream))
    }

    pub(super) fn get(
        &self,
        family: Family,
        entry_point: Door,
        origin: Option<&Arc<Origin>>,
        upstream: Option<&Arc<Upstream>>,
    ) -> Rc<Meter> {
        let key =
            (family, entry_point, origin.map_or(ptr::null(), Arc::as_ptr), upstream.map_or(ptr::null(), Arc::as_ptr));
        let create = || {
            let subject = Subject { family, labels: self.labels(family, entry_point, origin, upstream).into() };
            Rc::new(Meter {
                series: self.metrics.series(subject),
                worker: self.worker,
                origin: origin.map(Arc::downgrade),
                upstream: upstream.map(Arc::downgrade),
                orphaned_sweeps: Cell::new(0),
            })
        };
        self.known.borrow_mut().entry(key).or_insert_with(create).clone()
    }

    /// Forgets the meters of objects that are gone.
    pub(crate) fn sweep(&self) {
        let mut known = self.known.borrow_mut();
        let before = known.len();
        known.retain(|_, meter| {
            let is_orphan = meter.origin.as_ref().is_some_and(|origin| origin.strong_count() == 0)
                || meter.upstream.as_ref().is_some_and(|upstream| upstream.strong_count() == 0);
            if is_orphan && Rc::strong_count(meter) == 1 {
                meter.orphaned_sweeps.update(|sweeps| sweeps + 1);
            }
            meter.orphaned_sweeps.get() < ORPHAN_SWEEPS
        });
        if known.len() < before {
            self.metrics.retire_unused();
        }
    }

    fn labels(
        &self,
        family: Family,
        entry_point: Door,
        origin: Option<&Arc<Origin>>,
        upstream: Option<&Arc<Upstream>>,
    ) -> String {
        let route = origin.map(|origin| origin.key()).unwrap_or_default();
        let backend = upstream.map(|upstream| upstream.short_name()).unwrap_or_default();
        let all = [
            ("entry_point", &*entry_point.name(&self.entry_points)),
            ("kind", origin.map_or("", |origin| origin.kind)),
            ("route", &route),
            ("backend", &backend),
        ];
        labels(match family {
            Family::Requests | Family::Tunnels => &all,
            Family::EntryPoint => &all[..1],
            Family::Backend => &all[3..],
        })
    }
}

pub(crate) struct Meter {
    series: Arc<Series>,
    worker: usize,
    origin: Option<Weak<Origin>>,
    upstream: Option<Weak<Upstream>>,
    orphaned_sweeps: Cell<u32>,
}

impl Meter {
    pub(crate) fn add(&self, count: Count, amount: u64) {
        self.row().add(count, amount);
    }

    pub(super) fn add_request(&self, status: u16, duration: Duration) {
        self.row().add_request(status, duration);
    }

    /// Counts a connection as open until the guard is dropped.
    pub(crate) fn open(self: Rc<Self>) -> Open {
        self.add(Count::Opened, 1);
        Open(self)
    }

    fn row(&self) -> &Row {
        &self.series.0[self.worker]
    }
}

pub(crate) struct Open(pub(super) Rc<Meter>);

impl Drop for Open {
    fn drop(&mut self) {
        self.0.add(Count::Closed, 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ListenAddress, Page};

    #[test]
    fn a_series_outlives_an_edit_and_goes_whole_after_its_object() {
        let web = [EntryPoint::plain("web", ListenAddress::Everywhere(0))];
        let metrics = Metrics::new(2);
        let workers = [0, 1].map(|number| Meters::new(metrics.clone(), number, &web));
        let object = || Arc::new(Origin { created: 0, namespace: "shop".into(), name: "web".into(), kind: "Ingress" });
        let serve = |worker: &Meters, origin| {
            worker.get(Family::Requests, Door::EntryPoint(0), Some(origin), None).add_request(200, Duration::ZERO)
        };
        let count_after_sweeps = || {
            (0..ORPHAN_SWEEPS).for_each(|_| workers.iter().for_each(Meters::sweep));
            let mut page = Page::default();
            metrics.write(&mut page);
            let text = page.into_text();
            text.lines()
                .find(|line| line.starts_with("rsedge_requests_total{"))?
                .rsplit(' ')
                .next()?
                .parse::<u64>()
                .ok()
        };

        let (first, edited) = (object(), object());
        serve(&workers[0], &first);
        serve(&workers[1], &edited);
        drop(first);
        assert_eq!(count_after_sweeps(), Some(2));
        drop(edited);
        assert_eq!(count_after_sweeps(), None);
        assert_eq!(metrics.totals().requests, [0, 2, 0, 0, 0]);
    }
}
