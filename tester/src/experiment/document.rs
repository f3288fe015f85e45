//! The text of an experiment, and places in it.

use std::cell::Cell;
use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, IgnoredAny, Visitor};
use serde_path_to_error::Segment;
use yaml_serde::Value;

const MAX_FILE_BYTES: u64 = 128 << 10;
/// What a document may come to with its aliases spelt out, where a value counts as `VALUE_WEIGHT` and its text.
const MAX_WEIGHT: usize = 4 << 20;
const VALUE_WEIGHT: usize = 32;
/// The parser takes time with the square of their nesting.
const MAX_BRACKETS: usize = 4096;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{place}: {message}")]
pub struct Mistake {
    place: String,
    message: String,
}

#[derive(Debug)]
struct Document {
    path: PathBuf,
    text: String,
}

/// A value in a document, by the keys and indices that lead to it.
#[derive(Debug, Clone)]
pub struct Place {
    document: Rc<Document>,
    steps: Vec<String>,
}

impl Place {
    /// The top of a file, and its value with aliases and merge keys resolved.
    pub(super) fn read(path: &Path) -> Result<(Place, Value), Mistake> {
        let whole = |message: String| Mistake { place: path.display().to_string(), message };
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
        if read.map_err(|error| whole(error.to_string()))? as u64 > MAX_FILE_BYTES {
            return Err(whole(format!("it is larger than the limit of {} KiB", MAX_FILE_BYTES >> 10)));
        }
        let text = String::from_utf8(bytes).map_err(|_| whole("it is not UTF-8; save it in that encoding".into()))?;
        let text = text.trim_start_matches('\u{feff}').to_owned();
        if text.matches(['[', '{']).count() > MAX_BRACKETS {
            return Err(whole(format!("it has more than the limit of {MAX_BRACKETS} opening brackets")));
        }
        let unsound = |error: yaml_serde::Error| match error.location() {
            Some(at) => Mistake {
                place: format!("{}:{}:{}", path.display(), at.line(), at.column()),
                message: error.to_string(),
            },
            None => whole(error.to_string()),
        };
        Weigh(&Cell::new(0)).deserialize(yaml_serde::Deserializer::from_str(&text)).map_err(unsound)?;
        let mut value: Value = yaml_serde::from_str(&text).map_err(unsound)?;
        // One pass leaves the merge key of a map that was itself merged in.
        while {
            let before = value.clone();
            value.apply_merge().map_err(unsound)?;
            value != before
        } {}
        Ok((Place { document: Document { path: path.into(), text }.into(), steps: Vec::new() }, value))
    }

    /// Reads the value that stands here.
    pub(super) fn parse<T: DeserializeOwned>(&self, value: &Value) -> Result<T, Mistake> {
        serde_path_to_error::deserialize(value).map_err(|error| {
            let place = error.path().iter().fold(self.clone(), |place, segment| match segment {
                Segment::Seq { index } => place.at(index),
                Segment::Map { key } => place.at(key),
                _ => place,
            });
            place.mistake(error.inner())
        })
    }

    pub fn at(&self, step: impl ToString) -> Place {
        Place { steps: [&self.steps[..], &[step.to_string()]].concat(), ..self.clone() }
    }

    /// A path in the file starts from the file's folder.
    pub(super) fn resolve(&self, path: &str) -> PathBuf {
        self.document.path.parent().unwrap_or(Path::new("")).join(path)
    }

    pub fn mistake(&self, message: impl ToString) -> Mistake {
        let Document { path, text } = &*self.document;
        // The parser tells a position only in an error. A key that was merged in has that of the map which took it.
        let locate = |depth| Seek(&self.steps[..depth]).deserialize(yaml_serde::Deserializer::from_str(text)).err();
        let found = (1..=self.steps.len()).rev().filter_map(locate).find(|error| error.to_string().contains(FOUND));
        let (line, column) = found.and_then(|error| error.location()).map_or((1, 1), |at| (at.line(), at.column()));
        let key = if self.steps.is_empty() { String::new() } else { format!(": {}", self.steps.join(".")) };
        Mistake { place: format!("{}:{line}:{column}{key}", path.display()), message: message.to_string() }
    }
}

/// Adds up a document without keeping it, and stops when it grows too heavy.
#[derive(Clone, Copy)]
struct Weigh<'a>(&'a Cell<usize>);

impl Weigh<'_> {
    fn add<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        self.0.update(|weight| weight + VALUE_WEIGHT + bytes);
        if self.0.get() > MAX_WEIGHT { Err(E::custom("the aliases make the file too large")) } else { Ok(()) }
    }
}

impl<'de> DeserializeSeed<'de> for Weigh<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! weigh_scalars {
    ($($visit:ident($($kind:ty)?)),*) => {$(
        fn $visit<E: de::Error>(self $(, _: $kind)?) -> Result<(), E> {
            self.add(0)
        }
    )*};
}

impl<'de> Visitor<'de> for Weigh<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value with no tag")
    }

    weigh_scalars!(visit_unit(), visit_none(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.add(text.len())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        self.add(0)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_entry_seed(self, self)?.is_some() {}
        self.add(0)
    }
}

const FOUND: &str = "the place that was sought";

/// Follows these steps, and fails with `FOUND` where they end.
#[derive(Clone, Copy)]
struct Seek<'a>(&'a [String]);

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        if self.0.is_empty() { deserializer.deserialize_any(Arrival) } else { deserializer.deserialize_any(self) }
    }
}

impl<'de> Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list or a map")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Some(index) = self.0[0].parse().ok() else { return Ok(()) };
        (0..index).try_for_each(|_: usize| items.next_element::<IgnoredAny>().map(drop))?;
        items.next_element_seed(Seek(&self.0[1..])).map(drop)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(leads_on) = entries.next_key_seed(Key(self.0))? {
            match leads_on {
                true => entries.next_value_seed(Seek(&self.0[1..]))?,
                false => entries.next_value::<IgnoredAny>().map(drop)?,
            }
        }
        Ok(())
    }
}

/// Whether a key is the first of these steps. If it is the last too, it is what was sought.
struct Key<'a>(&'a [String]);

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<bool, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<bool, E> {
        if self.0 == [key] { Err(E::custom(FOUND)) } else { Ok(self.0[0] == key) }
    }
}

/// Takes no value at all.
struct Arrival;

impl Visitor<'_> for Arrival {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(FOUND)
    }
}
