//! What an experiment comes to: a list of trials.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use margay_shims::impaired::Impairment;

use super::format::{ExecutionKind, Experiment, Link, Network, Service, Test};
use super::parties::line_ups;
use super::scalars::{Command, Line, Seconds, advice};
use super::{Mistake, Parties, Place, Tool, keys};

pub(super) const MAX_TRIALS: usize = 10_000;

pub struct Plan {
    pub trials: Vec<Trial>,
    pub output: Option<PathBuf>,
    /// The keys that mean nothing to margay, each once.
    pub ignored: Vec<String>,
}

/// One run of one test, for one pair of its services.
#[derive(Clone)]
pub struct Trial {
    /// The test's, and what tells this from its other trials.
    pub name: String,
    pub description: Option<String>,
    pub place: Place,
    pub parties: Parties,
    pub link: Option<Impairment>,
    pub tool: Option<Tool>,
    /// From 0.
    pub iteration: u16,
    /// The least of the file's limits, scaled for the tool.
    pub limit: Option<Duration>,
    pub before: Vec<Vec<String>>,
    pub after: Vec<Vec<String>>,
    pub fails_fast: bool,
    /// What the file asserts and margay cannot check.
    pub unchecked: Vec<String>,
}

impl Trial {
    pub fn has_containers(&self) -> bool {
        self.parties.services().iter().any(|service| service.housing.is_some())
    }
}

impl Plan {
    /// With `on_localhost`, no test gets containers.
    pub fn read(path: &Path, on_localhost: bool) -> Result<Plan, Mistake> {
        let (top, value) = Place::read(path)?;
        let mut ignored = keys::unknown(&top, &value)?;
        let Experiment { tests, paths, fast_fail, .. } = top.parse(&value)?;
        let tests = match tests {
            None => vec![(top.clone(), top.parse::<Test>(&value)?)],
            Some(tests) if tests.is_empty() => return Err(top.at("tests").mistake("the list is empty")),
            Some(tests) => {
                let schema = schemars::schema_for!(Test).to_value();
                let stray = schema["properties"].as_object().into_iter().flat_map(|keys| keys.keys());
                for key in stray.filter(|key| value.get(key.as_str()).is_some()) {
                    if !["name", "description"].contains(&key.as_str()) {
                        return Err(top.at(key).mistake("beside `tests` this would do nothing; move it into a test"));
                    }
                    ignored.insert(key.clone());
                }
                Vec::from_iter(tests.into_iter().enumerate().map(|(at, test)| (top.at("tests").at(at), test)))
            }
        };
        let fails_fast = fast_fail.and_then(|fast| fast.enabled).unwrap_or(false);
        let mut trials = Vec::new();
        for (at, (place, test)) in tests.iter().enumerate() {
            let unnamed = match tests.len() {
                1 => path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
                _ => format!("test {}", at + 1),
            };
            let kind = test.network_environment.as_ref().and_then(|network| network.kind);
            let is_housed = kind == Some(Network::Compose) && !on_localhost;
            expand(place, test, &unnamed, is_housed, fails_fast, &mut trials)?;
            for service in test.services.iter().flat_map(BTreeMap::values) {
                let Service { image, volumes, user, ports, environment, .. } = service;
                let keys = [("image", image.is_some()), ("volumes", volumes.is_some()), ("user", user.is_some())];
                let (keys, place) = match service.is_tester() {
                    true => {
                        let more = [("ports", ports.is_some()), ("environment", environment.is_some())];
                        ([&keys[..], &more].concat(), "of the tester")
                    }
                    false if is_housed => continue,
                    false => (keys.into(), "on localhost"),
                };
                ignored
                    .extend(keys.iter().filter(|(_, is_given)| *is_given).map(|(key, _)| format!("{key} ({place})")));
            }
        }
        let is_pair = |trial: &Trial| matches!(trial.parties, Parties::Pair(_));
        let mut greetings =
            tests.iter().flat_map(|(_, test)| test.services.iter().flatten()).flat_map(|(_, own)| &own.plugin_config);
        if trials.iter().any(is_pair) && greetings.any(|greeting| greeting.alpn.is_some()) {
            ignored.insert("alpn (where there is no tester)".into());
        }
        let output = paths.and_then(|paths| paths.output_dir).map(|folder| folder.0.into());
        Ok(Plan { trials, output, ignored: ignored.into_iter().collect() })
    }
}

/// Each choice along one axis of a test, with the word that tells it from the others.
pub(super) type Axis<T> = Vec<(String, T)>;

