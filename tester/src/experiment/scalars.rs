//! The small values of an experiment, each in all the spellings that files use.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserializer, Error, Visitor};
use yaml_serde::Value;

const MAX_TIME: Duration = Duration::from_secs(30 * 24 * 3600);

/// The nearest of the known words, or else all of them.
pub(super) fn advice(word: &str, known: &[&str]) -> String {
    margay_models::nearest(word, known.iter().copied())
        .map_or_else(|| format!("choose from: {}", known.join(", ")), |near| format!("did you mean `{near}`?"))
}

pub(super) fn words_schema(words: &[&str]) -> Schema {
    let any_case = |c: char| if c.is_alphabetic() { format!("[{c}{}]", c.to_ascii_uppercase()) } else { c.into() };
    let pattern = format!("^({})$", String::from_iter(words.join("|").chars().map(any_case)));
    json_schema!({"type": "string", "anyOf": [{"enum": words}, {"pattern": pattern}]})
}

/// An enum that is read from words in any letter case. The first word of each variant is its name.
macro_rules! words {
    ($(#[$meta:meta])* $visibility:vis $name:ident { $($variant:ident = $word:literal $(| $other:literal)*,)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        $visibility enum $name { $($variant),* }

        impl $name {
            const WORDS: &[&str] = &[$($word, $($other,)*)*];
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str(match self { $($name::$variant => $word),* })
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<$name, D::Error> {
                let word = <String as serde::Deserialize>::deserialize(deserializer)?;
                match &*word.trim().to_lowercase() {
                    $($word $(| $other)* => Ok($name::$variant),)*
                    _ => Err(serde::de::Error::custom(
                        format!("`{word}` is not known; {}", super::scalars::advice(&word, $name::WORDS)),
                    )),
                }
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                super::scalars::words_schema($name::WORDS)
            }
        }
    };
}
pub(super) use words;

/// A value that is read from any of some JSON types by a function, whose error never quotes it.
macro_rules! scalar {
    ($(#[$meta:meta])* $name:ident($inner:ty), $types:tt, $read:expr) => {
        $(#[$meta])*
        #[derive(Debug, Clone)]
        pub(super) struct $name(pub $inner);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<$name, D::Error> {
                let read: fn(&Value) -> Result<$inner, &'static str> = $read;
                read(&Value::deserialize(deserializer)?).map($name).map_err(D::Error::custom)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": $types})
            }
        }
    };
}

scalar!(Text(String), ["string", "integer", "boolean"], text);
scalar!(Seconds(Duration), ["number", "string"], |value| {
    time(value, 1.0)
        .filter(|time| !time.is_zero())
        .ok_or("give seconds, as in 30 or \"30s\", above 0 and up to 30 days")
});
scalar!(Milliseconds(Duration), ["number", "string"], |value| {
    let time = time(value, 0.001).filter(|time| time.as_secs() < 10);
    time.ok_or("give milliseconds, as in 20 or \"20ms\", and less than 10 s")
});
scalar!(Fraction(f64), ["number", "string"], |value| {
    let percent = || Some(value.as_str()?.strip_suffix('%')?.trim().parse::<f64>().ok()? / 100.0);
    let fraction = number(value).or_else(percent).filter(|fraction| (0.0..1.0).contains(fraction));
    fraction.ok_or("give a fraction below 1, as in 0.02 or \"2%\"")
});
scalar!(BitRate(u64), ["number", "string"], |value| {
    let rate = number(value).or_else(|| bit_rate(value.as_str()?)).filter(|rate| *rate >= 1000.0);
    rate.map(|rate| rate as u64).ok_or("give bits a second, as in 100Mbit, and at least 1Kbit")
});
scalar!(
    /// Each variable by its name.
    Variables(std::collections::BTreeMap<String, String>), ["object", "array"], variables
);
scalar!(Command(Line), ["array", "string"], |value| match value {
    Value::String(line) if !line.trim().is_empty() => text(value).map(Line::Shell),
    Value::Sequence(words) if !words.is_empty() => words.iter().map(text).collect::<Result<_, _>>().map(Line::Words),
    _ => Err("give a list of the program and its arguments"),
});

#[derive(Debug, Clone)]
pub(super) enum Line {
    Words(Vec<String>),
    Shell(String),
}

fn text(value: &Value) -> Result<String, &'static str> {
    match value {
        Value::String(text) if text.contains('\0') => Err("no program can be given a NUL"),
        Value::String(text) => Ok(text.clone()),
        Value::Bool(truth) => Ok(truth.to_string()),
        Value::Number(number) if !number.is_f64() => Ok(number.to_string()),
        _ => Err("give text, in quotes"),
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number: &f64| number.is_finite())
}

/// `unit` is the seconds in a bare 1.
fn time(value: &Value, unit: f64) -> Option<Duration> {
    let time = match number(value) {
        Some(number) => Duration::try_from_secs_f64(number * unit).ok(),
        None => humantime::parse_duration(value.as_str()?).ok(),
    };
    time.filter(|time| *time <= MAX_TIME)
}

fn bit_rate(text: &str) -> Option<f64> {
    let (digits, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let unit = unit.trim().to_lowercase();
    let prefix = ["bit/s", "bits", "bit", "bps"].into_iter().find_map(|bit| unit.strip_suffix(bit))?;
    let power = ["", "k", "m", "g"].into_iter().position(|known| known == prefix)?;
    Some(digits.trim().parse::<f64>().ok()? * 1000f64.powi(power as i32))
}

fn variables(value: &Value) -> Result<std::collections::BTreeMap<String, String>, &'static str> {
    const FORM: &str = "give a map from names to values, or a list of NAME=VALUE";
    let assignment = |item| text(item)?.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or(FORM);
    let pairs: Result<Vec<(String, String)>, _> = match value {
        Value::Mapping(map) => map.iter().map(|(name, value)| Ok((text(name)?, text(value)?))).collect(),
        Value::Sequence(items) => items.iter().map(assignment).collect(),
        _ => Err(FORM),
    };
    let named = |pair: (String, String)| if pair.0.is_empty() || pair.0.contains('=') { Err(FORM) } else { Ok(pair) };
    pairs?.into_iter().map(named).collect()
}

/// A list of maps, one map, or nothing.
#[derive(Debug)]
pub(super) struct Several<T>(pub Vec<T>);

impl<T> Default for Several<T> {
    fn default() -> Self {
        Several(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Several<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Gather(PhantomData)).map(Several)
    }
}

struct Gather<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Gather<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map, or a list of maps")
    }

    fn visit_unit<E: Error>(self) -> Result<Vec<T>, E> {
        Ok(Vec::new())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, entries: A) -> Result<Vec<T>, A::Error> {
        T::deserialize(MapAccessDeserializer::new(entries)).map(|one| vec![one])
    }
}

impl<T: JsonSchema> JsonSchema for Several<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Several{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let one = generator.subschema_for::<T>();
        json_schema!({"anyOf": [one, {"type": ["array", "null"], "items": one}]})
    }
}
