//! Why a route or tunnel did not get a request. It asks the same questions as matching does.

use crate::{Condition, Connection, HostMatch, Request, Route, Tunnel};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Miss<'a> {
    Path,
    /// The first of its conditions that does not hold.
    Condition(&'a Condition),
    /// A tunnel is for TLS and the connection is not, or the other way round.
    Transport,
    /// It matches, and so does one of a higher priority.
    Priority,
    /// It matches any host, and the winner names this one.
    NamedHost,
    /// It ties in priority with one whose path is narrower.
    NarrowerPath,
    /// It ties with one that is older, first by name, or earlier in the same object.
    Tie,
}

impl Route {
    /// What keeps it from matching a request for one of its hosts.
    pub fn mismatch(&self, request: &Request<'_>) -> Option<Miss<'_>> {
        if !self.path.matches(request.path) {
            return Some(Miss::Path);
        }
        self.conditions.iter().find(|condition| !condition.holds(request)).map(Miss::Condition)
    }

    /// Why it lost a request that it matches.
    pub fn loss_to(&self, winner: &Self) -> Miss<'_> {
        if self.host == HostMatch::Any && winner.hides_any_host {
            Miss::NamedHost
        } else if self.priority < winner.priority {
            Miss::Priority
        } else if self.path.narrowness() < winner.path.narrowness() {
            Miss::NarrowerPath
        } else {
            Miss::Tie
        }
    }
}

impl Tunnel {
    /// What keeps it from matching a connection for one of its hosts.
    pub fn mismatch(&self, connection: &Connection<'_>) -> Option<Miss<'_>> {
        let failed = self.conditions.iter().find(|condition| !condition.evaluate(connection, None));
        failed.map(Miss::Condition).or((self.is_tls() != connection.tls).then_some(Miss::Transport))
    }
}
