//! Results, written out for people and for programs.

mod files;
mod terminal;

pub use files::{OutputError, prepare, save, write_file};
pub use terminal::{Terminal, spell_cite};

/// Text from the wire or from a file, with all that could act on a terminal or break a line made visible.
pub fn printable(text: &str) -> String {
    let plain = |c: char| matches!(c, '"' | '\'' | '\\') || c.escape_debug().len() == 1;
    text.chars().flat_map(|c| if plain(c) { vec![c] } else { c.escape_debug().collect() }).collect()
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
