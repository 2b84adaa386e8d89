//! The expressions in templates' arguments, such as the condition of an `enable_if`.

use super::parser::Parser;
use super::tree::{Id, Node};

#[rustfmt::skip]
const UNARY: &[(&str, &str)] = &[
    ("ps", "+"), ("ng", "-"), ("ad", "&"), ("de", "*"), ("co", "~"), ("nt", "!"),
    ("pp", "++"), ("mm", "--"),
];

#[rustfmt::skip]
const BINARY: &[(&str, &str)] = &[
    ("pl", "+"), ("mi", "-"), ("ml", "*"), ("dv", "/"), ("rm", "%"),
    ("an", "&"), ("or", "|"), ("eo", "^"), ("ls", "<<"), ("rs", ">>"), ("aa", "&&"), ("oo", "||"),
    ("eq", "=="), ("ne", "!="), ("lt", "<"), ("gt", ">"), ("le", "<="), ("ge", ">="), ("ss", "<=>"),
    ("aS", "="), ("pL", "+="), ("mI", "-="), ("mL", "*="), ("dV", "/="), ("rM", "%="),
    ("aN", "&="), ("oR", "|="), ("eO", "^="), ("lS", "<<="), ("rS", ">>="), ("cm", ","),
];

/// The other operators that a function can be named after.
const NAMED: &[(&str, &str)] = &[
    ("cl", "()"),
    ("ix", "[]"),
    ("pt", "->"),
    ("nw", " new"),
    ("dl", " delete"),
];

/// Forms with so many operands.
const FORMS: &[(&str, (&str, usize))] = &[
    ("qu", ("% ? % : %", 3)),
    ("dt", ("%.%", 2)),
    ("pt", ("%->%", 2)),
    ("ix", ("%[%]", 2)),
    ("sz", ("sizeof (%)", 1)),
    ("sZ", ("sizeof...(%)", 1)),
];

/// The types whose literals have a suffix, and no cast.
const SUFFIXES: &[(&str, &str)] = &[
    ("i", ""),
    ("j", "u"),
    ("l", "l"),
    ("m", "ul"),
    ("x", "ll"),
    ("y", "ull"),
];

impl Parser<'_> {
    pub(super) fn operator_name(&mut self) -> Option<Id> {
        let sign = [UNARY, BINARY, NAMED]
            .into_iter()
            .find_map(|it| self.eat_any(it))?;
        Some(self.text(format!("operator{sign}")))
    }

    pub(super) fn expression(&mut self) -> Option<Id> {
        self.deeper(|parser| parser.operation(false))
    }

    fn operand(&mut self) -> Option<Id> {
        self.deeper(|parser| parser.operation(true))
    }

    /// Unlike LLVM, this puts brackets around each operand that has two of its own.
    fn operation(&mut self, is_operand: bool) -> Option<Id> {
        if let Some(sign) = self.eat_any(UNARY) {
            let parts = [self.text(sign), self.operand()?];
            return Some(self.fill("%%", &parts));
        }
        if let Some(sign) = self.eat_any(BINARY) {
            let parts = [self.operand()?, self.text(sign), self.operand()?];
            let is_bracketed = is_operand || sign.starts_with('>') && sign != ">=";
            return Some(self.fill(if is_bracketed { "(% % %)" } else { "% % %" }, &parts));
        }
        if let Some((pattern, count)) = self.eat_any(FORMS) {
            let operands: Option<Vec<_>> = (0..count).map(|_| self.operand()).collect();
            return Some(self.fill(pattern, &operands?));
        }
        let (pattern, parts) = match () {
            () if self.eat("st") => ("sizeof (%)", vec![self.ty()?]),
            () if self.eat("sc") => ("static_cast<%>(%)", vec![self.ty()?, self.expression()?]),
            () if self.eat("cv") => ("(%)(%)", vec![self.ty()?, self.converted()?]),
            () if self.eat("cl") => ("%(%)", vec![self.operand()?, self.expressions()?]),
            () if self.eat("tl") => ("%{%}", vec![self.ty()?, self.expressions()?]),
            () => return self.primary(),
        };
        Some(self.fill(pattern, &parts))
    }

    fn expressions(&mut self) -> Option<Id> {
        let all = self.until_end(Self::expression)?;
        Some(self.add(Node::List(all)))
    }

    fn converted(&mut self) -> Option<Id> {
        match self.eat("_") {
            true => self.expressions(),
            false => self.expression(),
        }
    }

    fn primary(&mut self) -> Option<Id> {
        match () {
            () if self.eat("L") => self.literal().filter(|_| self.eat("E")),
            () if self.eat("sp") => self.expression().map(|it| self.add(Node::Expansion(it))),
            () if self.eat("sr") => self.dependent_name(),
            () if self.eat("fp") => {
                let (_, number) = (self.qualifiers(), self.digits());
                self.eat("_").then(|| self.text(format!("fp{number}")))
            }
            () if self.is_at_digit() => self.simple_name(),
            () => self.parameter(),
        }
    }

    fn literal(&mut self) -> Option<Id> {
        if self.eat("_Z") {
            return Some(self.encoding()?.whole);
        }
        if let Some(word) = self.eat_any(&[
            ("b0", "false"),
            ("b1", "true"),
            ("Dn0", "nullptr"),
            ("Dn", "nullptr"),
        ]) {
            return Some(self.text(word));
        }
        if let Some(suffix) = self.eat_any(SUFFIXES) {
            return Some(self.number(suffix));
        }
        let parts = [self.ty()?, self.number("")];
        Some(self.fill("(%)%", &parts))
    }

    fn number(&mut self, suffix: &str) -> Id {
        let (sign, digits) = (if self.eat("n") { "-" } else { "" }, self.digits());
        self.text([sign, digits, suffix].concat())
    }

    fn simple_name(&mut self) -> Option<Id> {
        let name = self.identifier()?;
        self.instance(name)
    }

    /// As in `std::is_same<T, int>::value`.
    fn dependent_name(&mut self) -> Option<Id> {
        let mut parts = match () {
            () if self.eat("N") => [vec![self.ty()?], self.until_end(Self::simple_name)?].concat(),
            () if self.is_at_digit() => self.until_end(Self::simple_name)?,
            () => vec![self.ty()?],
        };
        parts.push(self.simple_name()?);
        (parts.into_iter()).reduce(|scope, name| self.add(Node::Scoped { scope, name }))
    }
}
