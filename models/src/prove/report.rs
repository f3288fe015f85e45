//! What came of a proof, and how it is printed.

use std::fmt;
use std::time::Duration;

use super::Counterexample;

#[derive(Debug)]
pub struct Report {
    pub machines: Vec<MachineSummary>,
    pub failures: Vec<Finding>,
    /// Worth knowing, but no failure: chiefly, the rules that another rule subsumes.
    pub notes: Vec<Finding>,
    pub elapsed: Duration,
}

#[derive(Debug)]
pub struct MachineSummary {
    pub name: String,
    pub invariants: usize,
    pub properties: usize,
    pub rules: usize,
    pub obligations: usize,
    pub failed: usize,
}

#[derive(Debug)]
pub struct Finding {
    /// `machine.name`, for an invariant, property, rule or variable.
    pub subject: String,
    /// `file:line`
    pub place: String,
    pub doc: String,
    pub message: String,
    pub counterexample: Option<Counterexample>,
}

impl Report {
    pub fn passed(&self) -> bool {
        self.failures.is_empty()
    }

    fn table(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.machines.iter().map(|machine| machine.name.len()).fold("machine".len(), usize::max);
        writeln!(f, "        {:width$}  invariants  properties  rules  obligations", "machine")?;
        for MachineSummary { name, invariants, properties, rules, obligations, failed } in &self.machines {
            let verdict = if *failed == 0 { "proved" } else { "FAIL" };
            writeln!(f, "{verdict:8}{name:width$}  {invariants:10}  {properties:10}  {rules:5}  {obligations:11}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table(f)?;
        let width = self.notes.iter().map(|note| note.subject.len()).max().unwrap_or(0);
        for (index, Finding { subject, message, .. }) in self.notes.iter().enumerate() {
            writeln!(f, "{}note    {subject:width$}  {message}", if index == 0 { "\n" } else { "" })?;
        }
        for Finding { subject, place, doc, message, counterexample } in &self.failures {
            writeln!(f, "\nFAIL {subject}  {place}")?;
            doc.lines().try_for_each(|line| writeln!(f, "  {line}"))?;
            writeln!(f, "  not proved: {message}")?;
            counterexample.iter().try_for_each(|counterexample| counterexample.fmt(f))?;
        }
        let total: usize = self.machines.iter().map(|machine| machine.obligations).sum();
        let (failed, seconds) = (self.failures.len(), self.elapsed.as_secs_f64());
        write!(f, "\n{} of {total} obligations proved, {failed} failed, in {seconds:.1} s", total - failed)
    }
}
