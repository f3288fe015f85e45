//! `margay model`, and loading the model for any command.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use margay::report::{Folder, counted, printable};
use margay_models::export::{self, File, Format};
use margay_models::tree::MachineId;
use margay_models::{Model, Source, examples, prove};

use super::arguments::ModelCommand;
use super::failure::{Failure, unless_closed};

pub fn load(paths: &[PathBuf]) -> Result<Arc<Model>, Failure> {
    Ok(Arc::new(Model::load(Source::read_all(paths)?)?))
}

pub fn run(command: &ModelCommand) -> Result<u8, Failure> {
    match command {
        ModelCommand::Check(model) => check(&load(&model.paths)?),
        ModelCommand::Requirements { model, json } => super::requirements::run(&load(&model.paths)?, *json),
        ModelCommand::Prove { model, z3, timeout } => {
            let options = prove::Options {
                z3: z3.clone(),
                timeout: Duration::from_secs(timeout.get().into()),
                ..Default::default()
            };
            let report =
                prove::prove(&*load(&model.paths)?, &options).map_err(|error| Failure::Usage(error.to_string()))?;
            let mut out = anstream::stdout().lock();
            let printed = report.to_string().lines().try_for_each(|line| writeln!(out, "{}", printable(line)));
            unless_closed(printed).map(|()| u8::from(!report.passed()))
        }
        ModelCommand::Files { protocol, out } => {
            let files: Vec<File> =
                Source::built_in(protocol).into_iter().map(|Source { name, text }| File { name, text }).collect();
            write_files(&files, out, &format!("model-{protocol}")).map(|()| 0)
        }
        ModelCommand::Export { model, to, machines, out } => export(
            &*load(&model.paths)?,
            to,
            machines,
            &out.clone().unwrap_or_else(|| Path::new("margay-out").join(to)),
        ),
    }
}

fn check(model: &Arc<Model>) -> Result<u8, Failure> {
    margay::protocol::check_fit(model)?;
    examples::run(model)?;
    let counts = [
        counted(model.machines.len(), "machine"),
        counted(model.rules.len(), "rule"),
        counted(super::browse::all_cases(model).len(), "case"),
        counted(model.examples.len(), "example"),
    ];
    writeln!(anstream::stdout(), "{}: no mistakes in {}", model.protocol, counts.join(", "))?;
    Ok(0)
}

fn export(model: &Model, format: &str, machines: &[String], folder: &Path) -> Result<u8, Failure> {
    let known: Vec<&str> = model.machines.iter().map(|machine| machine.name.as_str()).collect();
    let find = |name: &String| {
        let unknown = || Failure::Usage(format!("there is no machine `{name}`; choose from: {}", known.join(", ")));
        known.iter().position(|known| known == name).map(MachineId).ok_or_else(unknown)
    };
    let machines = machines.iter().map(find).collect::<Result<Vec<_>, _>>()?;
    let (group, format) = (format!("{format}-{}", model.protocol), Format::named(format));
    let files = match format {
        Some(format) => export::export(model, format, &machines),
        None if machines.is_empty() => vec![File { name: format!("{}.smt2", model.protocol), text: prove::smt(model) }],
        None => {
            return Err(Failure::Usage("the smt export is of all machines together, so it takes no --machine".into()));
        }
    };
    write_files(&files, folder, &group)?;
    format.and_then(Format::caveat).map_or(Ok(()), |caveat| writeln!(anstream::stdout(), "{caveat}"))?;
    Ok(0)
}

fn write_files(files: &[File], folder: &Path, group: &str) -> Result<(), Failure> {
    let contents = Vec::from_iter(files.iter().map(|file| (file.name.as_str(), file.text.as_bytes())));
    Folder::open(folder, group)?.replace(&contents)?;
    let folder = printable(&folder.display().to_string());
    Ok(writeln!(anstream::stdout(), "wrote {} to {folder}", counted(files.len(), "file"))?)
}
