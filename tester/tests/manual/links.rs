//! The links between the pages, and from them into the repository.

use std::fs;
use std::path::{Path, PathBuf};

use crate::repository;

#[test]
fn every_relative_link_leads_to_a_file_and_to_a_heading_in_it() {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages: Vec<PathBuf> = docs
        .filter(|path| is_page(path))
        .chain(["README.md", "ARCHITECTURE.md"].map(|name| repository().join(name)))
        .collect();
    let mut broken = Vec::new();
    for page in &pages {
        let text = prose(page);
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        let dead = targets.filter(|target| !target.contains("://") && !leads_somewhere(page, target));
        broken.extend(dead.map(|target| format!("{}: {target}", page.display())));
    }
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}

fn leads_somewhere(page: &Path, target: &str) -> bool {
    let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
    let path = if file.is_empty() { page.to_owned() } else { page.parent().unwrap().join(file) };
    let has_heading = || prose(&path).lines().filter_map(anchor_of).any(|heading| heading == anchor);
    path.exists() && (anchor.is_empty() || !is_page(&path) || has_heading())
}

fn is_page(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "md")
}

/// A page without its code blocks.
fn prose(page: &Path) -> String {
    let text = fs::read_to_string(page).unwrap_or_else(|error| panic!("cannot read {}: {error}", page.display()));
    text.split("```").step_by(2).collect()
}

/// The anchor that GitHub gives a heading.
fn anchor_of(line: &str) -> Option<String> {
    let title = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase();
    Some(title.replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""))
}
