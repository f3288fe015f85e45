//! What a page tells its reader to do. A code block's info string says what the block is:
//!
//! | Info string | The block is |
//! |---|---|
//! | `rust file=NAME` | a new file |
//! | `rust append=NAME` | more of a file |
//! | `diff file=NAME [from=PATH]` | an edit to a file, or to a copy of one in the repository |
//! | `console [status=N]` | `$ `, a command, and its output, in which `...` stands for lines left out |

use std::fs;

use crate::repository;

pub struct Page {
    pub steps: Vec<Step>,
}

pub enum Step {
    Write { file: String, text: String },
    Append { file: String, text: String },
    Edit { file: String, original: Option<String>, old: String, new: String },
    Run { command: String, status: i32, output: Vec<String> },
}

impl Page {
    pub fn read(name: &str) -> Page {
        let text = fs::read_to_string(repository().join("docs").join(name)).unwrap();
        Page { steps: text.split("```").skip(1).step_by(2).filter_map(Step::from_block).collect() }
    }
}

impl Step {
    fn from_block(block: &str) -> Option<Step> {
        let (info, body) = block.split_once('\n').unwrap();
        let attribute = |key: &str| info.split(' ').find_map(|word| word.strip_prefix(key)).map(String::from);
        match info.split(' ').next()? {
            "rust" => match attribute("append=") {
                Some(file) => Some(Step::Append { file, text: body.into() }),
                None => Some(Step::Write { file: attribute("file=")?, text: body.into() }),
            },
            "diff" => {
                let without = |sign| {
                    body.split_inclusive('\n').filter(|line| !line.starts_with(sign)).map(|line| &line[1..]).collect()
                };
                let (file, original) = (attribute("file=")?, attribute("from="));
                Some(Step::Edit { file, original, old: without('+'), new: without('-') })
            }
            "console" => {
                let mut lines = body.lines();
                let command = lines.next().and_then(|line| line.strip_prefix("$ ")).expect("a command after `$ `");
                Some(Step::Run {
                    command: command.into(),
                    status: attribute("status=").map_or(0, |status| status.parse().unwrap()),
                    output: lines.filter(|line| !["", "..."].contains(line)).map(String::from).collect(),
                })
            }
            _ => None,
        }
    }
}
