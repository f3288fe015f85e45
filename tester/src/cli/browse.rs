//! `margay list` and `margay explain`.

use std::io::{self, Write};

use margay::report::{printable, spell_cite};
use margay::run::spell_duty;
use margay_models::tree::{Citation, RuleId, Scenario, Strength};
use margay_models::{Model, Side, Span};
use serde::Serialize;

use super::arguments::{Explain, List, tester};
use super::filter::hint;
use super::{Failure, model};

/// Those for servers, and those that only clients have.
pub fn all_cases(model: &Model) -> Vec<Scenario> {
    let mut cases = Vec::from_iter(Side::BOTH.into_iter().flat_map(|tester| model.cases(tester)));
    cases.sort_by(|a, b| a.name.cmp(&b.name));
    cases.dedup_by(|a, b| a.name == b.name);
    cases
}

#[derive(Serialize)]
struct Entry<'a> {
    id: &'a str,
    /// For a case: `negative`, `legal` or `walk`. For a rule: `rule` or `obligation`.
    kind: &'static str,
    cites: Vec<String>,
    statement: &'a str,
}

/// The rule that a case breaks, or else the one that it is named after.
fn rule_of(model: &Model, case: &Scenario) -> Option<RuleId> {
    case.broken_rule().or_else(|| model.namesake(case))
}

fn case_entry<'a>(model: &'a Model, case: &'a Scenario) -> Entry<'a> {
    let rule = rule_of(model, case).map(|rule| &model[rule]);
    let duty = rule.and_then(|rule| rule.duty.as_ref()).filter(|_| case.broken_rule().is_some());
    let cites = duty
        .iter()
        .flat_map(|duty| &duty.answers.cites)
        .chain(&case.cites)
        .chain(rule.iter().flat_map(|rule| &rule.cites));
    Entry {
        id: &case.name,
        kind: if case.broken_rule().is_some() {
            "negative"
        } else if case.has_walk() {
            "walk"
        } else {
            "legal"
        },
        cites: cites.map(Citation::to_string).collect(),
        statement: rule.map_or(&case.doc, |rule| &rule.doc),
    }
}

pub fn list(arguments: &List) -> Result<u8, Failure> {
    let model = model::load(&arguments.model.paths)?;
    let cases = model.cases(tester(arguments.client));
    let mut entries: Vec<Entry> = match arguments.rules {
        false => cases.iter().map(|case| case_entry(&model, case)).collect(),
        true => Vec::from_iter(model.rules.iter().map(|rule| Entry {
            id: &rule.name,
            kind: if rule.within.is_some() { "obligation" } else { "rule" },
            cites: rule.cites.iter().map(Citation::to_string).collect(),
            statement: &rule.doc,
        })),
    };
    entries.sort_by_key(|entry| entry.id);
    let filter = arguments.filter.resolve(&model, tester(arguments.client))?;
    let entries = filter.select(if arguments.rules { "rule" } else { "case" }, entries, |entry| entry.id)?;

    let mut out = io::BufWriter::new(anstream::stdout().lock());
    if arguments.json {
        serde_json::to_writer_pretty(&mut out, &entries).map_err(io::Error::from)?;
        writeln!(out)?;
    } else {
        let width = entries.iter().map(|entry| entry.id.len()).max().unwrap_or(0);
        for Entry { id, kind, cites, .. } in &entries {
            let cite = cites.first().and_then(|cite| Citation::parse(cite)).map(|cite| spell_cite(&cite));
            writeln!(out, "{}", format!("{id:width$}  {kind:10}  {}", cite.unwrap_or_default()).trim_end())?;
        }
    }
    out.flush()?;
    Ok(0)
}

pub fn explain(arguments: &Explain) -> Result<u8, Failure> {
    let (model, name) = (model::load(&arguments.model.paths)?, &arguments.name);
    let cases = all_cases(&model);
    let case = cases.iter().find(|case| case.name == *name);
    let rule = case.and_then(|case| rule_of(&model, case)).or_else(|| model.rule_named(name));
    if case.is_none() && rule.is_none() {
        let known =
            model.rules.iter().map(|rule| rule.name.as_str()).chain(cases.iter().map(|case| case.name.as_str()));
        return Err(Failure::Usage(format!("there is no rule or case `{name}`; {}", hint(name, known))));
    }

    let mut lines = Vec::new();
    if let Some(rule) = rule {
        let own = cases.iter().filter(|case| rule_of(&model, case) == Some(rule));
        explain_rule(&model, rule, own.map(|case| case.name.as_str()).collect(), &mut lines);
    }
    if let Some(case) = case {
        lines.extend(rule.map(|_| String::new()));
        lines.push(format!("case {}", case.name));
        lines.extend((!case.doc.is_empty()).then(|| format!("  {}", case.doc)));
        cite_lines(&case.cites, &mut lines);
        lines.extend(
            case.steps
                .iter()
                .flat_map(|step| format!("    {}", step.text).lines().map(String::from).collect::<Vec<_>>()),
        );
    }
    let mut out = anstream::stdout().lock();
    lines.iter().try_for_each(|line| writeln!(out, "{}", printable(&line.replace('\t', "    "))))?;
    Ok(0)
}

fn explain_rule(model: &Model, id: RuleId, cases: Vec<&str>, lines: &mut Vec<String>) {
    let rule = &model[id];
    lines.extend([format!("rule {}", rule.name), format!("  {}", rule.doc), String::new()]);
    lines.push(match (rule.strength, rule.within) {
        (Strength::May, _) => "  sender    not to blame, since the path may have done it".into(),
        (strength, Some(time)) => format!("  sender    {strength}, within {} ms", time.as_millis()),
        (strength, None) => format!("  sender    {strength}"),
    });
    cite_lines(&rule.cites, lines);
    match &rule.duty {
        Some(duty) => {
            lines.push(format!("  receiver  {}: {}", duty.strength, spell_duty(model, duty)));
            cite_lines(&duty.answers.cites, lines);
        }
        None => lines.push("  receiver  has no stated duty".into()),
    }
    lines.push(format!("  source    {}", place(model, rule.span)));
    lines.push(format!(
        "  cases     {}",
        cases.first().unwrap_or(&"none of its own; it is checked on all that the peer sends")
    ));
    lines.extend(cases.iter().skip(1).map(|case| format!("            {case}")));
}

fn cite_lines(cites: &[Citation], lines: &mut Vec<String>) {
    let mut previous = None;
    for cite in cites.iter().filter(|cite| previous.replace(cite.url()) != Some(cite.url())) {
        lines.push(format!("            {:18}  {}", spell_cite(cite), cite.url()));
    }
}

fn place(model: &Model, span: Span) -> String {
    format!("{}:{}", model.files[span.file as usize].name, span.position(&model.files).0)
}
