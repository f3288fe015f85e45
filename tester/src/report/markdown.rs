//! Untrusted text in Markdown. Only in code is it safe from links, mentions and emoji as well as from markup.

use super::printable;

/// Fit for a table's cell too.
pub fn code(text: &str) -> String {
    let text = printable(text).replace('`', "\\u{60}").replace('|', "\\u{7c}");
    if text.is_empty() { text } else { format!("`{text}`") }
}

/// For a model's sentences, which are not hostile but may hold any sign.
pub fn prose(text: &str) -> String {
    let escape = |c| ["\\`*_[]<>|&~$#@".contains(c).then_some('\\'), Some(c)];
    printable(text).chars().flat_map(escape).flatten().collect()
}

/// A block that none of its lines can close.
pub fn block<T: AsRef<str>>(lines: impl IntoIterator<Item = T>) -> String {
    let text = String::from_iter(lines.into_iter().map(|line| printable(line.as_ref()) + "\n"));
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{text}{fence}\n\n")
}

/// The cells are Markdown already.
pub fn table(head: Vec<String>, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rule = vec!["---".to_owned(); head.len()];
    String::from_iter([head, rule].into_iter().chain(rows).map(|cells| format!("| {} |\n", cells.join(" | ")))) + "\n"
}

pub fn folded(summary: &str, body: &str) -> String {
    format!("<details><summary>{summary}</summary>\n\n{body}</details>\n\n")
}
