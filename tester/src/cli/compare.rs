//! `margay report`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use margay::compare::{Comparison, Run, View};
use margay::report::{Folder, printable};
use margay::results::to_json;

use super::failure::{Failure, unless_closed};

const PAGE: &str = "comparison.html";
const MARKDOWN: &str = "comparison.md";

#[derive(Args)]
pub struct Compare {
    /// The runs' folders, or their results.json. Of two, the earlier comes first
    #[arg(value_name = "DIR", required = true)]
    runs: Vec<PathBuf>,
    /// Put two runs side by side, instead of showing what changed
    #[arg(long)]
    matrix: bool,
    /// Write comparison.md and comparison.html to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print JSON, with every row
    #[arg(long)]
    json: bool,
    /// Show every row of the matrix
    #[arg(short, long)]
    verbose: bool,
}

pub fn save(view: &View, folder: &Path) -> Result<(), Failure> {
    let (markdown, page) = (view.markdown(), view.page());
    Ok(Folder::open(folder, "comparison")?.replace(&[(MARKDOWN, markdown.as_bytes()), (PAGE, page.as_bytes())])?)
}

pub fn run(arguments: &Compare) -> Result<u8, Failure> {
    let runs = arguments.runs.iter().map(|path| Run::read(path)).collect::<Result<Vec<_>, _>>()?;
    let comparison = Comparison::of(&runs);
    let view = match runs.len() {
        2 if !arguments.matrix && !arguments.verbose => View::changes(&comparison),
        _ => View::matrix(&comparison, arguments.verbose),
    };
    if let Some(folder) = &arguments.out {
        save(&view, folder)?;
    }
    let mut out = io::BufWriter::new(anstream::stdout().lock());
    let printed = match (arguments.json, &arguments.out) {
        (true, _) => out.write_all(to_json(&comparison).as_bytes()),
        (false, None) => view.write_text(&mut out),
        (false, Some(folder)) => view
            .write_text(&mut out)
            .and_then(|()| writeln!(out, "report: {}", printable(&folder.join(PAGE).to_string_lossy()))),
    };
    unless_closed(printed.and_then(|()| out.flush())).map(|()| 0)
}
