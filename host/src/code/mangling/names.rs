//! The names of functions, variables and classes.

use std::mem;

use super::parser::Parser;
use super::tree::{Id, Node};

const ABBREVIATIONS: &[(&str, &str)] = &[
    ("Sa", "allocator"),
    ("Sb", "basic_string"),
    ("Ss", "string"),
    ("Si", "istream"),
    ("So", "ostream"),
    ("Sd", "iostream"),
];

/// A function or a variable.
#[derive(Clone, Copy)]
pub(super) struct Encoding {
    pub(super) name: Id,
    /// With its parameters.
    pub(super) call: Id,
    /// With its result too, which only a template's name holds.
    pub(super) whole: Id,
}

/// What the name of a function says of its signature.
#[derive(Default)]
pub(super) struct Traits {
    /// The arguments of its last template, which the signature refers to.
    arguments: Option<Id>,
    is_template: bool,
    lacks_result: bool,
    qualifiers: String,
}

impl<'a> Parser<'a> {
    pub(super) fn encoding(&mut self) -> Option<Encoding> {
        let outer = (
            mem::take(&mut self.parameters),
            mem::take(&mut self.is_in_lambda),
        );
        let encoding = self.deeper(Self::name_and_signature);
        (self.parameters, self.is_in_lambda) = outer;
        encoding
    }

    fn name_and_signature(&mut self) -> Option<Encoding> {
        let mut traits = Traits::default();
        let name = self.name(&mut traits)?;
        let (mut call, mut whole) = (name, name);
        if !self.is_at_end() {
            if let Some(Node::List(arguments)) = traits.arguments.map(|it| self.tree.get(it)) {
                self.parameters = arguments.clone();
            }
            let result = match traits.is_template && !traits.lacks_result {
                true => Some(self.ty()?),
                false => None,
            };
            let (parameters, qualifiers) = (self.signature()?, self.text(traits.qualifiers));
            call = self.fill("%(%)%", &[name, parameters, qualifiers]);
            whole = result.map_or(call, |result| {
                self.add(Node::Function { result, rest: call })
            });
        }
        Some(Encoding { name, call, whole })
    }

    fn is_at_end(&self) -> bool {
        self.rest.is_empty() || ["E", "RE", "OE"].iter().any(|it| self.rest.starts_with(it))
    }

    /// The types of a function's parameters.
    pub(super) fn signature(&mut self) -> Option<Id> {
        let mut types = Vec::new();
        self.eat("v");
        while !self.is_at_end() {
            types.push(self.ty()?);
        }
        Some(self.add(Node::List(types)))
    }

    pub(super) fn name(&mut self, traits: &mut Traits) -> Option<Id> {
        if self.eat("N") {
            return self.nested_name(traits);
        }
        if self.eat("Z") {
            return self.deeper(|parser| parser.local_name(traits));
        }
        let scope = self.eat("St").then(|| self.text("std"));
        let name = self.unqualified_name(scope, traits)?;
        if self.rest.starts_with('I') {
            self.remember(name);
            return self.instance_with(name, traits);
        }
        Some(name)
    }

    fn nested_name(&mut self, traits: &mut Traits) -> Option<Id> {
        traits.qualifiers = self.qualifiers() + self.reference_qualifier();
        let mut name = match () {
            () if self.eat("St") => Some(self.text("std")),
            () if self.rest.starts_with('S') => Some(self.substitution()?),
            () if self.rest.starts_with('T') => Some(self.parameter().map(|it| self.remember(it))?),
            () if ["Dt", "DT"].iter().any(|it| self.rest.starts_with(it)) => Some(self.ty()?),
            () => None,
        };
        loop {
            let longer = match self.rest.starts_with('I') {
                true => self.instance_with(name?, traits)?,
                false => self.unqualified_name(name, traits)?,
            };
            if self.eat("E") {
                return Some(longer);
            }
            name = Some(self.remember(longer));
            // It ends the name of a member whose initialiser holds a lambda.
            self.eat("M");
        }
    }

    fn local_name(&mut self, traits: &mut Traits) -> Option<Id> {
        let scope = self.encoding()?.whole;
        self.expect("E")?;
        let name = self.name(traits)?;
        // Which of several of that name it is.
        if self.eat("__") {
            self.index(10)?;
        } else if let [b'_', b'0'..=b'9', ..] = self.rest.as_bytes() {
            self.rest = &self.rest[2..];
        }
        Some(self.add(Node::Scoped { scope, name }))
    }

