//! `--filter`.

use margay_models::{Model, Side, ledger, nearest};

use super::Failure;
use super::arguments::Filter;

impl Filter {
    /// Replaces the name of each of another tester's tests by the patterns of its counterparts.
    pub fn resolve(&self, model: &Model, tester: Side) -> Result<Filter, Failure> {
        let mut patterns = Vec::new();
        for name in &self.patterns {
            match ledger::counterparts(&model.protocol, name) {
                None => patterns.push(name.clone()),
                Some(Err(why)) => return Err(Failure::Untested(format!("`{name}` has no counterpart: {why}"))),
                Some(Ok((peer, _))) if peer == tester => {
                    let how = if peer == Side::Client { "give --client" } else { "leave out --client" };
                    return Err(Failure::Usage(format!("`{name}` tests a {peer}; {how}")));
                }
                Some(Ok((_, own))) => patterns.extend(own.into_iter().map(String::from)),
            }
        }
        Ok(Filter { patterns })
    }

    /// Keeps the items that some pattern matches. Every pattern must match one.
    pub fn select<T>(&self, what: &str, mut items: Vec<T>, name: impl Fn(&T) -> &str) -> Result<Vec<T>, Failure> {
        if let Err(pattern) = margay::run::choose(&mut items, &self.patterns, &name) {
            let parts = items.iter().flat_map(|item| name(item).split('.').chain([name(item)]));
            return Err(Failure::Usage(format!("no {what} matches `{pattern}`; {}", hint(pattern, parts))));
        }
        Ok(items)
    }
}

pub fn hint<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> String {
    nearest(word, known)
        .map_or_else(|| "`margay list` shows the names".into(), |name| format!("did you mean `{name}`?"))
}
