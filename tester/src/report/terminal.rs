//! Results as text for a terminal.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use margay_models::tree::Citation;

use super::{counted, printable};
use crate::results::{Finding, Results, TraceLine, Verdict};
use margay_models::Side;

const WIDTH: usize = 100;
/// How many of a finding's cases are named.
const MAX_CASES: usize = 3;
const DIM: Style = Style::new().dimmed();

pub struct Terminal<'a> {
    pub results: &'a Results,
    /// The command that replays a counterexample, given its path in the results.
    pub replay: &'a dyn Fn(&str) -> String,
    /// Whether to list the cases that passed, too.
    pub verbose: bool,
}

fn style(verdict: Verdict) -> Style {
    let colour = match verdict {
        Verdict::Pass => AnsiColor::Green,
        Verdict::Fail => AnsiColor::Red,
        Verdict::Warn => AnsiColor::Yellow,
        Verdict::Skipped | Verdict::Inconclusive => AnsiColor::Cyan,
    };
    colour.on_default().bold()
}

pub fn spell_cite(cite: &Citation) -> String {
    format!("RFC {} §{}", cite.rfc, cite.section)
}

impl Terminal<'_> {
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let results = self.results;
        for finding in &results.findings {
            self.finding(finding, out)?;
        }
        let shown = |verdict| self.verbose || matches!(verdict, Verdict::Skipped | Verdict::Inconclusive);
        let cases: Vec<_> = results.cases.iter().filter(|case| shown(case.verdict)).collect();
        let width = cases.iter().map(|case| case.id.len()).max().unwrap_or(0);
        let verdict_width = cases.iter().map(|case| case.verdict.name().len()).max().unwrap_or(0);
        for case in &cases {
            let (style, name) = (style(case.verdict), case.verdict.name());
            writeln!(out, "{style}{name:verdict_width$}{style:#}  {:width$}  {}", case.id, printable(&case.reason))?;
        }
        if !cases.is_empty() {
            writeln!(out)?;
        }
        self.summary(out)
    }

    fn finding(&self, finding: &Finding, out: &mut impl Write) -> io::Result<()> {
        let (style, verdict) = (style(finding.verdict), finding.verdict.name().to_uppercase());
        let cite = finding.cites.first().and_then(|cite| Citation::parse(cite));
        let source = cite.as_ref().map_or_else(String::new, |cite| format!("{}, {}", spell_cite(cite), finding.level));
        let room = WIDTH.saturating_sub(verdict.len() + finding.rule.len() + 3);
        writeln!(out, "{}", format!("{style}{verdict} {}{style:#}  {source:>room$}", finding.rule).trim_end())?;
        writeln!(out, "  {}", printable(&finding.statement))?;
        writeln!(out, "  expected  {}", printable(&finding.expected))?;
        writeln!(out, "  observed  {}\n", printable(&finding.observed))?;
        if !finding.trace.is_empty() {
            trace(&finding.trace, finding.side, style, out)?;
        }
        if !finding.cases.is_empty() && finding.cases != [finding.rule.as_str()] {
            let more = finding.cases.len().saturating_sub(MAX_CASES);
            let more = if more > 0 { format!(", and {more} more") } else { String::new() };
            writeln!(out, "  seen in   {}{more}", finding.cases[..finding.cases.len().min(MAX_CASES)].join(", "))?;
        }
        if let Some(cite) = cite {
            writeln!(out, "  read      {}", cite.url())?;
        }
        if let Some(file) = &finding.counterexample {
            writeln!(out, "  replay    {}", printable(&(self.replay)(file)))?;
        }
        writeln!(out)
    }

    fn summary(&self, out: &mut impl Write) -> io::Result<()> {
        let results = self.results;
        let agreed = ["alpn", "cipher_suite"].into_iter().filter_map(|name| results.negotiated.get(name));
        let agreed = agreed.map(|value| format!(", {value}")).collect::<String>();
        let peer = match (results.side, &results.implementation) {
            (Side::Server, Some(name)) => format!("{name} at {}", results.target),
            (Side::Server, None) => results.target.clone(),
            (Side::Client, Some(name)) => format!("{name} as a client"),
            (Side::Client, None) => format!("the clients of {}", results.target),
        };
        let traffic =
            format!("{} connections, {} packets, {:.2} s", results.connections, results.packets, results.seconds);
        writeln!(out, "{DIM}{}{DIM:#}", printable(&format!("{peer}{agreed}: {traffic}")))?;

        let exercised = &results.exercised;
        let (rules, requirements) =
            (counted(exercised.rules.len(), "rule"), counted(exercised.requirements.len(), "requirement"));
        writeln!(out, "{DIM}exercised {rules} and {requirements}{DIM:#}")?;

        let counts = Verdict::ALL.into_iter().map(|verdict| (verdict, results.count(verdict)));
        let counts =
            counts.filter(|(verdict, count)| *count > 0 || *verdict == Verdict::Fail).map(|(verdict, count)| {
                let style = if count > 0 { style(verdict) } else { Style::new() };
                format!("{style}{count} {}{style:#}", verdict.name())
            });
        let (cases, findings) = (counted(results.cases.len(), "case"), counted(results.findings.len(), "finding"));
        writeln!(out, "{cases}: {}; {findings}", counts.collect::<Vec<_>>().join(", "))
    }
}

fn trace(lines: &[TraceLine], peer: Side, style: Style, out: &mut impl Write) -> io::Result<()> {
    let width = lines.iter().map(|line| line.packet.len()).max().unwrap_or(0);
    for line in lines {
        if line.after_gap {
            writeln!(out, "{DIM}{:>15}{DIM:#}", "⋮")?;
        }
        let arrow = if line.from != peer { '→' } else { '←' };
        let text =
            format!("{:9.1} ms  {arrow}  {:width$}  {}", line.milliseconds, line.packet, printable(&line.contents));
        match &line.note {
            Some(note) => writeln!(out, "{}  {style}◀ {note}{style:#}", text.trim_end())?,
            None => writeln!(out, "{}", text.trim_end())?,
        }
    }
    writeln!(out)
}