    fn unqualified_name(&mut self, scope: Option<Id>, traits: &mut Traits) -> Option<Id> {
        self.is_private |= self.eat("L");
        let special = self.eat_any(&[
            ("C1", "%"),
            ("C2", "%"),
            ("D0", "~%"),
            ("D1", "~%"),
            ("D2", "~%"),
        ]);
        (traits.is_template, traits.lacks_result) = (false, special.is_some());
        let mut name = match special {
            Some(pattern) => self.fill(pattern, &[self.tree.last_name(scope?)]),
            None if self.is_at_digit() => self.identifier()?,
            None if self.eat("Ut") => self.numbered("unnamed")?,
            None if self.eat("Ul") => self.lambda()?,
            None => self.operator_name()?,
        };
        while self.eat("B") {
            let tag = self.identifier()?;
            name = self.fill("%[abi:%]", &[name, tag]);
        }
        Some(scope.map_or(name, |scope| self.add(Node::Scoped { scope, name })))
    }

    pub(super) fn identifier(&mut self) -> Option<Id> {
        let len = self.digits().parse().ok()?;
        let (text, rest) = self.rest.split_at_checked(len)?;
        let is_unnamed_namespace = text.starts_with("_GLOBAL__N");
        // The second is what clang calls a lambda that no other unit can see.
        self.is_private |= is_unnamed_namespace || text.starts_with("$_");
        self.rest = rest;
        Some(self.text(if is_unnamed_namespace {
            "(anonymous namespace)"
        } else {
            text
        }))
    }

    fn numbered(&mut self, word: &str) -> Option<Id> {
        let number = self.digits();
        self.expect("_")?;
        Some(self.text(format!("'{word}{number}'")))
    }

    fn lambda(&mut self) -> Option<Id> {
        let outer = mem::replace(&mut self.is_in_lambda, true);
        let parameters = self.signature()?;
        self.is_in_lambda = outer;
        self.expect("E")?;
        let name = self.numbered("lambda")?;
        Some(self.fill("%(%)", &[name, parameters]))
    }

    pub(super) fn substitution(&mut self) -> Option<Id> {
        if let Some(name) = self.eat_any(ABBREVIATIONS) {
            let (scope, name) = (self.text("std"), self.text(name));
            return Some(self.add(Node::Scoped { scope, name }));
        }
        self.expect("S")?;
        let index = self.index(36)?;
        self.substitutions.get(index).copied()
    }

    /// A template's parameter, as its argument.
    pub(super) fn parameter(&mut self) -> Option<Id> {
        self.expect("T")?;
        let index = self.index(10)?;
        if self.is_in_lambda {
            return Some(self.text("auto"));
        }
        let argument = *self.parameters.get(index)?;
        Some(match self.tree.get(argument) {
            Node::List(_) => self.add(Node::Pack(argument)),
            _ => argument,
        })
    }

    fn instance_with(&mut self, template: Id, traits: &mut Traits) -> Option<Id> {
        self.expect("I")?;
        let arguments = self.arguments()?;
        (traits.arguments, traits.is_template) = (Some(arguments), true);
        Some(self.add(Node::Instance {
            template,
            arguments,
        }))
    }

    /// `name` with the template arguments that follow, if any do.
    pub(super) fn instance(&mut self, name: Id) -> Option<Id> {
        match self.rest.starts_with('I') {
            true => self.instance_with(name, &mut Traits::default()),
            false => Some(name),
        }
    }

    fn arguments(&mut self) -> Option<Id> {
        let mut arguments = Vec::new();
        while !self.eat("E") {
            // The type of its parameter is not spelt, and may refer to the arguments before it.
            if self.eat("Tn") || self.eat("TpTn") {
                mem::swap(&mut self.parameters, &mut arguments);
                self.deeper(Self::ty)?;
                mem::swap(&mut self.parameters, &mut arguments);
            }
            arguments.push(self.deeper(Self::argument)?);
        }
        Some(self.add(Node::List(arguments)))
    }

    fn argument(&mut self) -> Option<Id> {
        match () {
            () if self.eat("J") => self.arguments(),
            () if self.eat("X") => self.expression().filter(|_| self.eat("E")),
            () if self.rest.starts_with('L') => self.expression(),
            () => self.ty(),
        }
    }
}
