//! A comparison as text, as Markdown and as a page.

use std::io::{self, Write};

use serde::Serialize;

use super::matrix::Column;
use super::{Change, Comparison, Row};
use crate::report::terminal::{BOLD, DIM, style};
use crate::report::{counted, html, markdown, printable};
use crate::results::Verdict;

const NO_VERDICT: &str = "-";
/// Wider names do not widen their column.
const MAX_WIDTH: usize = 100;

#[derive(Serialize)]
pub struct View<'a> {
    headline: String,
    runs: Vec<(&'a Column, String)>,
    notes: &'a [String],
    shows_changes: bool,
    /// What stands out.
    tables: Vec<Table<'a>>,
    /// How many cases are in no table.
    left_out: usize,
    #[serde(skip)]
    comparison: &'a Comparison,
}

#[derive(Serialize)]
struct Table<'a> {
    title: String,
    rows: Vec<&'a Row>,
}

impl<'a> View<'a> {
    /// The rows in which some run has a fault or a doubt; or `all` of them.
    pub fn matrix(comparison: &'a Comparison, all: bool) -> View<'a> {
        let stands_out = |row: &&Row| all || row.worst() >= Some(Verdict::Inconclusive);
        let cases = Vec::from_iter(comparison.cases.iter().filter(stands_out));
        let differing = comparison.cases.iter().filter(|row| row.differs()).count();
        let headline = format!(
            "{}: {differing} of {} differ",
            counted(comparison.runs.len(), "run"),
            counted(comparison.cases.len(), "case")
        );
        let left_out = comparison.cases.len() - cases.len();
        let tables = [("Findings".into(), comparison.findings.iter().collect()), ("Cases".into(), cases)];
        View { left_out, ..View::new(comparison, headline, tables) }
    }

    /// From the first of two runs to the second.
    pub fn changes(comparison: &'a Comparison) -> View<'a> {
        let of = |rows: &'a [Row], change| Vec::from_iter(rows.iter().filter(|row| row.change == Some(change)));
        let (mut tables, mut counts) = (Vec::new(), Vec::new());
        for (noun, rows) in [("Findings", &comparison.findings), ("Cases", &comparison.cases)] {
            let groups = Change::ALL.map(|change| (change.name(), of(rows, change)));
            let some = groups.iter().filter(|(_, rows)| !rows.is_empty());
            let some = Vec::from_iter(some.map(|(change, rows)| format!("{} {change}", rows.len())));
            counts.push(format!("{noun}: {}.", if some.is_empty() { "no change".into() } else { some.join(", ") }));
            tables.extend(groups.map(|(change, rows)| (format!("{noun}: {change}"), rows)));
        }
        View { shows_changes: true, ..View::new(comparison, counts.join(" "), tables) }
    }

    fn new(
        comparison: &'a Comparison,
        headline: String,
        tables: impl IntoIterator<Item = (String, Vec<&'a Row>)>,
    ) -> View<'a> {
        let totals = |run: &Column| {
            let counts = Verdict::ALL.map(|verdict| (run.cases.get(&verdict).copied().unwrap_or(0), verdict.name()));
            let counts = counts.iter().filter(|(count, _)| *count > 0).map(|(count, name)| format!("{count} {name}"));
            Vec::from_iter(counts.chain([counted(run.findings, "finding")])).join(", ")
        };
        let tables = tables.into_iter().filter(|(_, rows)| !rows.is_empty());
        View {
            headline,
            runs: comparison.runs.iter().map(|run| (run, totals(run))).collect(),
            notes: &comparison.notes,
            shows_changes: false,
            tables: tables.map(|(title, rows)| Table { title, rows }).collect(),
            left_out: 0,
            comparison,
        }
    }

    /// Why the second run has its verdict, where that is the news.
    fn reason(&self, row: &'a Row) -> Option<&'a str> {
        let is_news = self.shows_changes && row.change != Some(Change::Fixed);
        row.reasons.last().map(String::as_str).filter(|reason| is_news && !reason.is_empty())
    }

    fn left_out(&self) -> Option<String> {
        (self.left_out > 0)
            .then(|| format!("Left out: {} that each run passed or skipped.", counted(self.left_out, "case")))
    }

    pub fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let names = Vec::from_iter(self.runs.iter().map(|(run, _)| printable(&run.name)));
        let rows = || self.tables.iter().flat_map(|table| &table.rows);
        let titles = self.tables.iter().map(|table| table.title.len());
        let width = rows().map(|row| row.name.len() + 2).chain(titles).max().unwrap_or(0).min(MAX_WIDTH);
        let widths = Vec::from_iter(names.iter().enumerate().map(|(at, name)| {
            let cells = rows().map(|row| row.verdicts[at].map_or(0, |verdict| verdict.name().len()));
            cells.fold(name.chars().count(), usize::max).min(MAX_WIDTH)
        }));
        for Table { title, rows } in &self.tables {
            let heads = String::from_iter(names.iter().zip(&widths).map(|(name, width)| format!("  {name:width$}")));
            writeln!(out, "{BOLD}{title:width$}{}{BOLD:#}", heads.trim_end())?;
            for row in rows {
                let cells = row.verdicts.iter().zip(&widths).map(|(verdict, width)| {
                    let (style, name) = verdict.map_or((DIM, NO_VERDICT), |verdict| (style(verdict), verdict.name()));
                    format!("  {style}{name}{style:#}{:1$}", "", width - name.len().min(*width))
                });
                let (name, reason) = (format!("  {}", printable(&row.name)), printable(self.reason(row).unwrap_or("")));
                writeln!(out, "{}", format!("{name:width$}{}  {reason}", String::from_iter(cells)).trim_end())?;
            }
            writeln!(out)?;
        }
        self.left_out().map_or(Ok(()), |text| writeln!(out, "{DIM}{text} -v shows them.{DIM:#}"))?;
        self.notes.iter().try_for_each(|note| writeln!(out, "{BOLD}note:{BOLD:#} {}", printable(note)))?;
        let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0).min(MAX_WIDTH);
        names.iter().zip(&self.runs).try_for_each(|(name, (_, totals))| writeln!(out, "{name:width$}  {totals}"))?;
        writeln!(out, "{BOLD}{}{BOLD:#}", self.headline)
    }

    pub fn markdown(&self) -> String {
        let mut text = format!("## {}\n\n", self.headline);
        let runs = self
            .runs
            .iter()
            .map(|(run, totals)| vec![markdown::code(&run.name), markdown::code(&run.subject), totals.clone()]);
        text += &markdown::table(["Run", "Tested", "Results"].map(String::from).into(), runs);
        if !self.notes.is_empty() {
            text += &markdown::block(self.notes);
        }
        for Table { title, rows } in &self.tables {
            let names = self.runs.iter().map(|(run, _)| markdown::code(&run.name));
            let head = [title.clone()].into_iter().chain(names).chain(self.shows_changes.then(|| "Reason".into()));
            let rows = rows.iter().map(|row| {
                let cells = row.verdicts.iter().map(|verdict| match verdict {
                    Some(verdict) if verdict.is_fault() => format!("**{}**", verdict.name()),
                    _ => verdict.map_or(NO_VERDICT, Verdict::name).into(),
                });
                let reason = self.shows_changes.then(|| markdown::code(self.reason(row).unwrap_or("")));
                [markdown::code(&row.name)].into_iter().chain(cells).chain(reason).collect()
            });
            text += &markdown::table(head.collect(), rows);
        }
        text + &self.left_out().map_or_else(String::new, |text| text + "\n")
    }

    /// A page has a filter, so its matrix has every row.
    pub fn page(&self) -> String {
        let whole = (!self.shows_changes).then(|| View::matrix(self.comparison, true));
        html::render(
            &self.headline,
            include_str!("../report/templates/comparison.html"),
            whole.as_ref().unwrap_or(self),
        )
    }
}
