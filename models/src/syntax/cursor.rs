//! Tokens, and the small moves that every part of the grammar is built from.

use logos::Logos;

use super::ast::Name;
use crate::diagnostic::{Checked, Mistake, Span, nearest};

/// How deep blocks, brackets and chains of operators may nest.
const MAX_NESTING: usize = 100;

#[derive(Logos, Debug, Clone, Copy, PartialEq)]
#[logos(skip r"\s+")]
pub(super) enum Kind {
    #[regex(r"//[^\r\n]*", allow_greedy = true)]
    Comment,
    #[regex(r"[A-Za-z_][A-Za-z0-9_]*")]
    Word,
    #[regex(r"[0-9][0-9A-Za-z_]*")]
    Number,
    #[regex(r#""[^"\n]*""#)]
    Text,
    #[regex(r#"[bx]"[^"\n]*""#)]
    Bytes,
    #[regex(r"::|\.\.=|=>|->|==|!=|<=|>=|<<|&&|\|\||[-+*/%!<>=|.,;:(){}\[\]]")]
    Mark,
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub span: Span,
    /// The text between the token before and this one.
    gap: &'a str,
}

pub(super) struct Cursor<'a> {
    tokens: Vec<Token<'a>>,
    next: usize,
    depth: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(file: u32, text: &'a str) -> Checked<Self> {
        let mut tokens = Vec::new();
        let mut gap_start = 0;
        for (kind, range) in Kind::lexer(text).spanned() {
            let span = Span { file, start: range.start as u32, end: range.end as u32 };
            let kind = kind.map_err(|()| match text[range.start..].chars().next() {
                Some('"') => span.mistake("this string does not end", "close it with `\"` on the same line"),
                found => span.mistake(
                    format!("the character {:?} has no meaning here", found.unwrap_or_default()),
                    "comments start with `//`, and strings use plain double quotes",
                ),
            })?;
            if kind != Kind::Comment {
                tokens.push(Token { kind, text: &text[range.clone()], span, gap: &text[gap_start..range.start] });
                gap_start = range.end;
            }
        }
        let span = Span { file, start: gap_start as u32, end: gap_start as u32 };
        tokens.push(Token { kind: Kind::End, text: "", span, gap: "" });
        Ok(Cursor { tokens, next: 0, depth: 0 })
    }

    pub fn peek(&self) -> Token<'a> {
        self.ahead(0)
    }

    pub fn ahead(&self, by: usize) -> Token<'a> {
        self.tokens[(self.next + by).min(self.tokens.len() - 1)]
    }

    pub fn advance(&mut self) -> Token<'a> {
        let token = self.peek();
        self.next += usize::from(token.kind != Kind::End);
        token
    }

    /// The span from `start` to the last token taken.
    pub fn since(&self, start: Span) -> Span {
        start.to(self.tokens[self.next.saturating_sub(1)].span)
    }

    /// The `///` lines in front of the next token, as one paragraph.
    pub fn doc(&self) -> String {
        let lines = self.peek().gap.split(['\r', '\n']).filter_map(|line| line.trim().strip_prefix("///"));
        lines.map(str::trim).collect::<Vec<_>>().join(" ")
    }

    pub fn at(&self, text: &str) -> bool {
        self.peek().text == text
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.at(text);
        self.next += usize::from(found);
        found
    }

    pub fn expect(&mut self, text: &str) -> Checked<()> {
        match self.eat(text) {
            true => Ok(()),
            false => Err(self.unexpected(&format!("`{text}`"), format!("add `{text}` before this"))),
        }
    }

    /// Parses something only if `word` introduces it.
    pub fn after<T>(&mut self, word: &str, parse: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<Option<T>> {
        self.eat(word).then(|| parse(self)).transpose()
    }

    pub fn unexpected(&self, wanted: &str, hint: impl Into<String>) -> Mistake {
        let token = self.peek();
        let found = if token.kind == Kind::End { "the end of the file".into() } else { format!("`{}`", token.text) };
        token.span.mistake(format!("expected {wanted}, found {found}"), hint)
    }

    pub fn keyword(&mut self, what: &str, words: &[&'static str]) -> Checked<&'static str> {
        words.iter().copied().find(|word| self.eat(word)).ok_or_else(|| {
            let hint = match nearest(self.peek().text, words.iter().copied()) {
                Some(word) => format!("did you mean `{word}`?"),
                None => format!("write one of: {}", words.join(", ")),
            };
            self.unexpected(what, hint)
        })
    }

    pub fn name(&mut self) -> Checked<Name> {
        if self.peek().kind != Kind::Word {
            return Err(self.unexpected("a name", "names are made of letters, digits and `_`"));
        }
        let token = self.advance();
        Ok(Name { text: token.text.to_owned(), span: token.span })
    }

    /// Names joined by dots, as one name.
    pub fn dotted(&mut self) -> Checked<Name> {
        let parts = self.separated(".", Self::name)?;
        let text = parts.iter().map(|part| part.text.as_str()).collect::<Vec<_>>().join(".");
        Ok(Name { text, span: self.since(parts[0].span) })
    }

    pub fn text(&mut self) -> Checked<Name> {
        if self.peek().kind != Kind::Text {
            return Err(self.unexpected("a string", "put the text in double quotes"));
        }
        let token = self.advance();
        Ok(Name { text: token.text.trim_matches('"').to_owned(), span: token.span })
    }

    pub fn separated<T>(&mut self, by: &str, mut parse: impl FnMut(&mut Self) -> Checked<T>) -> Checked<Vec<T>> {
        let mut items = vec![parse(self)?];
        while self.eat(by) {
            items.push(parse(self)?);
        }
        Ok(items)
    }

    /// Items between brackets, with commas between them and perhaps after the last.
    pub fn list<T>(
        &mut self,
        [open, close]: [&str; 2],
        mut parse: impl FnMut(&mut Self) -> Checked<T>,
    ) -> Checked<Vec<T>> {
        self.expect(open)?;
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(parse(self)?);
            if !self.eat(",") && !self.at(close) {
                return Err(self.unexpected(&format!("`,` or `{close}`"), "put commas between the items"));
            }
        }
        Ok(items)
    }

    /// Items between braces, with nothing between them.
    pub fn block<T>(&mut self, mut parse: impl FnMut(&mut Self) -> Checked<T>) -> Checked<Vec<T>> {
        let open = self.peek().span;
        self.expect("{")?;
        self.nested(|cursor| {
            let mut items = Vec::new();
            while !cursor.eat("}") {
                if cursor.peek().kind == Kind::End {
                    return Err(open.mistake("this `{` is never closed", "add the `}` that ends the block"));
                }
                items.push(parse(cursor)?);
            }
            Ok(items)
        })
    }

    /// Runs `parse` one level deeper, and gives back all levels that it took.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        let depth = self.depth;
        self.deepen()?;
        let parsed = parse(self);
        self.depth = depth;
        parsed
    }

    pub fn deepen(&mut self) -> Checked<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            let message = format!("this nests more than {MAX_NESTING} levels deep");
            return Err(self.peek().span.mistake(message, "move a part of it into a `fn`"));
        }
        Ok(())
    }
}

pub(super) const PARENS: [&str; 2] = ["(", ")"];
pub(super) const BRACES: [&str; 2] = ["{", "}"];
