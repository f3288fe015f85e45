//! What `margay mutate` found, as the sentences and tables that a terminal and a page both show. None is escaped yet.

use std::collections::BTreeMap;

use serde::Serialize;

use super::counted;
use crate::mutate::Level;
use crate::mutate::results::{Certificate, Coverage, Mutant, Mutation, Series, Tally, Tolerance, Vacuity};

#[derive(Serialize)]
pub struct Section {
    pub anchor: &'static str,
    pub title: &'static str,
    pub lines: Vec<String>,
    pub tables: Vec<Table>,
}

#[derive(Serialize)]
pub struct Table {
    pub title: &'static str,
    /// Whether it is shown without being asked for.
    pub is_main: bool,
    pub head: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
    pub size: usize,
}

fn table<const N: usize>(
    title: &'static str,
    head: [&'static str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Table {
    let rows = Vec::from_iter(rows.map(Vec::from));
    Table { title, is_main: false, head: head.into(), size: rows.len(), rows }
}

impl Table {
    fn main(self) -> Table {
        Table { is_main: true, ..self }
    }
}

pub fn sections(Mutation { coverage, vacuity, tolerance }: &Mutation) -> Vec<Section> {
    let all =
        [coverage.as_ref().map(of_coverage), vacuity.as_ref().map(of_vacuity), tolerance.as_ref().map(of_tolerance)];
    let mut sections = Vec::from_iter(all.into_iter().flatten());
    sections.iter_mut().for_each(|section| section.tables.retain(|table| !table.rows.is_empty()));
    sections
}

/// Rounded down, so that 100% means all.
fn share(tally: &Tally) -> String {
    tally.share_caught().map_or_else(|| "-".into(), |share| format!("{:.1}%", (share * 1000.0).floor() / 10.0))
}

pub fn coverage_line(Coverage { all, .. }: &Coverage) -> String {
    let Tally { run, caught, survived, legal, disputed, .. } = *all;
    match all.share_caught() {
        None => format!("of {}, none is other than legal behaviour", counted(run, "mutant")),
        Some(_) => format!(
            "{} run: {caught} caught and {survived} survived, which is {}; {legal} are legal behaviour, {disputed} of them disputed",
            counted(run, "mutant"),
            share(all)
        ),
    }
}

fn of_coverage(coverage: &Coverage) -> Section {
    let Coverage { all, live, traces, .. } = coverage;
    let sources = format!(
        "{} of them ran live, where {} were caught and {} survived, and the others on {}; not run were {} that lie above one that was caught, and {} that no peer could send",
        live.run,
        live.caught,
        live.survived,
        counted(*traces, "trace"),
        all.implied,
        all.impossible
    );
    let mut groups = BTreeMap::<&str, Vec<&Mutant>>::new();
    coverage.survivors.iter().for_each(|mutant| groups.entry(&mutant.site).or_default().push(mutant));
    let grouped = groups.into_iter().map(|(site, all)| {
        [site.into(), all.len().to_string(), format!("{} in {}: {}", all[0].how, all[0].case, all[0].example)]
    });
    let survivors =
        coverage.survivors.iter().map(|one| [&one.site, &one.how, &one.case, &one.example].map(String::clone));
    let disputed = coverage.disputed.iter().map(|one| {
        let what = format!("{} in {}: {}", one.how, one.case, one.example);
        [one.site.clone(), one.reason.clone().unwrap_or_default(), one.rules.join(", "), what]
    });
    let by_site = coverage.by_site.iter().map(|(site, tally)| {
        let [caught, survived, legal] = [tally.caught, tally.survived, tally.legal].map(|count| count.to_string());
        [site.clone(), share(tally), caught, survived, legal]
    });
    let by_rule = coverage.by_rule.iter().map(|(rule, catch)| {
        let of_all = share(&Tally {
            caught: catch.caught,
            survived: all.caught.saturating_add(all.survived).saturating_sub(catch.caught),
            ..*all
        });
        [rule.clone(), of_all, catch.caught.to_string(), catch.alone.to_string()]
    });
    let legal = coverage.legal.iter().map(|reason| {
        [reason.name.clone(), reason.mutants.to_string(), reason.cites.join(", "), reason.statement.clone()]
    });
    let artifacts = coverage.artifacts.iter().map(|reason| [reason.statement.clone(), reason.scope.join(", ")]);
    let tables = vec![
        table("Survivors", ["Site", "Count", "One of them"], grouped).main(),
        table("Each survivor", ["Site", "Mutation", "Case", "What it did"], survivors),
        table("Disputed", ["Site", "Legal by", "Objected to by", "What it did"], disputed),
        table("By field and event", ["Site", "Share", "Caught", "Survived", "Legal"], by_site),
        table("By rule", ["Rule", "Share", "Caught", "By it alone"], by_rule),
        table("Legal behaviour", ["Name", "Mutants", "Source", "Reason"], legal),
        table("Not mutated", ["Reason", "Sites"], artifacts),
    ];
    Section { anchor: "mutants", title: "Mutation coverage", lines: vec![coverage_line(coverage), sources], tables }
}

pub fn vacuity_line(vacuity: &Vacuity) -> String {
    let [arose, answered, forbid] = [&vacuity.arose, &vacuity.answered, &vacuity.prohibitions].map(Vec::len);
    let (vacuous, all) = (vacuity.vacuous.len(), arose + answered + forbid + vacuity.vacuous.len());
    format!(
        "{vacuous} of {} vacuous; {arose} arose, {answered} were tested only by their answer, and {forbid} forbid what never came",
        counted(all, "rule")
    )
}

fn of_vacuity(vacuity: &Vacuity) -> Section {
    let Vacuity { parts, by_order, by_duality, .. } = *vacuity;
    let parts = format!(
        "{} of {} never mattered on {}; the order decided {by_order} within those, and duality {by_duality} of all, with no run of their own",
        vacuity.idle_parts.len(),
        counted(parts, "part"),
        counted(vacuity.traces, "trace"),
    );
    let vacuous = vacuity.vacuous.iter().map(|found| [found.rule.clone(), found.why.clone()]);
    let idle = vacuity.idle_parts.iter().map(|idle| {
        let how = if idle.by_duality { "by duality: the peer survived each flip of it" } else { "" };
        [idle.rule.clone(), idle.replacement.clone(), idle.part.clone(), how.into()]
    });
    let suggestions = vacuity.suggestions.iter();
    let suggestions =
        suggestions.map(|one| [one.rule.clone(), one.sightings.to_string(), one.part.clone(), one.tighter.clone()]);
    let names = |title, rules: &[String]| table(title, ["Rule"], rules.iter().map(|rule| [rule.clone()]));
    let tables = vec![
        table("Vacuous rules", ["Rule", "Its case"], vacuous).main(),
        table("Parts that never mattered", ["Rule", "Could be", "Part", ""], idle),
        table("Tighter rules that held, for a person to judge", ["Rule", "Seen", "Now", "Tighter"], suggestions),
        names("Rules that were tested only by their answer", &vacuity.answered),
        names("Rules that forbid what never came", &vacuity.prohibitions),
    ];
    Section { anchor: "vacuity", title: "Vacuity", lines: vec![vacuity_line(vacuity), parts], tables }
}

pub fn spell_faults(series: &Series) -> String {
    Vec::from_iter(series.faults.iter().map(|(family, level)| Level(*family, *level).to_string())).join(" with ")
}

pub fn series_line(series: &Series) -> String {
    let tries = series.seeds.len();
    match series.failures.first() {
        Some(first) => {
            format!("{} of {tries} tries failed; with seed {}, {}", series.failures.len(), first.seed, first.reason)
        }
        None if !series.is_tolerated() => format!("no fault struck in {tries} tries; give more with --tries"),
        None => format!(
            "{tries} of {tries} tries finished, with {} of {} datagrams struck",
            series.struck, series.datagrams
        ),
    }
}

pub fn tolerated_line(Certificate { tolerated, refuted, .. }: &Certificate) -> String {
    match tolerated.as_ref().or(refuted.as_ref()) {
        Some(series) => format!("at {}, {}", spell_faults(series), series_line(series)),
        None => "no fault struck; give more with --tries".into(),
    }
}

fn of_tolerance(tolerance: &Tolerance) -> Section {
    let Tolerance { control, habits, certificates, claims, beyond } = tolerance;
    let seeds = Vec::from_iter(control.seeds.iter().map(u64::to_string)).join(", ");
    let mut lines =
        vec![format!("each level gets the seeds {seeds}, and at least {} ms for any one answer", control.patience_ms)];
    lines.push(
        "a level that is not tolerated may only need more time than that, or be too much for margay's own end".into(),
    );
    lines.extend(
        (!habits.is_empty())
            .then(|| format!("not counted, since it does so with no fault: it breaks {}", habits.join(", "))),
    );
    lines.extend(match tolerance.loose() {
        Some(series) => {
            Some(format!("the model is loose for these claims: it is satisfied under {}", spell_faults(series)))
        }
        None => (!beyond.is_empty())
            .then(|| "the model is not loose for these claims: nothing worse than all of them was tolerated".into()),
    });
    let certified = certificates.iter().map(|Certificate { family, tolerated, refuted, .. }| {
        let said = |series: &Series| format!("{}: {}", spell_faults(series), series_line(series));
        let [tolerated, refuted] = [(tolerated, "none"), (refuted, "none that was tried")]
            .map(|(series, otherwise)| series.as_ref().map_or(otherwise.into(), said));
        [family.name().into(), tolerated, refuted]
    });
    let judged = |series: &Series, [yes, no]: [&str; 2]| {
        let word = if series.is_tolerated() {
            yes
        } else if series.failures.is_empty() {
            "untested"
        } else {
            no
        };
        [spell_faults(series), word.into(), series_line(series)]
    };
    let beyond = beyond.iter().map(|series| judged(series, ["tolerated", "not tolerated"]));
    let tables = vec![
        table("Certificate", ["Family", "Tolerated", "Not tolerated"], certified).main(),
        table("Claims", ["Fault", "Claim", "Evidence"], claims.iter().map(|claim| judged(claim, ["holds", "fails"])))
            .main(),
        table("Beyond the claims", ["Faults", "Outcome", "Evidence"], beyond).main(),
    ];
    Section { anchor: "tolerance", title: "Fault tolerance", lines, tables }
}
