//! Traefik's Middlewares, as filters.

use rsedge_table::Filter;

use super::Translation;
use crate::Key;
use crate::diagnostic::Problem;
use crate::objects::traefik::MiddlewareSpec;

impl Translation<'_> {
    /// Appends the filters of one Middleware. `route` names the route among those of its object, and
    /// stays the same from one table to the next. An error closes the route.
    pub(super) fn middleware(&mut self, key: &Key, route: &str, filters: &mut Vec<Filter>) -> Result<(), Problem> {
        let _ = (self.custom::<MiddlewareSpec>(key)?, route, filters);
        Err(Problem::new(
            format!("rsedge does not support Middleware {key}"),
            "Remove it, if the route is safe without it",
        ))
    }
}
