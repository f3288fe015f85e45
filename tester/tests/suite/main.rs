//! The `margay` command, run as a user would run it, against servers on loopback.

mod bad_input;
mod browsing;
mod command;
mod counterexamples;
mod fake;
mod lifecycle;
mod minip;
mod real_servers;
mod verdicts;
