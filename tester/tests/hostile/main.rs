//! The `margay` command against servers that do their worst. It must end, with a verdict that the traffic bears out.

mod floods;
mod noise;
mod outcome;
mod server;
mod text;
