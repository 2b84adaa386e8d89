//! Spelling out the one lifetime that all of a kernel's parameters have.

use syn::visit_mut::{self, VisitMut};
use syn::{GenericArgument, Lifetime, PathArguments, PathSegment, Type, TypeReference};

/// Types whose first generic argument is a lifetime that users may leave out.
const BORROWING_TYPES: [&str; 2] = ["Each", "Launcher"];
/// The same, but only as a whole parameter: an element of that name is the user's own type.
const BORROWING_PARAMETERS: [&str; 4] = ["PerGroup", "Tiles", "Remote", "Launchers"];

/// `ty` with `lifetime` in place of every lifetime but `'static`, written or not.
pub(crate) fn substitute(ty: &Type, lifetime: &Lifetime) -> Type {
    let mut ty = ty.clone();
    if let Some(segment) = outermost(&mut ty) {
        lend(segment, &BORROWING_PARAMETERS, lifetime);
    }
    Substitute(lifetime).visit_type_mut(&mut ty);
    ty
}

fn outermost(ty: &mut Type) -> Option<&mut PathSegment> {
    match ty {
        Type::Group(group) => outermost(&mut group.elem),
        Type::Paren(paren) => outermost(&mut paren.elem),
        Type::Path(path) => path.path.segments.last_mut(),
        _ => None,
    }
}

/// Gives `segment` the lifetime that it leaves out, if it is one of `names`.
fn lend(segment: &mut PathSegment, names: &[&str], lifetime: &Lifetime) {
    if let PathArguments::AngleBracketed(generics) = &mut segment.arguments
        && names.iter().any(|name| segment.ident == name)
        && !matches!(generics.args.first(), Some(GenericArgument::Lifetime(_)))
    {
        let lifetime = GenericArgument::Lifetime(lifetime.clone());
        generics.args.insert(0, lifetime);
    }
}

/// The first `'static` in `ty`.
pub(crate) fn find_static(ty: &Type) -> Option<Lifetime> {
    let mut finder = FindStatic(None);
    finder.visit_type_mut(&mut ty.clone());
    finder.0
}

struct Substitute<'l>(&'l Lifetime);

impl VisitMut for Substitute<'_> {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident != "static" {
            *lifetime = self.0.clone();
        }
    }

    fn visit_type_reference_mut(&mut self, reference: &mut TypeReference) {
        reference.lifetime.get_or_insert_with(|| self.0.clone());
        visit_mut::visit_type_reference_mut(self, reference);
    }

    fn visit_path_segment_mut(&mut self, segment: &mut PathSegment) {
        lend(segment, &BORROWING_TYPES, self.0);
        visit_mut::visit_path_segment_mut(self, segment);
    }
}

struct FindStatic(Option<Lifetime>);

impl VisitMut for FindStatic {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "static" {
            self.0.get_or_insert_with(|| lifetime.clone());
        }
    }
}
