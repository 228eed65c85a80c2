//! ACME against a real API server, Pebble and BIND. Each test has a network namespace of its own.

mod bind;
mod challenges;
mod failures;
mod pebble;
mod providers;
mod renewal;
mod secrets;
mod stand_in;
mod world;
