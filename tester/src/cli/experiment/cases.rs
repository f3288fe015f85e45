//! The model and the cases that a tester's `model_file`, `test`, `properties` and `test_depth` choose.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use margay::experiment::{Parties, Tester, Trial, group_names, group_patterns};
use margay_models::tree::{Expr, Scenario, StepKind, Type};
use margay_models::{LoadError, Model, Source, ledger, nearest};
use wildmatch::WildMatch;

use crate::cli::arguments::Filter;
use crate::cli::failure::Failure;

/// Each model is loaded once.
#[derive(Default)]
pub struct Repertoire(BTreeMap<(String, Option<PathBuf>), Arc<Model>>);

impl Repertoire {
    pub fn check(&mut self, trial: &Trial) -> Result<(), Failure> {
        match &trial.parties {
            Parties::Tested(tester, _) if trial.iteration == 0 => self.choose(tester).map(drop),
            _ => Ok(()),
        }
    }

    pub fn choose(&mut self, tester: &Tester) -> Result<(Arc<Model>, Vec<Scenario>), Failure> {
        let model = self.model(tester)?;
        let all = model.cases(tester.side);
        let mut patterns = of_test(tester, &model, &all)?;
        for (at, property) in tester.properties.iter().enumerate() {
            let own = [format!("{property}.*"), property.clone()];
            let group = group_patterns(property).map_or(own.into(), |group| Vec::from_iter(group.map(String::from)));
            let is_live = |pattern: &String| all.iter().any(|case| WildMatch::new(pattern).matches(&case.name));
            let live = Vec::from_iter(group.into_iter().filter(is_live));
            if live.is_empty() {
                let names = Vec::from_iter(group_names());
                let hint = match nearest(property, names.iter().copied()).filter(|near| near != property) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!("give the start of a case's name, or for QUIC one of: {}", names.join(", ")),
                };
                let place = tester.place.at("config").at("properties").at(at);
                return Err(place.mistake(format!("no case checks `{property}`; {hint}")).into());
            }
            patterns.extend(live);
        }
        let mut cases = Filter { patterns }.select("case", all, |case| &case.name)?;
        if let Some(depth) = tester.depth {
            cases.iter_mut().for_each(|case| set_depth(case, depth.get()));
        }
        Ok((model, cases))
    }

    fn model(&mut self, tester: &Tester) -> Result<Arc<Model>, Failure> {
        let key = (tester.protocol.clone(), tester.model.clone());
        if let Some(model) = self.0.get(&key) {
            return Ok(model.clone());
        }
        let place = tester.place.at("config").at("model_file");
        let sources = Source::read_all(tester.model.as_slice()).map_err(|error| match error {
            LoadError::Mistake(_) => Failure::from(error),
            other => place.mistake(other).into(),
        })?;
        let model = Arc::new(Model::load_or(&tester.protocol, sources)?);
        margay::protocol::check_fit(&model)?;
        Ok(self.0.entry(key).or_insert(model).clone())
    }
}

fn of_test(tester: &Tester, model: &Model, all: &[Scenario]) -> Result<Vec<String>, Failure> {
    let Some(test) = &tester.test else { return Ok(Vec::new()) };
    let resolved = Filter { patterns: vec![test.clone()] }.resolve(model, tester.side);
    let checked =
        resolved.and_then(|filter| filter.select("case", all.iter().collect(), |case| &case.name).map(|_| filter));
    checked.map(|filter| filter.patterns).map_err(|failure| {
        let near = nearest(test, ledger::counterpart_names(&model.protocol)).filter(|near| near != test);
        let message = match (near, failure) {
            (Some(near), _) => format!("there is no test `{test}`; did you mean `{near}`?"),
            (None, Failure::Usage(message) | Failure::Untested(message)) => message,
            (None, other) => return other,
        };
        tester.place.at("implementation").at("test").mistake(message).into()
    })
}

fn set_depth(case: &mut Scenario, depth: u16) {
    for step in &mut case.steps {
        if let (StepKind::Walk(length, _), Some((_, choices))) = (&mut step.kind, step.text.split_once(" of ")) {
            *length = Expr::constant(depth.into(), Type::Int);
            step.text = format!("walk {depth} of {choices}");
        }
    }
}
