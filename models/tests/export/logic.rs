//! The contracts for Verus and Creusot, expanded by those verifiers' own macros and type-checked by rustc.
//!
//! An ordinary build erases contracts. These builds keep them, as the verifiers' drivers do, which takes unstable
//! features. Logic has no ownership, so the borrow checker's complaints are expected, and only those are let pass.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use margay_models::export::{File, Format, export};
use serde_json::Value;

use super::workbench::{attempt, awkward, quic, written};

const MOVES: [&str; 2] = ["error[E0382]", "error[E0507]"];
const PLANTED: &str = "planted.rs";

#[test]
#[ignore = "needs vstd from crates.io"]
fn the_contracts_for_verus_are_well_typed() {
    // Only Verus can build vstd with its logic kept. The exports use no more of it than these two crates.
    let vstd = dependency(Format::Verus, "vstd");
    let version = |name| {
        let wanted = vstd["dependencies"].as_array().unwrap().iter().find(|dependency| dependency["name"] == name);
        format!("{name} = {}\n", wanted.unwrap()["req"])
    };
    let manifest = "[package]\nname = \"contracts\"\nedition = \"2021\"\n[workspace]\n[dependencies]\n".to_owned();
    let root = "#![feature(register_tool, stmt_expr_attributes, rustc_attrs)]
        #![register_tool(verus, verifier)]
        extern crate self as vstd;
        pub mod prelude { pub use verus_builtin::*; pub use verus_builtin_macros::{verus, Structural}; }";
    let mut files = modules(Format::Verus, "use vstd::prelude::*; verus! { spec fn f(n: u64) -> bool { n as int } }");
    files.push(file("Cargo.toml", manifest + &version("verus_builtin") + &version("verus_builtin_macros")));
    files.push(file("src/lib.rs", format!("{root}\npub mod exported;")));
    only_the_planted_mistake_is_found(
        &written("logic-verus", &files),
        "--cfg verus_keep_ghost --cfg verus_keep_ghost_body",
        "",
    );
}

#[test]
#[ignore = "needs creusot-std from crates.io"]
fn the_contracts_for_creusot_are_well_typed() {
    // With its logic kept, creusot-std fails the borrow checker too and yields no library, so the exports go inside it.
    let manifest = PathBuf::from(dependency(Format::Creusot, "creusot-std")["manifest_path"].as_str().unwrap());
    let source = manifest.parent().unwrap();
    let mut files = modules(Format::Creusot, "use crate::prelude::*; #[logic] fn f(n: u64) -> bool { pearlite!{n@} }");
    for entry in walkdir::WalkDir::new(source.join("src")).into_iter().map(Result::unwrap) {
        let name = entry.path().strip_prefix(source).unwrap().to_str().unwrap();
        files.extend(fs::read_to_string(entry.path()).map(|text| file(name, text)));
    }
    let root = &mut files.iter_mut().find(|file| file.name == "src/lib.rs").unwrap().text;
    *root = format!(
        "#![feature(register_tool, stmt_expr_attributes, proc_macro_hygiene, rustc_attrs, unsized_fn_params)]
        #![register_tool(creusot, why3)]\n{root}\npub mod exported;"
    );
    files.push(file("Cargo.toml", fs::read_to_string(&manifest).unwrap() + "\n[workspace]\n"));
    only_the_planted_mistake_is_found(&written("logic-creusot", &files), "--cfg creusot", "creusot,nightly");
}

fn only_the_planted_mistake_is_found(folder: &Path, cfg: &str, features: &str) {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["check", "--message-format", "short", "--features", features]).current_dir(folder);
    cargo.env("RUSTC_BOOTSTRAP", "1").env("RUSTFLAGS", format!("--allow warnings {cfg}"));
    let (_, printed) = attempt(cargo.env("CARGO_TARGET_DIR", folder.with_extension("target")));
    let errors = printed.lines().filter(|line| line.starts_with("src/exported") && line.contains(": error"));
    let (planted, others): (Vec<_>, Vec<_>) =
        errors.filter(|line| !MOVES.iter().any(|code| line.contains(code))).partition(|line| line.contains(PLANTED));
    assert!(others.is_empty(), "{}", others.join("\n"));
    assert!(planted.iter().any(|line| line.contains("mismatched types")), "no types were checked:\n{printed}");
}

/// The exports of both models as parts of a module `exported`, beside an ill-typed contract.
fn modules(format: Format, planted: &str) -> Vec<File> {
    let mut files = vec![
        file("src/exported/mod.rs", "pub mod awkward; pub mod planted; pub mod quic;".into()),
        file(&format!("src/exported/{PLANTED}"), planted.into()),
    ];
    for (name, model) in [("quic", quic()), ("awkward", awkward())] {
        files.extend(export(&model, format, &[]).into_iter().filter_map(|File { name: path, text }| {
            let path = path.strip_prefix("src/")?.replace("lib.rs", "mod.rs");
            let text = text.replace("use crate::", &format!("use crate::exported::{name}::"));
            Some(file(&format!("src/exported/{name}/{path}"), text))
        }));
    }
    files
}

/// What cargo knows of the crate that an export depends on.
fn dependency(format: Format, name: &str) -> Value {
    let folder = written(&format!("metadata-{format}"), &export(&awkward(), format, &[]));
    let output = Command::new(env!("CARGO")).args(["metadata", "--format-version", "1"]).current_dir(folder).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == name).unwrap().clone()
}

fn file(name: &str, text: String) -> File {
    File { name: name.into(), text }
}
