//! The models under test, and folders in which outside programs work on their exports.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use margay_models::export::{File, Format, export};
use margay_models::tree::MachineId;
use margay_models::{Model, Source};

pub fn quic() -> Arc<Model> {
    Arc::new(Model::load(vec![]).unwrap())
}

pub fn awkward() -> Arc<Model> {
    load(include_str!("awkward.vsm"))
}

pub fn load(text: &str) -> Arc<Model> {
    Arc::new(Model::load(vec![Source::new("test.vsm", text)]).unwrap_or_else(|mistake| panic!("{mistake}")))
}

pub fn machine(model: &Model, name: &str) -> MachineId {
    MachineId(model.machines.iter().position(|machine| machine.name == name).unwrap())
}

pub fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("export").join(name)
}

/// A fresh folder that holds the files.
pub fn written(name: &str, files: &[File]) -> PathBuf {
    let folder = scratch(name);
    let _ = fs::remove_dir_all(&folder);
    for file in files {
        let path = folder.join(&file.name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, &file.text).unwrap();
    }
    folder
}

pub fn exported(name: &str, model: &Model, format: Format, machines: &[MachineId]) -> PathBuf {
    written(name, &export(model, format, machines))
}

/// Whether the command succeeded, and all that it printed.
pub fn attempt(command: &mut Command) -> (bool, String) {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    (output.status.success(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

pub fn run(command: &mut Command) -> String {
    let (succeeded, printed) = attempt(command);
    assert!(succeeded, "{command:?} failed:\n{printed}");
    printed
}
