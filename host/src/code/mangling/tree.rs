//! A parsed name, and its spelling.

use std::borrow::Cow;

/// Deeper than real names go, and far from the end of a stack.
pub(super) const MAX_DEPTH: u32 = 128;

/// A node of a [`Tree`].
#[derive(Clone, Copy)]
pub(super) struct Id(usize);

pub(super) enum Node<'a> {
    Text(Cow<'a, str>),
    Joined(Vec<Id>),
    /// With commas between.
    List(Vec<Id>),
    Scoped {
        scope: Id,
        name: Id,
    },
    Instance {
        template: Id,
        arguments: Id,
    },
    /// A parameter that stands for a list. In an expansion it is each item in turn.
    Pack(Id),
    Expansion(Id),
    /// A pointer or a reference; with a class, a pointer to a member.
    Indirect {
        class: Option<Id>,
        sign: &'static str,
        to: Id,
    },
    Qualified {
        of: Id,
        qualifiers: Id,
    },
    Function {
        result: Id,
        rest: Id,
    },
    Array {
        of: Id,
        length: Id,
    },
}

/// Nodes are shared, so a walk of it can be exponential in their number.
#[derive(Default)]
pub(super) struct Tree<'a>(Vec<Node<'a>>);

impl<'a> Tree<'a> {
    pub(super) fn add(&mut self, node: Node<'a>) -> Id {
        self.0.push(node);
        Id(self.0.len() - 1)
    }

    pub(super) fn get(&self, id: Id) -> &Node<'a> {
        &self.0[id.0]
    }

    /// The template that `name` is an instance of.
    pub(super) fn template_of(&self, name: Id) -> Option<Id> {
        match self.get(name) {
            Node::Instance { template, .. } => Some(*template),
            _ => None,
        }
    }

    /// What the constructors of `class` are called.
    pub(super) fn last_name(&self, class: Id) -> Id {
        let class = self.template_of(class).unwrap_or(class);
        match self.get(class) {
            Node::Scoped { name, .. } => *name,
            _ => class,
        }
    }

    /// `None` if that takes more than `most` bytes and steps.
    pub(super) fn spell(&self, id: Id, most: usize) -> Option<String> {
        let mut speller = Speller {
            tree: self,
            text: String::new(),
            fuel: most,
            depth: 0,
            expansion: None,
        };
        speller.whole(id)?;
        Some(speller.text)
    }
}

/// A type is spelt in two parts, around what it declares: `void (*` and `)(int)`.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Left,
    Right,
}

#[derive(Clone, Copy)]
struct Expansion {
    item: usize,
    /// Known once a pack has been met.
    items: Option<usize>,
}

struct Speller<'t, 'a> {
    tree: &'t Tree<'a>,
    text: String,
    fuel: usize,
    depth: u32,
    expansion: Option<Expansion>,
}

impl<'t, 'a> Speller<'t, 'a> {
    fn put(&mut self, text: &str) -> Option<()> {
        self.fuel = self.fuel.checked_sub(text.len().max(1))?;
        self.text.push_str(text);
        Some(())
    }

    fn whole(&mut self, id: Id) -> Option<()> {
        self.side(id, Side::Left)?;
        self.side(id, Side::Right)
    }

    /// The node that `id` stands for just now. `None` for an item of an empty pack.
    fn resolve(&mut self, id: Id) -> Option<&'t Node<'a>> {
        let (tree, node) = (self.tree, self.tree.get(id));
        let Node::Pack(list) = node else {
            return Some(node);
        };
        match (tree.get(*list), &mut self.expansion) {
            (Node::List(items), Some(expansion)) => {
                expansion.items.get_or_insert(items.len());
                items.get(expansion.item).map(|it| tree.get(*it))
            }
            (list, _) => Some(list),
        }
    }

