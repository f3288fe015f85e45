//! The keys of a file that the format does not have.

use std::collections::BTreeSet;

use serde_json::Value as Schema;
use yaml_serde::Value;

use super::{Mistake, Place};

/// Their names. One that looks like a slip for a key that is missing beside it is a mistake.
pub(super) fn unknown(top: &Place, value: &Value) -> Result<BTreeSet<String>, Mistake> {
    let root = super::schema();
    let mut search = Search { root: &root, found: BTreeSet::new() };
    search.visit(top, value, &root)?;
    Ok(search.found)
}

/// Files have many keys of PANTHER's own, such as `metrics`, which must not be taken for `matrix`.
fn is_slip(key: &str, known: &str) -> bool {
    strsim::damerau_levenshtein(&key.to_lowercase(), known) <= if key.len() < 8 { 1 } else { 2 }
}

struct Search<'s> {
    root: &'s Schema,
    found: BTreeSet<String>,
}

impl<'s> Search<'s> {
    /// What a schema, or any of its alternatives, has under a keyword.
    fn keyword(&self, schema: &'s Schema, name: &str) -> Option<&'s Schema> {
        let referred = schema["$ref"].as_str().and_then(|path| self.root.pointer(path.strip_prefix('#')?));
        let listed = ["anyOf", "allOf"].into_iter().filter_map(|list| schema[list].as_array()).flatten();
        schema.get(name).or_else(|| referred.into_iter().chain(listed).find_map(|other| self.keyword(other, name)))
    }

    fn visit(&mut self, place: &Place, value: &Value, schema: &'s Schema) -> Result<(), Mistake> {
        if let (Value::Sequence(items), Some(each)) = (value, self.keyword(schema, "items")) {
            return items.iter().enumerate().try_for_each(|(index, item)| self.visit(&place.at(index), item, each));
        }
        let Value::Mapping(map) = value else { return Ok(()) };
        let known = self.keyword(schema, "properties").and_then(Schema::as_object);
        let others = self.keyword(schema, "additionalProperties");
        for (key, value) in map.iter().filter_map(|(key, value)| Some((key.as_str()?, value))) {
            if let Some(schema) = known.and_then(|known| known.get(key)).or(others) {
                self.visit(&place.at(key), value, schema)?;
            } else if let Some(known) = known {
                let missing = known.keys().map(String::as_str).filter(|name| !map.contains_key(name));
                if let Some(near) = margay_models::nearest(key, missing).filter(|near| is_slip(key, near)) {
                    return Err(place.at(key).mistake(format!("there is no such key; did you mean `{near}`?")));
                }
                self.found.insert(key.into());
            }
        }
        Ok(())
    }
}
