//! A generic kernel, which is compiled once for each combination of the arguments that it lists.
//!
//! Each member's body sees its arguments as a type alias or a constant, as a macro's would, so that
//! arithmetic on a type parameter needs no trait.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{GenericArgument, GenericParam, Generics, Ident, ItemFn, Token, bracketed};

use crate::signature::{namesake, refuse};

/// Each is compiled for every target.
const MAX_MEMBERS: usize = 256;

/// `for NAME in [ARGUMENT, …]`.
pub(crate) struct Choices {
    name: Ident,
    arguments: Punctuated<GenericArgument, Token![,]>,
}

impl Parse for Choices {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        input.parse::<Token![for]>()?;
        let name = input.parse()?;
        input.parse::<Token![in]>()?;
        let list;
        bracketed!(list in input);
        let arguments = Punctuated::parse_terminated(&list)?;
        if arguments.is_empty() {
            return refuse(&name, format!("list at least one argument for `{name}`"));
        }
        Ok(Self { name, arguments })
    }
}

/// One kernel. A function that is not generic is the only member of its family.
#[derive(Clone)]
pub(crate) struct Member {
    pub(crate) symbol: String,
    /// The items that give each generic parameter its argument.
    pub(crate) bindings: TokenStream,
}

pub(crate) struct Family {
    /// The definition of the type that has the function's name.
    pub(crate) namesake: TokenStream,
    /// That type, within a member's bindings.
    pub(crate) ty: TokenStream,
    pub(crate) members: Vec<Member>,
}

impl Family {
    /// Takes the type and const parameters off `function`.
    pub(crate) fn take(function: &mut ItemFn, choices: &[Choices]) -> syn::Result<Self> {
        let generics = take_generics(&mut function.sig.generics);
        let name = &function.sig.ident;
        let mut members = vec![Member {
            symbol: name.unraw().to_string(),
            bindings: TokenStream::new(),
        }];
        let mut unused: Vec<_> = choices.iter().collect();
        for parameter in &generics.params {
            let ident = name_of(parameter);
            let Some(at) = unused.iter().position(|it| it.name == *ident) else {
                let example = format!("`#[kernel(for {ident} in [A, B])]`");
                let reason = "a generic kernel is compiled for the arguments that it lists";
                return refuse(ident, format!("{reason}; write {example}"));
            };
            let arguments = &unused.remove(at).arguments;
            if members.len() * arguments.len() > MAX_MEMBERS {
                let limit = format!("a family has at most {MAX_MEMBERS} kernels");
                return refuse(arguments, format!("{limit}; list fewer"));
            }
            let each =
                |it: &Member| Vec::from_iter(arguments.iter().map(|a| it.with(parameter, a)));
            members = members.iter().flat_map(each).collect();
        }
        if let Some(Choices { name, .. }) = unused.first() {
            let cause = "is listed twice, or is no generic parameter of this kernel";
            return refuse(name, format!("`{name}` {cause}"));
        }
        let names = generics.params.iter().map(name_of);
        Ok(Self {
            namesake: define(function, &generics),
            ty: quote!(#name<#(#names),*>),
            members,
        })
    }
}

impl Member {
    fn with(&self, parameter: &GenericParam, argument: &GenericArgument) -> Self {
        let name = name_of(parameter);
        let binding = match parameter {
            GenericParam::Const(constant) => {
                let ty = &constant.ty;
                quote!(const #name: #ty = #argument;)
            }
            _ => quote!(type #name = #argument;),
        };
        // PTX allows little else in a name.
        let text = quote!(#argument).to_string().replace('-', "minus ");
        let words = text.split(|it: char| !it.is_ascii_alphanumeric());
        let suffix = words.filter(|it| !it.is_empty()).flat_map(|it| ["_", it]);
        let earlier = &self.bindings;
        Self {
            symbol: [&*self.symbol].into_iter().chain(suffix).collect(),
            bindings: quote!(#earlier #[allow(unused_braces)] #binding),
        }
    }
}

/// Leaves only the lifetimes.
fn take_generics(generics: &mut Generics) -> Generics {
    let is_lifetime = |it: &GenericParam| matches!(it, GenericParam::Lifetime(_));
    let all = std::mem::take(&mut generics.params).into_iter();
    let (lifetimes, params): (_, Punctuated<_, _>) = all.partition(is_lifetime);
    generics.params = lifetimes;
    Generics {
        where_clause: generics.where_clause.take_if(|_| !params.is_empty()),
        params,
        ..Generics::default()
    }
}

fn name_of(parameter: &GenericParam) -> &Ident {
    match parameter {
        GenericParam::Type(ty) => &ty.ident,
        GenericParam::Const(constant) => &constant.ident,
        GenericParam::Lifetime(lifetime) => &lifetime.lifetime.ident,
    }
}

/// The function's namesake. It has the function's bounds, so each member is checked against them.
fn define(function: &ItemFn, generics: &Generics) -> TokenStream {
    let (attributes, vis, name) = (&function.attrs, &function.vis, &function.sig.ident);
    if generics.params.is_empty() {
        return namesake(attributes, vis, name);
    }
    let docs = attributes.iter().filter(|it| it.path().is_ident("doc"));
    let (parameters, bounds) = (&generics.params, &generics.where_clause);
    let types = generics.type_params().map(|it| &it.ident);
    quote! {
        #(#docs)*
        #[allow(non_camel_case_types, clippy::type_complexity)]
        #vis struct #name<#parameters> #bounds {
            _arguments: ::core::marker::PhantomData<fn(#(#types),*)>,
        }
    }
}