    fn side(&mut self, id: Id, side: Side) -> Option<()> {
        self.fuel = self.fuel.checked_sub(1)?;
        self.depth = Some(self.depth + 1).filter(|it| *it <= MAX_DEPTH)?;
        if let Some(node) = self.resolve(id) {
            self.node(node, side)?;
        }
        self.depth -= 1;
        Some(())
    }

    fn node(&mut self, node: &Node<'a>, side: Side) -> Option<()> {
        match (node, side) {
            (&Node::Indirect { class, sign, to }, _) => self.indirect(class, sign, to, side),
            (&Node::Qualified { of, qualifiers }, Side::Left) => {
                self.side(of, side)?;
                self.whole(qualifiers)
            }
            (&Node::Function { result, .. }, Side::Left) => {
                self.side(result, side)?;
                self.put(" ")
            }
            (&Node::Function { result, rest }, Side::Right) => {
                self.whole(rest)?;
                self.side(result, side)
            }
            (&Node::Array { of, length }, Side::Right) => {
                self.put(if self.text.ends_with(']') { "[" } else { " [" })?;
                self.whole(length)?;
                self.put("]")?;
                self.side(of, side)
            }
            (&(Node::Array { of, .. } | Node::Qualified { of, .. } | Node::Pack(of)), _) => {
                self.side(of, side)
            }
            (_, Side::Right) => Some(()),
            (Node::Text(text), _) => self.put(text),
            (Node::Joined(parts), _) => parts.iter().try_for_each(|it| self.whole(*it)),
            (Node::List(items), _) => {
                let start = self.text.len();
                items.iter().try_for_each(|it| self.item(start, *it))
            }
            (&Node::Scoped { scope, name }, _) => {
                self.whole(scope)?;
                self.put("::")?;
                self.whole(name)
            }
            (
                &Node::Instance {
                    template,
                    arguments,
                },
                _,
            ) => {
                self.whole(template)?;
                self.put("<")?;
                self.whole(arguments)?;
                self.put(">")
            }
            (&Node::Expansion(pattern), _) => self.expand(pattern),
        }
    }

    /// The next item of the list whose text began at `start`. An empty pack leaves no comma.
    fn item(&mut self, start: usize, id: Id) -> Option<()> {
        let end = self.text.len();
        self.put(if end > start { ", " } else { "" })?;
        let after_comma = self.text.len();
        self.whole(id)?;
        if self.text.len() == after_comma {
            self.text.truncate(end);
        }
        Some(())
    }

    fn expand(&mut self, pattern: Id) -> Option<()> {
        let (start, outer) = (self.text.len(), self.expansion);
        let (mut item, mut items) = (0, None);
        while item < items.unwrap_or(1) {
            self.expansion = Some(Expansion { item, items });
            self.item(start, pattern)?;
            (item, items) = (item + 1, self.expansion?.items);
        }
        self.expansion = outer;
        match items {
            None => self.put("...")?,
            Some(0) => self.text.truncate(start),
            Some(_) => {}
        }
        Some(())
    }

    fn indirect(
        &mut self,
        class: Option<Id>,
        mut sign: &'static str,
        mut to: Id,
        side: Side,
    ) -> Option<()> {
        // A reference to a reference, which a template's argument can make, is one reference.
        if let Some(&Node::Indirect {
            sign: inner,
            to: target,
            ..
        }) = self.resolve(to)
            && sign != "*"
            && inner != "*"
        {
            (sign, to) = (sign.min(inner), target);
        }
        let target = match self.resolve(to) {
            Some(&Node::Qualified { of, .. }) => self.resolve(of),
            other => other,
        };
        let opening = match target {
            Some(Node::Function { .. }) => "(",
            Some(Node::Array { .. }) => " (",
            _ if class.is_some() => " ",
            _ => "",
        };
        if side == Side::Right {
            self.put(if opening.ends_with('(') { ")" } else { "" })?;
            return self.side(to, side);
        }
        self.side(to, side)?;
        self.put(opening)?;
        if let Some(class) = class {
            self.whole(class)?;
            self.put("::")?;
        }
        self.put(sign)
    }
}
