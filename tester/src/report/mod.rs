//! Results, written out for people and for programs.

mod coverage;
mod files;
mod folder;
pub(crate) mod html;
mod junit;
pub(crate) mod markdown;
pub(crate) mod mutation;
mod page;
mod summary;
pub(crate) mod terminal;
pub(crate) mod wording;

use std::path::Path;

pub use files::{PAGE, prepare, save};
pub use folder::{Folder, OutputError, write_file};
pub use terminal::Terminal;
pub use wording::spell_cite;

/// What a report needs to know beside the results.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    /// Where the results' paths start.
    pub folder: &'a Path,
    /// Whose requirements the coverage is of.
    pub protocol: &'a str,
    /// The command that replays a counterexample.
    pub replay: &'a dyn Fn(&Path) -> String,
}

/// Whether a character only shows itself: it acts on no terminal, breaks no line, and is legal in XML.
pub(crate) fn is_plain(c: char) -> bool {
    matches!(c, ' '..='~') || c.escape_debug().len() == 1
}

/// Text from the wire or from a file, with all that could act on a terminal or break a line made visible.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    text.chars().for_each(|c| if is_plain(c) { shown.push(c) } else { shown.extend(c.escape_debug()) });
    shown
}

/// A number and its noun, as in "1 case" and "2 cases".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_and_line_breaks_become_visible_and_other_text_stays() {
        assert_eq!(
            super::printable("é \"a\\b\" \u{1b}[2J\n\u{9b}\u{202e}"),
            "é \"a\\b\" \\u{1b}[2J\\n\\u{9b}\\u{202e}"
        );
    }
}
