//! Choosing by name, as `--filter` does.

use wildmatch::WildMatch;

/// Keeps the items whose names hold one of the texts, or match it whole if it has `*` or `?`; with no text, all.
/// A text that fits no item is the error, and then all stay.
pub fn choose<'t, T>(items: &mut Vec<T>, texts: &'t [String], name: impl Fn(&T) -> &str) -> Result<(), &'t str> {
    let whole = |text: &String| if text.contains(['*', '?']) { text.clone() } else { format!("*{text}*") };
    let patterns = Vec::from_iter(texts.iter().map(|text| WildMatch::new(&whole(text))));
    if let Some(idle) = patterns.iter().position(|pattern| !items.iter().any(|item| pattern.matches(name(item)))) {
        return Err(&texts[idle]);
    }
    items.retain(|item| patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(name(item))));
    Ok(())
}
