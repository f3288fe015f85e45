//! An action for each type of event that a machine handles.

use super::Module;
use super::expr::Printer;
use super::samples::{Samples, Written};
use crate::export::{indented, joined, reads};
use crate::tree::{Change, Domain, EventId, Expr, Holds, Kind, Op, Transition, Type, Update, VarId};

/// Something that a transition reads and its machine does not hold.
struct Input {
    expr: Expr,
    name: String,
    samples: Samples,
    /// Whether the next state depends on it, and not only whether the event is legal.
    moves: bool,
}

impl Module<'_> {
    pub fn actions(&self) -> String {
        let mut names = self.names.clone();
        let mut text = "Happens == events < Events /\\ events' = events + 1\n\n".to_owned();
        let mut next = String::new();
        for (event, transition) in reads::transitions(self.model, self.id) {
            let name = names.camel(&format!("on_{}", self.model[event].name));
            // TLA+ reads a list by the column of its bullets.
            let action = self.action(event, transition).trim_end().replace('\n', "\n       ");
            text += &format!("{name} ==\n    /\\ Happens\n    /\\ {action}\n\n");
            next += &format!("\\/ {name}\n");
        }
        format!("{text}Next ==\n{}\n", indented(if next.is_empty() { "UNCHANGED <<vars, events>>" } else { &next }))
    }

    /// The most combinations of inputs that one action moves on.
    pub fn widest_action(&self) -> u64 {
        let widths = reads::transitions(self.model, self.id).map(|(event, transition)| {
            let moving = self.inputs(event, transition).into_iter().filter(|input| input.moves);
            moving.map(|input| input.samples.count).fold(1, u64::saturating_mul)
        });
        widths.max().unwrap_or(1)
    }

    fn action(&self, event: EventId, transition: &Transition) -> String {
        let inputs = self.inputs(event, transition);
        let parameters: Vec<_> = inputs.iter().map(|input| (input.expr.clone(), input.name.clone())).collect();
        let printer = Printer { module: self, parameters: &parameters, primed: false };
        let some = |moves: bool, body: String| {
            let bound = inputs.iter().filter(|input| input.moves == moves);
            match joined(bound.map(|input| format!("{} \\in {}", input.name, input.samples.set)), ",\n   ") {
                none if none.is_empty() => body,
                bound => format!("\\E {bound} :\n{}", indented(&body)),
            }
        };

        let mut body = String::new();
        if !transition.checks.is_empty() {
            let rules = transition.checks.iter().map(|check| {
                let guard = printer.operand(&check.guard, Some(Op::And));
                let kept = match check.when.value() {
                    Some(_) => guard,
                    None => format!("({} => {guard})", printer.operand(&check.when, None)),
                };
                format!("\\* {}\n/\\ {kept}\n", self.model[check.rule].name)
            });
            // As a value, the formula makes one successor, and not one for each way in which it can hold.
            body += &format!("/\\ TRUE = (\n{}   )\n", indented(&some(false, joined(rules, ""))));
        }
        let mut unchanged = Vec::new();
        for (index, name) in self.variables.iter().enumerate() {
            let updates: Vec<_> = transition.updates.iter().filter(|update| update.var.index == index).collect();
            match updates[..] {
                [] => unchanged.push(name.as_str()),
                _ => body += &format!("/\\ {name}' ={}\n", self.next_value(printer, name, &updates)),
            }
        }
        if !unchanged.is_empty() {
            body += &format!("/\\ UNCHANGED <<{}>>\n", unchanged.join(", "));
        }
        some(true, body)
    }

    /// The variable after its updates, each of which starts from the one before.
    fn next_value(&self, printer: Printer, name: &str, updates: &[&Update]) -> String {
        let (mut text, mut so_far) = (String::new(), name.to_owned());
        for (count, update) in (1..).zip(updates) {
            let changed = self.changed(printer, &so_far, update);
            let value = match update.when.value() {
                Some(_) => changed,
                None => format!("IF {} THEN {changed} ELSE {so_far}", printer.print(&update.when)),
            };
            if updates.len() == 1 {
                return format!(" ({value})");
            }
            so_far = format!("Write{count}");
            text += &format!("\n      {}{so_far} == {value}", if count == 1 { "(LET " } else { "     " });
        }
        format!("{text}\n       IN {so_far})")
    }

    fn changed(&self, printer: Printer, old: &str, update: &Update) -> String {
        let (var, key) = (update.var, printer.key(&update.key));
        let bounds = |low, high| format!("{old}, {key}, {}, {}", printer.print(low), printer.print(high));
        match (&update.change, self.model[var].holds) {
            (Change::Set(value), _) if self.is_plain(var) => printer.operand(value, None),
            (Change::Delete, _) if self.is_plain(var) => self.empty(var),
            (Change::Clear, _) => self.empty(var),
            (Change::Set(_), Holds::Presence) => format!("{old} \\cup {{{key}}}"),
            (Change::Delete, Holds::Presence) => format!("{old} \\ {{{key}}}"),
            (Change::Set(value), _) if self.presence.contains(&var) => {
                format!("Put({old}, {key}, {})", printer.print(value))
            }
            (Change::Set(value), _) => {
                format!("Store({old}, {key}, {}, {})", printer.print(value), printer.absent(var))
            }
            (Change::Delete, _) => format!("Delete({old}, {key})"),
            (Change::InsertRange(low, high), _) => format!("Insert({})", bounds(low, high)),
            (Change::RemoveRange(low, high), _) => format!("Remove({})", bounds(low, high)),
        }
    }

    fn inputs(&self, event: EventId, transition: &Transition) -> Vec<Input> {
        let mut found = Vec::new();
        reads::in_updates(transition).for_each(|root| self.find_inputs(root, &mut found));
        let moving = found.len();
        reads::in_checks(transition).for_each(|root| self.find_inputs(root, &mut found));

        let (nodes, mut names) = (reads::in_transition(transition), self.names.clone());
        let inputs = found.into_iter().enumerate().map(|(position, expr)| {
            let (name, domain) = self.describe(event, expr);
            let name = name.map_or("from".into(), |name| names.snake(&name));
            let samples = self.samples(expr, domain, &nodes, written(expr, &transition.updates));
            Input { expr: expr.clone(), name, samples, moves: position < moving }
        });
        inputs.collect()
    }

    fn find_inputs<'e>(&self, expr: &'e Expr, found: &mut Vec<&'e Expr>) {
        let foreign = expr.kind.variable().is_some_and(|var| var.machine != self.id);
        if !foreign && !matches!(expr.kind, Kind::From | Kind::Field(_)) {
            expr.kind.children().for_each(|child| self.find_inputs(child, found));
        } else if !found.contains(&expr) {
            found.push(expr);
        }
    }

    /// An input's name in the model, which the sender lacks, and its domain.
    fn describe(&self, event: EventId, input: &Expr) -> (Option<String>, Domain) {
        let whole = Domain { ty: input.ty, max: if input.ty == Type::Int { u64::MAX } else { 1 }, step: 1, wire: None };
        let named =
            |var: &VarId, suffix| Some(format!("{}_{}{suffix}", self.model[var.machine].name, self.model[*var].name));
        match &input.kind {
            Kind::Field(index) => {
                let field = &self.model[event].fields[*index];
                (Some(field.name.clone()), field.domain)
            }
            Kind::Read(var, _) => match self.model[*var].holds {
                Holds::Value { domain, .. } => (named(var, ""), domain),
                Holds::Presence | Holds::Ranges => (named(var, ""), whole),
            },
            Kind::Has(var, _) => (named(var, "_has"), whole),
            Kind::Sum(var, _) => (named(var, "_sum"), whole),
            Kind::Count(var, ..) => (named(var, "_count"), whole),
            _ => (None, whole),
        }
    }
}

fn written(input: &Expr, updates: &[Update]) -> Written {
    // The operands of an update are its condition, its key, and then its values.
    if updates.iter().any(|update| update.operands().skip(1 + update.key.len()).any(|value| value == input)) {
        Written::AsValue
    } else if updates.iter().any(|update| update.key.contains(input)) {
        Written::AsKey
    } else {
        Written::No
    }
}
