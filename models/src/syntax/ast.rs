//! The syntax tree, before names and types are resolved.

use crate::diagnostic::Span;
use crate::tree::{Against, Citation, Op, Strength, Verb};

#[derive(Debug, Clone)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

pub struct File {
    /// The protocol, then the layer, then any further names.
    pub module: Vec<Name>,
    pub items: Vec<Item>,
}

impl File {
    pub fn module_path(&self) -> Vec<&str> {
        self.module.iter().map(|name| name.text.as_str()).collect()
    }

    /// Puts the file's layer in front of a name.
    pub fn qualify(&self, name: &str) -> String {
        self.module.get(1).map_or_else(|| name.to_owned(), |layer| format!("{}.{name}", layer.text))
    }
}

pub enum Item {
    Const(Function),
    Function(Function),
    Enum(Name, Vec<Name>),
    Alias(Name, Type),
    Code(Code),
    Action(Name, Vec<(Name, Type)>),
    Event(Event),
    Machine(Machine),
    Reach(Pattern, Against, Vec<Step>),
    Move(Name, Step),
    Routine(Name, Vec<Step>),
    Scenario(Scenario),
    Example(Name, Vec<ExampleStep>),
    Liberty(Liberty),
}

/// A `liberty` or an `artifact`.
pub struct Liberty {
    pub name: Name,
    pub doc: String,
    pub is_artifact: bool,
    pub cites: Vec<Citation>,
    pub lines: Vec<LibertyLine>,
}

pub enum LibertyLine {
    /// Each target is an event, with a field after `change`.
    Grant {
        verbs: Vec<Verb>,
        targets: Vec<(Name, Option<Name>)>,
        /// After `if`, `finally` and `afterwards`.
        conditions: [Option<Expr>; 3],
    },
    Copy {
        to: (Name, Name),
        of: (Name, Name),
    },
}

pub struct Function {
    pub name: Name,
    pub parameters: Vec<(Name, Type)>,
    pub result: Option<Type>,
    pub body: Expr,
}

pub struct Type {
    pub name: Name,
    /// What stands in the brackets of `bytes[…]`.
    pub length: Option<Expr>,
    pub step: Option<Expr>,
}

pub struct Code {
    pub name: Name,
    pub first: Expr,
    pub last: Option<Expr>,
    pub generic: bool,
    /// The range to whose codes `generic` is limited.
    pub family: Option<Name>,
    pub blameless: bool,
}

pub struct Event {
    pub name: Name,
    pub parent: Option<Name>,
    pub container: Option<Name>,
    pub tag: Option<Expr>,
    pub members: Vec<Member>,
}

pub enum Member {
    Field { name: Name, given: bool, ty: Box<Type>, default: Option<Expr> },
    Default(Name, Expr),
    Constant(Name, Expr),
    Derived(Name, Expr),
}

pub struct Machine {
    pub name: Name,
    pub doc: String,
    pub lasting: bool,
    pub variables: Vec<Variable>,
    pub functions: Vec<Function>,
    pub claims: Vec<Claim>,
    pub obligations: Vec<Obligation>,
    pub handlers: Vec<Handler>,
}

pub struct Variable {
    pub name: Name,
    pub keys: Vec<Type>,
    /// `None` for a set.
    pub value: Option<Type>,
    pub initial: Option<Expr>,
}

pub struct Claim {
    pub name: Name,
    pub doc: String,
    pub two_state: bool,
    pub parameters: Vec<(Name, Type)>,
    pub body: Expr,
}

pub struct Heading {
    pub name: Name,
    pub doc: String,
    pub strength: Strength,
    pub circumstantial: bool,
    pub cites: Vec<Citation>,
}

pub struct Obligation {
    pub heading: Heading,
    pub parameters: Vec<(Name, Type)>,
    pub within: Option<Expr>,
}

pub struct Handler {
    pub events: Vec<Name>,
    pub from: Name,
    pub event: Name,
    pub body: Vec<Statement>,
}

pub enum Statement {
    Let(Name, Expr),
    If(Expr, Vec<Statement>, Vec<Statement>),
    Rule(Heading, Expr, Option<(Strength, Answers)>),
    Assign(Expr, Expr),
    /// `target.insert(…)` or `target.remove(…)`.
    Change(Expr, Name, Vec<Expr>),
    /// `owe`, `meet`, `cancel` or `breach`, an obligation, and its key if one is given.
    Oblige(Name, Name, Option<Vec<Expr>>),
    Steer(Expr),
    Excuse(Answers),
    Risk(Answers),
}

#[derive(Default)]
pub struct Answers {
    pub codes: Vec<Name>,
    pub resets: Vec<Name>,
    pub drop: bool,
    pub drop_first: bool,
    pub cites: Vec<Citation>,
}

pub struct Pattern {
    pub event: Name,
    pub pins: Vec<(Name, Expr)>,
}

pub struct Scenario {
    pub name: Name,
    pub perilous: bool,
    pub against: Against,
    pub doc: String,
    pub cites: Vec<Citation>,
    pub steps: Vec<Step>,
}

pub struct Step {
    pub kind: StepKind,
    pub span: Span,
}

pub enum StepKind {
    Act(Name, Vec<Expr>),
    Send(Pattern),
    Provoke(Pattern),
    Reconnect,
    Use(Name),
    Break(Name, Option<Pattern>),
    BreakBy(Name, Vec<Step>, Vec<Step>),
    Walk(Expr, Vec<Name>),
    Let(Name, Expr),
    While(Expr, Vec<Step>),
    If(Expr, Vec<Step>),
    Need(Expr, String),
    Await(Expr, String),
    Pause(Expr, Option<Expr>),
}

pub enum ExampleStep {
    Use(Name),
    Reconnect(Span),
    Happen(Name, Pattern),
    /// Whether the rule is to trip, the rule, and the event, or none to let all time run out.
    Expect(bool, Name, Option<(Name, Pattern)>),
}

pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

pub enum ExprKind {
    Int(u64),
    Bytes(Vec<u8>),
    Name(String),
    Tuple(Vec<Expr>),
    Member(Box<Expr>, Name),
    Index(Box<Expr>, Vec<Expr>),
    Call(Name, Vec<Expr>),
    Method(Box<Expr>, Name, Vec<Expr>),
    Not(Box<Expr>),
    Binary(Op, Box<Expr>, Box<Expr>),
    Shift(Box<Expr>, Box<Expr>),
    In(Box<Expr>, Box<Expr>),
    Is(Box<Expr>, Vec<Name>),
    If(Box<Expr>, Box<Expr>, Box<Expr>),
    Let(Name, Box<Expr>, Box<Expr>),
}
