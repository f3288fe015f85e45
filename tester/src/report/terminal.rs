//! Results as text for a terminal.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use margay_models::Side;

use super::mutation::{self, Section};
use super::{Setting, counted, printable, spell_cite, wording};
use crate::results::{CaseResult, Finding, Results, Verdict};

const WIDTH: usize = 100;
/// How many of a finding's cases are named.
const MAX_CASES: usize = 3;
/// A cell that is wider pushes the rest of its row aside, so that the others need not.
const MAX_COLUMN: usize = 70;
pub const DIM: Style = Style::new().dimmed();
pub const BOLD: Style = Style::new().bold();

pub struct Terminal<'a> {
    pub results: &'a Results,
    pub setting: Setting<'a>,
    /// Whether to list every case, and the known findings too.
    pub verbose: bool,
}

pub fn style(verdict: Verdict) -> Style {
    let colour = match verdict {
        Verdict::Pass => AnsiColor::Green,
        Verdict::Fail => AnsiColor::Red,
        Verdict::Warn => AnsiColor::Yellow,
        Verdict::Skipped | Verdict::Inconclusive => AnsiColor::Cyan,
    };
    colour.on_default().bold()
}

/// A finding as a terminal shows it, without colours.
pub fn plain_finding(results: &Results, setting: Setting, finding: &Finding) -> String {
    let mut text = Vec::new();
    let _ = Terminal { results, setting, verbose: false }.finding(finding, &mut text);
    anstream::adapter::strip_str(String::from_utf8_lossy(&text).trim_end()).to_string()
}

