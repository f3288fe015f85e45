//! The `margay` command, run as a user would run it, against servers on loopback.

mod bad_input;
mod browser;
mod browsing;
mod clients;
mod command;
mod comparing;
mod counterexamples;
mod evidence;
mod expectations;
mod exploring;
mod fake;
mod http3;
mod interruption;
mod ledger;
mod lifecycle;
mod made_up;
mod minip;
mod out_folder;
mod page;
mod real_stacks;
mod recordings;
mod reports;
mod timings;
mod verdicts;
