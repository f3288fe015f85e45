//! `margay model requirements`.

use std::io::{self, Write};
use std::sync::Arc;

use margay_models::Model;
use margay_models::ledger::{self, Requirement, Status};

use super::failure::{Failure, unless_closed};

pub fn run(model: &Arc<Model>, json: bool) -> Result<u8, Failure> {
    let ledger = ledger::requirements(model)?;
    if ledger.is_empty() {
        return Err(Failure::Usage(format!("margay has no list of requirements for `{}`", model.protocol)));
    }
    let mut out = io::BufWriter::new(anstream::stdout().lock());
    let printed = match json {
        true => serde_json::to_writer_pretty(&mut out, &ledger).map_err(io::Error::from).and_then(|()| writeln!(out)),
        false => rows(&ledger, &mut out).and_then(|()| totals(&ledger, &mut out)),
    };
    unless_closed(printed.and_then(|()| out.flush())).map(|()| 0)
}

fn rows(ledger: &[Requirement], out: &mut impl Write) -> io::Result<()> {
    let width = ledger.iter().map(|requirement| requirement.id.len()).max().unwrap_or(0);
    ledger.iter().try_for_each(|Requirement { id, level, status, rules, cases, reason }| {
        let names = if rules.is_empty() { cases } else { rules }.join(", ");
        let line = format!("{id:width$}  {level:6}  {:12}  {}", status.name(), reason.unwrap_or(&names));
        writeln!(out, "{}", line.trim_end())
    })
}

fn totals(ledger: &[Requirement], out: &mut impl Write) -> io::Result<()> {
    let rfc = |requirement: &Requirement| requirement.id.split(':').next().unwrap_or_default();
    let [checked, unobservable, open] = Status::ALL.map(Status::name);
    writeln!(out, "\n{:10}MUST {checked}  {unobservable}  {open}    SHOULD {checked}  {unobservable}  {open}", "")?;
    let groups = ledger.chunk_by(|a, b| rfc(a) == rfc(b)).map(|group| (format!("RFC {}", rfc(&group[0])), group));
    groups.chain([("all".into(), ledger)]).try_for_each(|(name, group)| {
        let counts =
            |level| Status::ALL.map(|status| group.iter().filter(|r| (r.level, r.status) == (level, status)).count());
        let ([a, b, c], [d, e, f]) = (counts("MUST"), counts("SHOULD"));
        writeln!(out, "{name:10}{a:12}{b:14}{c:6}{d:18}{e:14}{f:6}")
    })
}
