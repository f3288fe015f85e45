//! Turns a model's names into names that a target language accepts.

use std::collections::BTreeSet;

/// One name space of a target language.
#[derive(Clone)]
pub(super) struct Names {
    taken: BTreeSet<String>,
}

impl Names {
    /// `reserved` holds the words that the language or the export itself uses, with spaces between them.
    pub fn avoiding(reserved: &[&str]) -> Names {
        Names { taken: reserved.iter().flat_map(|words| words.split_whitespace()).map(str::to_owned).collect() }
    }

    pub fn reserve(&mut self, name: &str) {
        self.taken.insert(name.to_owned());
    }

    /// A new name in lower case, so that it also serves for a file where case does not count.
    pub fn snake(&mut self, name: &str) -> String {
        self.claim(with_initial(name.trim_start_matches('_').to_ascii_lowercase(), 'x'))
    }

    /// A new name in which each word starts with a capital.
    pub fn camel(&mut self, name: &str) -> String {
        let capitalised = |word: &str| word[..1].to_ascii_uppercase() + &word[1..];
        self.claim(with_initial(name.split('_').filter(|word| !word.is_empty()).map(capitalised).collect(), 'X'))
    }

    fn claim(&mut self, mut name: String) -> String {
        while !self.taken.insert(name.clone()) {
            name.push('_');
        }
        name
    }
}

fn with_initial(name: String, letter: char) -> String {
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { format!("{letter}{name}") }
}
