//! Spelling out the one lifetime that all of a kernel's parameters have.

use syn::visit_mut::{self, VisitMut};
use syn::{GenericArgument, Lifetime, PathArguments, PathSegment, Type, TypeReference};

/// Types whose first generic argument is a lifetime that users may leave out.
const BORROWING_TYPES: [&str; 5] = ["Each", "PerGroup", "Remote", "Launcher", "Launchers"];

/// `ty` with `lifetime` in place of every lifetime but `'static`, written or not.
pub(crate) fn substitute(ty: &Type, lifetime: &Lifetime) -> Type {
    let mut ty = ty.clone();
    Substitute(lifetime).visit_type_mut(&mut ty);
    ty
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
        if let PathArguments::AngleBracketed(generics) = &mut segment.arguments
            && BORROWING_TYPES.iter().any(|name| segment.ident == name)
            && !matches!(generics.args.first(), Some(GenericArgument::Lifetime(_)))
        {
            generics
                .args
                .insert(0, GenericArgument::Lifetime(self.0.clone()));
        }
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