fn expand(
    place: &Place,
    test: &Test,
    unnamed: &str,
    is_housed: bool,
    fails_fast: bool,
    trials: &mut Vec<Trial>,
) -> Result<(), Mistake> {
    let (sides, links, tools) = (line_ups(place, test, is_housed)?, links(place, test)?, tools(test));
    let repeats = test.execution_environment.0.iter().filter(|entry| entry.kind == ExecutionKind::Iterations);
    let repeats = repeats.filter_map(|entry| entry.iterations.or(entry.plugin_config.as_ref()?.iterations));
    let iterations = repeats.chain(test.iterations).max().map_or(1, u16::from);
    let count = [sides.len(), links.len(), tools.len(), iterations.into()].into_iter().fold(1, usize::saturating_mul);
    if count > MAX_TRIALS - trials.len() {
        return Err(place.mistake(format!("the experiment comes to more than {MAX_TRIALS} trials")));
    }
    let network = test.network_environment.as_ref();
    let waits = test.steps.0.iter().filter_map(|step| step.wait.as_ref()).map(|wait| wait.0).reduce(|a, b| a + b);
    let stop_time = network.and_then(|network| network.general.as_ref()?.stop_time.as_ref());
    let limit = least([test.timeout.as_ref(), stop_time]).into_iter().chain(waits).min();
    let ([before, after], unchecked) = (commands(test), unchecked(place, test)?);
    let name = test.name.as_ref().map_or(unnamed, |name| &name.0);

    for (who, (parties, own_limit)) in &sides {
        for ((over, link), (under, tool)) in links.iter().flat_map(|link| tools.iter().map(move |tool| (link, tool))) {
            if tool.is_some() && parties.services().is_empty() {
                return Err(place
                    .at("execution_environment")
                    .mistake("margay cannot wrap a server that it does not start"));
            }
            for iteration in 0..iterations {
                let turn = format!("#{}", iteration + 1);
                let marks = [(sides.len(), who), (links.len(), over), (tools.len(), under), (iterations.into(), &turn)];
                let marks = marks.into_iter().filter(|(choices, _)| *choices > 1).map(|(_, mark)| mark.as_str());
                trials.push(Trial {
                    name: Vec::from_iter([name].into_iter().chain(marks)).join(" / "),
                    description: test.description.as_ref().map(|text| text.0.clone()),
                    place: place.clone(),
                    parties: parties.clone(),
                    link: *link,
                    tool: *tool,
                    iteration,
                    limit: limit
                        .into_iter()
                        .chain(*own_limit)
                        .min()
                        .map(|limit| limit * tool.map_or(1, |t| t.slowdown)),
                    before: before.clone(),
                    after: after.clone(),
                    fails_fast: test.fast_fail_enabled.unwrap_or(fails_fast),
                    unchecked: unchecked.clone(),
                });
            }
        }
    }
    Ok(())
}

pub(super) fn least<'f>(limits: impl IntoIterator<Item = Option<&'f Seconds>>) -> Option<Duration> {
    limits.into_iter().flatten().map(|limit| limit.0).min()
}

fn links(place: &Place, test: &Test) -> Result<Axis<Option<Impairment>>, Mistake> {
    let (network, perfect) = (test.network_environment.as_ref(), Link::default());
    let base = network.and_then(|network| network.network.as_ref()).unwrap_or(&perfect);
    let bandwidth = base.bandwidth.as_ref().or(network.and_then(|network| network.bandwidth.as_ref()));
    let is_shadow = network.is_some_and(|network| network.kind == Some(Network::Shadow));
    let impair = |link: &Link| {
        let impairment = Impairment {
            latency: link.latency.as_ref().or(base.latency.as_ref()).map_or(Duration::ZERO, |time| time.0),
            jitter: link.jitter.as_ref().or(base.jitter.as_ref()).map_or(Duration::ZERO, |time| time.0),
            loss: link.packet_loss.as_ref().or(base.packet_loss.as_ref()).map_or(0.0, |loss| loss.0),
            bandwidth: link.bandwidth.as_ref().or(bandwidth).map(|rate| rate.0),
        };
        (is_shadow || impairment != Impairment::default()).then_some(impairment)
    };
    match test.matrix.as_ref().and_then(|matrix| matrix.links.as_ref()) {
        None => Ok(vec![(String::new(), impair(base))]),
        Some(links) if links.is_empty() => Err(place.at("matrix").at("links").mistake("the list is empty")),
        Some(links) => Ok(Vec::from_iter(links.iter().zip(1..).map(|(link, number)| {
            (link.name.as_ref().map_or(format!("link {number}"), |name| name.0.clone()), impair(link))
        }))),
    }
}

/// Each has a trial of its own, since a program can have only one tracer.
fn tools(test: &Test) -> Axis<Option<Tool>> {
    let tools = test.execution_environment.0.iter().filter_map(|entry| Tool::of(entry.kind));
    let tools = Vec::from_iter(tools.map(|tool| (tool.name(), Some(tool))));
    if tools.is_empty() { vec![(String::new(), None)] } else { tools }
}

/// Those for before the test, and those for after it.
fn commands(test: &Test) -> [Vec<Vec<String>>; 2] {
    let words = |command: &Command| match command.0.clone() {
        Line::Words(words) => words,
        Line::Shell(line) => vec!["sh".into(), "-c".into(), line],
    };
    let (mut before, mut after, mut has_waited) = (Vec::new(), Vec::new(), false);
    for step in &test.steps.0 {
        before.extend(step.pre_commands.iter().flatten().map(words));
        if has_waited { &mut after } else { &mut before }.extend(step.command.iter().map(words));
        after.extend(step.post_commands.iter().flatten().map(words));
        has_waited |= step.wait.is_some();
    }
    [before, after]
}

/// No trial passes unless its services answer, which leaves what an assertion says about the answer.
fn unchecked(place: &Place, test: &Test) -> Result<Vec<String>, Mistake> {
    let services = test.services.iter().flatten();
    let names =
        Vec::from_iter(services.flat_map(|(key, own)| [key].into_iter().chain(own.name.iter().map(|name| &name.0))));
    let mut unchecked = Vec::new();
    for (at, assertion) in test.assertions.iter().flatten().enumerate() {
        let name = &assertion.service.0;
        if !names.contains(&name) {
            let advice = advice(name, &Vec::from_iter(names.iter().map(|name| name.as_str())));
            return Err(place
                .at("assertions")
                .at(at)
                .at("service")
                .mistake(format!("there is no such service; {advice}")));
        }
        if assertion.endpoint.is_some() || assertion.expected_status.is_some() {
            unchecked.push(format!(
                "margay cannot check the `endpoint` and `expected_status` of {} for `{name}`",
                assertion.kind
            ));
        }
    }
    Ok(unchecked)
}
