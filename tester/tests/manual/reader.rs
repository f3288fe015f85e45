//! Follows a page in an empty folder, with the real binary.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::page::{Page, Step};
use crate::repository;

pub struct Reader {
    folder: TempDir,
}

impl Reader {
    pub fn new() -> Reader {
        Reader { folder: TempDir::new().unwrap() }
    }

    /// Adds the files of one of the repository's folders, under the same path.
    pub fn with_copy_of(self, folder: &str) -> Reader {
        fs::create_dir_all(self.path(folder)).unwrap();
        for entry in fs::read_dir(repository().join(folder)).unwrap().map(Result::unwrap) {
            fs::copy(entry.path(), self.path(folder).join(entry.file_name())).unwrap();
        }
        self
    }

    /// Writes all the page's files, and runs the chosen commands, in the page's order.
    pub fn follow(&self, page: &Page, chosen: impl Fn(&str) -> bool) {
        let any = page.steps.iter().any(|step| matches!(step, Step::Run { command, .. } if chosen(command)));
        assert!(any, "the page has none of the chosen commands");
        for step in &page.steps {
            match step {
                Step::Write { file, text } => self.write(file, text),
                Step::Append { file, text } => self.write(file, &(read(&self.path(file)) + text)),
                Step::Edit { file, original, old, new } => {
                    let text = read(&original.as_ref().map_or(self.path(file), |path| repository().join(path)));
                    assert_eq!(text.matches(old).count(), 1, "{file} should hold this once:\n{old}");
                    self.write(file, &text.replace(old, new));
                }
                Step::Run { command, status, output } if chosen(command) => self.run(command, *status, output),
                Step::Run { .. } => {}
            }
        }
    }

    fn run(&self, command: &str, status: i32, shown: &[String]) {
        let words = shlex::split(command).unwrap();
        assert_eq!(words[0], "margay");
        let output =
            Command::new(env!("CARGO_BIN_EXE_margay")).args(&words[1..]).current_dir(&self.folder).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "`{command}` printed:\n{printed}");

        let lines: Vec<String> = printed.lines().map(stable).collect();
        for line in shown {
            assert!(lines.contains(&stable(line)), "`{command}` did not print:\n{line}\n\nIt printed:\n{printed}");
        }
    }

    fn write(&self, file: &str, text: &str) {
        fs::write(self.path(file), text).unwrap();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
}

/// A line without its alignment. One that tells a time also loses its digits, as ports and packet counts vary with it.
fn stable(line: &str) -> String {
    let words: Vec<&str> = line.split_whitespace().collect();
    let timed = words.iter().any(|word| ["ms", "s"].contains(word));
    words.join(" ").replace(|c: char| timed && c.is_ascii_digit(), "")
}
