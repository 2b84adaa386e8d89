//! Types.

use super::names::Traits;
use super::parser::Parser;
use super::tree::{Id, Node};

#[rustfmt::skip]
const BUILT_IN: &[(&str, &str)] = &[
    ("v", "void"), ("b", "bool"), ("w", "wchar_t"), ("z", "..."),
    ("c", "char"), ("a", "signed char"), ("h", "unsigned char"),
    ("s", "short"), ("t", "unsigned short"), ("i", "int"), ("j", "unsigned int"),
    ("l", "long"), ("m", "unsigned long"), ("x", "long long"), ("y", "unsigned long long"),
    ("n", "__int128"), ("o", "unsigned __int128"),
    ("f", "float"), ("d", "double"), ("e", "long double"), ("g", "__float128"),
    ("Dh", "half"), ("DF16_", "_Float16"), ("DF16b", "std::bfloat16_t"),
    ("Du", "char8_t"), ("Ds", "char16_t"), ("Di", "char32_t"),
    ("Da", "auto"), ("Dc", "decltype(auto)"), ("Dn", "std::nullptr_t"),
];

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> Option<Id> {
        if let Some(name) = self.eat_any(BUILT_IN) {
            return Some(self.text(name));
        }
        let ty = if self.rest.starts_with('S') && !self.rest.starts_with("St") {
            let known = self.substitution()?;
            if !self.rest.starts_with('I') {
                return Some(known);
            }
            self.instance(known)?
        } else {
            self.deeper(Self::new_type)?
        };
        Some(self.remember(ty))
    }

    /// One that later parts of the name may refer to.
    fn new_type(&mut self) -> Option<Id> {
        if let Some(sign) = self.eat_any(&[("P", "*"), ("R", "&"), ("O", "&&")]) {
            let (class, to) = (None, self.ty()?);
            return Some(self.add(Node::Indirect { class, sign, to }));
        }
        let node = match () {
            () if self.rest.starts_with(['r', 'V', 'K', 'U', 'F'])
                || self.rest.starts_with("Do") =>
            {
                return self.qualified_type();
            }
            () if self.rest.starts_with('T') => {
                let parameter = self.parameter()?;
                if self.rest.starts_with('I') {
                    self.remember(parameter);
                }
                return self.instance(parameter);
            }
            () if self.eat("u") => return self.identifier(),
            () if self.eat("Dt") || self.eat("DT") => {
                let of = self.expression().filter(|_| self.eat("E"))?;
                return Some(self.fill("decltype(%)", &[of]));
            }
            () if self.eat("Dv") => {
                let (length, of) = (self.length()?, self.ty()?);
                return Some(self.fill("% vector[%]", &[of, length]));
            }
            () if self.eat("Dp") => Node::Expansion(self.ty()?),
            () if self.eat("A") => Node::Array {
                length: self.length()?,
                of: self.ty()?,
            },
            () if self.eat("M") => Node::Indirect {
                class: Some(self.ty()?),
                sign: "*",
                to: self.ty()?,
            },
            () => return self.name(&mut Traits::default()),
        };
        Some(self.add(node))
    }

    fn length(&mut self) -> Option<Id> {
        let length = match self.digits() {
            "" if !self.rest.starts_with('_') => self.expression()?,
            digits => self.text(digits),
        };
        self.eat("_").then_some(length)
    }

    /// A function's type, or one with qualifiers. All of those count as one.
    fn qualified_type(&mut self) -> Option<Id> {
        // A vendor's, such as an address space.
        if self.eat("U") {
            let name = self.identifier()?;
            let of = match self.rest.starts_with(['r', 'V', 'K', 'U']) {
                true => self.deeper(Self::qualified_type)?,
                false => self.ty()?,
            };
            return Some(self.fill("% %", &[of, name]));
        }
        let qualifiers = self.qualifiers();
        let exceptions = if self.eat("Do") { " noexcept" } else { "" };
        if !self.eat("F") {
            let (qualifiers, of) = (self.text(qualifiers), self.ty()?);
            return Some(self.add(Node::Qualified { of, qualifiers }));
        }
        let (result, parameters) = (self.ty()?, self.signature()?);
        let qualifiers = qualifiers + self.reference_qualifier() + exceptions;
        let qualifiers = self.text(qualifiers);
        let rest = self.fill("(%)%", &[parameters, qualifiers]);
        self.eat("E")
            .then(|| self.add(Node::Function { result, rest }))
    }

    pub(super) fn qualifiers(&mut self) -> String {
        let all = [("r", " restrict"), ("V", " volatile"), ("K", " const")];
        let words = all.map(|(code, word)| if self.eat(code) { word } else { "" });
        words.into_iter().rev().collect()
    }

    pub(super) fn reference_qualifier(&mut self) -> &'static str {
        self.eat_any(&[("R", " &"), ("O", " &&")])
            .unwrap_or_default()
    }
}
