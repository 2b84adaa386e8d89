//! The state of a parse. Each step looks at the next few letters and never goes back.

use std::borrow::Cow;

use super::tree::{Id, MAX_DEPTH, Node, Tree};

pub(super) struct Parser<'a> {
    pub(super) rest: &'a str,
    pub(super) tree: Tree<'a>,
    /// What `S_`, `S0_` and so on stand for.
    pub(super) substitutions: Vec<Id>,
    /// What `T_`, `T0_` and so on stand for.
    pub(super) parameters: Vec<Id>,
    /// In a lambda's signature those are `auto` instead.
    pub(super) is_in_lambda: bool,
    /// Whether it has met something that is static, or in an unnamed namespace.
    pub(super) is_private: bool,
    depth: u32,
}

impl<'a> Parser<'a> {
    pub(super) fn new(rest: &'a str) -> Self {
        Self {
            rest,
            tree: Tree::default(),
            substitutions: Vec::new(),
            parameters: Vec::new(),
            is_in_lambda: false,
            is_private: false,
            depth: 0,
        }
    }

    /// Every recursion goes through this.
    pub(super) fn deeper<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth = Some(self.depth + 1).filter(|it| *it <= MAX_DEPTH)?;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    pub(super) fn eat(&mut self, start: &str) -> bool {
        let rest = self.rest.strip_prefix(start);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    pub(super) fn expect(&mut self, start: &str) -> Option<()> {
        self.eat(start).then_some(())
    }

    /// The meaning of the code that comes next, if `table` has it.
    pub(super) fn eat_any<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        table.iter().find(|it| self.eat(it.0)).map(|it| it.1)
    }

    pub(super) fn eat_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let len = self.rest.find(|it| !wanted(it)).unwrap_or(self.rest.len());
        let (eaten, rest) = self.rest.split_at(len);
        self.rest = rest;
        eaten
    }

    pub(super) fn digits(&mut self) -> &'a str {
        self.eat_while(|it| it.is_ascii_digit())
    }

    pub(super) fn is_at_digit(&self) -> bool {
        self.rest.starts_with(|it: char| it.is_ascii_digit())
    }

    /// `_` is 0, `0_` is 1, and so on.
    pub(super) fn index(&mut self, radix: u32) -> Option<usize> {
        let digits = self.eat_while(|it| it.is_digit(radix) && !it.is_lowercase());
        self.expect("_")?;
        match digits {
            "" => Some(0),
            _ => usize::from_str_radix(digits, radix).ok()?.checked_add(1),
        }
    }

    /// The items before an `E`.
    pub(super) fn until_end(&mut self, item: fn(&mut Self) -> Option<Id>) -> Option<Vec<Id>> {
        let mut items = Vec::new();
        while !self.eat("E") {
            items.push(item(self)?);
        }
        Some(items)
    }

    pub(super) fn add(&mut self, node: Node<'a>) -> Id {
        self.tree.add(node)
    }

    pub(super) fn text(&mut self, text: impl Into<Cow<'a, str>>) -> Id {
        self.add(Node::Text(text.into()))
    }

    /// `pattern`, with the next of `parts` for each `%`.
    pub(super) fn fill(&mut self, pattern: &'static str, parts: &[Id]) -> Id {
        let mut joined = Vec::new();
        for (at, text) in pattern.split('%').enumerate() {
            joined.extend((!text.is_empty()).then(|| self.text(text)));
            joined.extend(parts.get(at));
        }
        self.add(Node::Joined(joined))
    }

    /// Lets later parts of the name refer to `id`.
    pub(super) fn remember(&mut self, id: Id) -> Id {
        self.substitutions.push(id);
        id
    }
}
