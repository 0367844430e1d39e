//! Warm starts. The services' tests compare each module's with its cold start.

mod cache;
mod postgres;
mod set_ups;