impl Terminal<'_> {
    /// Leaves out the results' error, which belongs on standard error.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        if self.results.error.is_some() {
            return self.caveats(out);
        }
        for section in self.results.mutation.iter().flat_map(mutation::sections) {
            self.section(&section, out)?;
        }
        for finding in self.results.findings.iter().filter(|finding| self.verbose || !finding.known) {
            self.finding(finding, out)?;
        }
        self.cases(out)?;
        for (title, entries) in self.results.expectations.iter().flat_map(wording::differences) {
            writeln!(out, "{BOLD}{}:{BOLD:#}", printable(&title))?;
            entries.iter().try_for_each(|entry| writeln!(out, "  {}", printable(&entry.to_string())))?;
            writeln!(out)?;
        }
        self.caveats(out)?;
        self.summary(out)
    }

    fn section(&self, section: &Section, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "{BOLD}{}{BOLD:#}", section.title)?;
        section.lines.iter().try_for_each(|line| writeln!(out, "  {}", printable(line)))?;
        let (shown, folded): (Vec<_>, Vec<_>) = section.tables.iter().partition(|table| self.verbose || table.is_main);
        for table in shown {
            let head = Vec::from_iter(table.head.iter().map(|cell| cell.to_string()));
            let rows = || [&head].into_iter().chain(&table.rows);
            let width = |column: usize| rows().map(|row| row[column].len()).filter(|width| *width <= MAX_COLUMN).max();
            let widths = Vec::from_iter((0..head.len()).map(|column| width(column).unwrap_or(0)));
            writeln!(out, "\n  {BOLD}{}{BOLD:#}", table.title)?;
            for (row, style) in rows().zip([DIM].into_iter().chain(std::iter::repeat(Style::new()))) {
                let line = String::from_iter(row.iter().zip(&widths).map(|(cell, width)| format!("  {cell:width$}")));
                writeln!(out, "{style}{}{style:#}", printable(line.trim_end()))?;
            }
        }
        if !folded.is_empty() {
            let titles =
                Vec::from_iter(folded.iter().map(|table| format!("{} ({})", table.title.to_lowercase(), table.size)));
            writeln!(out, "\n  {DIM}with -v, and in the report: {}{DIM:#}", titles.join("; "))?;
        }
        writeln!(out)
    }

    fn finding(&self, finding: &Finding, out: &mut impl Write) -> io::Result<()> {
        let (style, verdict) = (style(finding.verdict), finding.verdict.name().to_uppercase());
        let side = if self.results.capture { format!(" ({})", finding.side) } else { String::new() };
        let title = format!("{verdict} {}{side}{}", finding.rule, if finding.known { " (known)" } else { "" });
        let cite = wording::sections(finding).into_iter().next();
        let source = cite.as_ref().map_or_else(String::new, |cite| format!("{}, {}", spell_cite(cite), finding.level));
        let room = WIDTH.saturating_sub(title.len() + 2);
        writeln!(out, "{}", format!("{style}{}{style:#}  {source:>room$}", printable(&title)).trim_end())?;
        writeln!(out, "  {}", printable(&finding.statement))?;
        field("expected", &finding.expected, out)?;
        field("observed", &finding.observed, out)?;
        if let Some(reason) = finding.close_reason.as_ref().filter(|reason| !reason.is_empty()) {
            field("reason", &format!("\"{reason}\""), out)?;
        }
        writeln!(out)?;
        if !finding.trace.is_empty() {
            self.trace(finding, out)?;
        }
        if !finding.cases.is_empty() && finding.cases != [self.results.name_of(finding)] {
            let more = finding.cases.len().saturating_sub(MAX_CASES);
            let more = if more > 0 { format!(", and {more} more") } else { String::new() };
            field("seen in", &(finding.cases[..finding.cases.len().min(MAX_CASES)].join(", ") + &more), out)?;
        }
        if let Some(cite) = cite {
            field("read", &cite.url(), out)?;
        }
        for (kind, path) in finding.evidence.files() {
            field(kind, &self.setting.folder.join(path).to_string_lossy(), out)?;
        }
        if let Some(file) = &finding.counterexample {
            field("replay", &(self.setting.replay)(&self.setting.folder.join(file)), out)?;
        }
        writeln!(out)
    }

    fn trace(&self, finding: &Finding, out: &mut impl Write) -> io::Result<()> {
        let width = finding.trace.iter().map(|line| line.packet.len()).max().unwrap_or(0);
        let style = style(finding.verdict);
        for line in &finding.trace {
            if line.after_gap {
                writeln!(out, "{DIM}{:>15}{DIM:#}", "⋮")?;
            }
            let arrow = match (self.results.capture, line.from) {
                (true, Side::Client) => "client →",
                (true, Side::Server) => "server ←",
                (false, from) if from == finding.side => "←",
                (false, _) => "→",
            };
            let text =
                printable(&format!("{:9.1} ms  {arrow}  {:width$}  {}", line.milliseconds, line.packet, line.contents));
            match &line.note {
                Some(note) => writeln!(out, "{}  {style}◀ {}{style:#}", text.trim_end(), printable(note))?,
                None => writeln!(out, "{}", text.trim_end())?,
            }
        }
        writeln!(out)
    }

    fn cases(&self, out: &mut impl Write) -> io::Result<()> {
        let results = self.results;
        let needs_saying = |case: &CaseResult| match case.verdict {
            // There may be hundreds, all for the one reason.
            Verdict::Inconclusive => !results.interrupted && (!case.known || !results.tested_anything()),
            // Whoever keeps a file of known results is looking for what is new.
            Verdict::Skipped => results.expectations.is_none() || !results.tested_anything(),
            _ => false,
        };
        let cases = Vec::from_iter(results.cases.iter().filter(|case| self.verbose || needs_saying(case)));
        let width = cases.iter().map(|case| case.id.len()).max().unwrap_or(0);
        let verdict_width = cases.iter().map(|case| case.verdict.name().len()).max().unwrap_or(0);
        for case in &cases {
            let (style, name) = (style(case.verdict), case.verdict.name());
            let rest = printable(&format!("{:width$}  {}", case.id, case.reason));
            writeln!(out, "{style}{name:verdict_width$}{style:#}  {rest}")?;
        }
        if cases.is_empty() { Ok(()) } else { writeln!(out) }
    }

    fn caveats(&self, out: &mut impl Write) -> io::Result<()> {
        let mut caveats = wording::caveats(self.results).into_iter().filter(|(kind, _)| *kind != "error");
        caveats.try_for_each(|(kind, text)| writeln!(out, "{BOLD}{kind}:{BOLD:#} {}", printable(text)))
    }

    fn summary(&self, out: &mut impl Write) -> io::Result<()> {
        let results = self.results;
        let agreed = ["alpn", "cipher_suite"].into_iter().filter_map(|name| results.negotiated.get(name));
        let agreed = agreed.map(|value| format!(", {value}")).collect::<String>();
        let run = format!("{}{agreed}: {}", wording::subject(results), wording::traffic(results));
        writeln!(out, "{DIM}{}{DIM:#}", printable(&run))?;
        writeln!(out, "{DIM}exercised {}{DIM:#}", wording::exercised(results))?;

        let counts = Vec::from_iter(wording::tally(results).into_iter().map(|(verdict, count)| {
            let style = if count > 0 { style(verdict) } else { Style::new() };
            format!("{style}{count} {}{style:#}", verdict.name())
        }));
        let cases = counted(results.cases.len(), "case");
        writeln!(out, "{cases}: {}; {}", counts.join(", "), wording::finding_count(results))
    }
}

fn field(name: &str, value: &str, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "  {name:10}{}", printable(value))
}
