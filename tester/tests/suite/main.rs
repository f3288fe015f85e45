//! The `margay` command, run as a user would run it, against servers on loopback.

mod bad_input;
mod browsing;
mod clients;
mod command;
mod counterexamples;
mod evidence;
mod exploring;
mod fake;
mod http3;
mod ledger;
mod lifecycle;
mod minip;
mod real_stacks;
mod verdicts;
