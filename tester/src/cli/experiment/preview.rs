//! `margay run --dry-run`.

use std::io::Write;

use humantime::format_duration;
use margay::compose::{Housing, Mount};
use margay::experiment::{Parties, Plan, Service, Subject, Trial};
use margay::report::{counted, printable};
use margay_models::Side;
use margay_shims::impaired::Impairment;

use super::Experiment;
use super::cases::Repertoire;
use crate::cli::failure::{Failure, unless_closed};
use crate::cli::test::shell_line;

/// The lines about a trial, each with its label.
type Lines = Vec<(&'static str, String)>;

pub fn print(arguments: &Experiment, plan: &Plan, repertoire: &mut Repertoire) -> Result<(), Failure> {
    let mut text = Vec::new();
    for (trial, number) in plan.trials.iter().zip(1..) {
        text.push(format!("{number}. {}", trial.name));
        let lines = describe(arguments, trial, repertoire)?.into_iter();
        text.extend(lines.map(|(label, line)| format!("   {label:<12}{line}")).chain([String::new()]));
    }
    text.extend(ignored(plan));
    let mut out = anstream::stdout().lock();
    unless_closed(text.iter().try_for_each(|line| writeln!(out, "{}", printable(line))))
}

pub fn ignored(plan: &Plan) -> Option<String> {
    (!plan.ignored.is_empty()).then(|| format!("note: margay ignores these keys: {}", plan.ignored.join(", ")))
}

pub fn spell_link(Impairment { latency, jitter, loss, bandwidth }: &Impairment) -> String {
    let bandwidth = bandwidth.map_or(String::new(), |rate| format!(", {} Mbit/s", rate as f64 / 1e6));
    let (latency, jitter, loss) = (format_duration(*latency), format_duration(*jitter), (loss * 1e6).round() / 1e4);
    format!(
        "latency {latency}, jitter {jitter}, {loss}% loss{bandwidth}, each way, \
         on margay's own link and not the Shadow simulator"
    )
}

fn describe(arguments: &Experiment, trial: &Trial, repertoire: &mut Repertoire) -> Result<Lines, Failure> {
    let bed = if trial.has_containers() { "docker_compose" } else { "localhost" };
    let mut lines = vec![("bed", bed.to_owned())];
    lines.extend(trial.link.map(|link| ("link", spell_link(&link))));
    lines.extend(trial.before.iter().map(|words| ("before", shell_line(words))));
    match &trial.parties {
        Parties::Pair(both) => {
            lines.push(("margay", "relays, and judges both sides".into()));
            lines.extend(service(trial, &both[1], Side::Server)?.into_iter().chain(service(
                trial,
                &both[0],
                Side::Client,
            )?));
        }
        Parties::Tested(tester, subject) => {
            let (model, cases) = repertoire.choose(tester)?;
            let chosen = Vec::from_iter(tester.test.iter().chain(&tester.properties).map(String::as_str));
            let chosen = if chosen.is_empty() { "all".into() } else { chosen.join(", ") };
            let count = counted(cases.len(), "case");
            lines.push(("margay", format!("a {} {}, with {count}: {chosen}", model.protocol, tester.side)));
            lines.extend(tester.model.as_ref().map(|path| ("model", path.display().to_string())));
            let walks = cases.iter().filter(|case| case.has_walk()).count();
            lines.extend(tester.depth.map(|depth| ("depth", format!("{depth} steps, in {}", counted(walks, "walk")))));
            match subject {
                Subject::Started(started) => lines.extend(service(trial, started, tester.side.other())?),
                Subject::Outside => {
                    lines.push(("server", arguments.target.clone().unwrap_or("that of --target".into())))
                }
            }
        }
    }
    lines.extend(trial.after.iter().map(|words| ("after", shell_line(words))));
    lines.push(("seed", arguments.seed_of(trial).to_string()));
    lines.extend(trial.limit.map(|limit| ("time limit", format_duration(limit).to_string())));
    lines.extend(trial.unchecked.iter().map(|what| ("unchecked", what.clone())));
    lines.extend(arguments.obstacles(trial).map(|obstacle| ("cannot run", obstacle.to_string())));
    Ok(lines)
}

fn service(trial: &Trial, service: &Service, side: Side) -> Result<Lines, Failure> {
    let label = if side == Side::Server { "server" } else { "client" };
    let mut lines = vec![(label, format!("{} ({})", service.key, service.name))];
    if let Some(Housing { image, ports, mounts, .. }) = &service.housing {
        lines.push(("  image", image.name()));
        lines.extend((!ports.is_empty()).then(|| ("  ports", ports.join(", "))));
        let spell = |mount: &Mount| format!("{} at {}", mount.source.display(), mount.target.display());
        lines.extend(mounts.iter().map(|mount| ("  volume", spell(mount))));
    }
    if let Ok(mut program) = service.program.clone() {
        if !program.has_command() {
            program.set_command(&["THE_IMAGES_COMMAND".into()]);
        }
        program.wrapper = trial.tool.map(|tool| tool.wrapper()).unwrap_or_default();
        let (words, variables) = program.preview(side)?;
        lines.push(("  command", shell_line(&words)));
        lines.extend((!variables.is_empty()).then(|| ("  variables", variables.join(", "))));
    }
    Ok(lines)
}
