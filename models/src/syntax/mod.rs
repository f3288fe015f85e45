//! Text to syntax tree. No word is reserved: a keyword is one only where the grammar expects it.

pub(crate) mod ast;
mod cursor;
mod expressions;
mod items;
mod liberties;
mod machines;
mod scenarios;

use crate::diagnostic::Checked;

pub(crate) fn parse(file: u32, text: &str) -> Checked<ast::File> {
    cursor::Cursor::new(file, text)?.file()
}
