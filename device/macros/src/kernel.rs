//! `#[kernel]`.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{GenericParam, Index, ItemFn, Lifetime, ReturnType, Signature, Type, parse_quote};

use crate::entry::entry;
use crate::family::{Family, Member};
use crate::foreign;
use crate::lifetimes::{find_static, substitute};
use crate::options::Options;
use crate::signature::{bare, last_name, parameters, refuse, text_hash};

/// What all the members of a kernel's family share.
pub(crate) struct Definition<'a> {
    pub(crate) signature: &'a Signature,
    pub(crate) options: Options,
    /// The kernel's own type.
    pub(crate) ty: TokenStream,
    pub(crate) tree: Lifetime,
    /// Those of its parameters.
    pub(crate) types: Vec<Type>,
    text_hash: u64,
}

impl<'a> Definition<'a> {
    /// Checks `signature`, and gives all its parameters the tree's lifetime.
    pub(crate) fn new(
        signature: &'a mut Signature,
        options: Options,
        ty: TokenStream,
        text_hash: u64,
    ) -> syn::Result<Self> {
        let tree = tree_lifetime(signature)?;
        if let ReturnType::Type(_, result) = &signature.output {
            return refuse(
                result,
                "a kernel returns nothing; write its results to a buffer",
            );
        }
        let mut types = Vec::new();
        for parameter in parameters(signature, "kernel")? {
            if let Some(lifetime) = find_static(&parameter.ty) {
                let reason = "a kernel borrows its parameters only for its launch";
                return refuse(lifetime, format!("{reason}; leave out `'static`"));
            }
            *parameter.ty = substitute(&parameter.ty, &tree);
            types.push((*parameter.ty).clone());
        }
        Ok(Self {
            signature,
            options,
            ty,
            tree,
            types,
            text_hash,
        })
    }
}

pub(crate) fn expand(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let text_hash = text_hash(&format!("{options} {item}"));
    let options: Options = syn::parse2(options)?;
    if options.is_foreign {
        return foreign::expand(options, item, text_hash);
    }
    let mut function: ItemFn = syn::parse2(item)?;
    let family = Family::take(&mut function, &options.choices)?;
    let mut signature = function.sig.clone();
    let kernel = Definition::new(&mut signature, options, family.ty, text_hash)?;
    (function.vis, function.sig) = (syn::Visibility::Inherited, kernel.signature.clone());
    let members = family.members.iter().map(|Member { symbol, bindings }| {
        let description = describe(&kernel, symbol, quote!(::aqlrt_device::kernel_code!();));
        let (entry, name) = (entry(&kernel, symbol), &kernel.ty);
        let attributes = kernel.options.attributes();
        let export =
            attributes.map(|_| quote!(::aqlrt_device::kernel_attributes!(#symbol, #name);));
        quote! {
            #[allow(unexpected_cfgs)]
            const _: () = {
                #bindings

                #[inline(always)]
                #[allow(clippy::needless_lifetimes, clippy::extra_unused_lifetimes)]
                #[allow(clippy::too_many_arguments)]
                #function
                #export
                #description
                #entry
            };
        }
    });
    let namesake = family.namesake;
    Ok(quote!(#namesake #(#members)*))
}

/// The function's one lifetime, which is added if it has none.
fn tree_lifetime(signature: &mut Signature) -> syn::Result<Lifetime> {
    let generics = &mut signature.generics;
    if generics.params.is_empty() {
        generics.params.push(parse_quote!('t));
    }
    match generics.params.first() {
        Some(GenericParam::Lifetime(only))
            if generics.params.len() == 1
                && only.bounds.is_empty()
                && generics.where_clause.is_none() =>
        {
            Ok(only.lifetime.clone())
        }
        _ => refuse(generics, "a kernel has one lifetime, with no bounds"),
    }
}

/// `<TYPE as Param<…>>`, with `lifetime` throughout.
pub(crate) fn as_param(ty: &Type, lifetime: &Lifetime) -> TokenStream {
    let span = ty.span();
    let family = family(ty);
    let ty = substitute(ty, lifetime);
    quote_spanned!(span=> <#ty as ::aqlrt_device::__private::Param<#lifetime, #family>>)
}

/// Rust cannot rule out that an atomic is `Pod`, so slices of them are told apart by name.
/// So is what travels as words, which an entry takes otherwise.
fn family(ty: &Type) -> TokenStream {
    if let Type::Reference(reference) = bare(ty)
        && let Type::Slice(slice) = bare(&reference.elem)
        && last_name(&slice.elem).is_some_and(|name| is_atomic(&name))
    {
        quote!(::aqlrt_device::__private::Atomics)
    } else if is_words(ty) {
        quote!(::aqlrt_device::__private::Words)
    } else {
        quote!(::aqlrt_device::__private::Plain)
    }
}

pub(crate) fn is_words(ty: &Type) -> bool {
    matches!(bare(ty), Type::Array(_)) || last_name(ty).is_some_and(|name| name == "ByValue")
}

fn is_atomic(name: &str) -> bool {
    matches!(name, "AtomicU32" | "AtomicI32" | "AtomicU64" | "AtomicI64")
}

pub(crate) fn forever() -> Lifetime {
    Lifetime::new("'static", Span::call_site())
}

/// What launchers know about the kernel. `code` says where its code comes from.
pub(crate) fn describe(kernel: &Definition<'_>, symbol: &str, code: TokenStream) -> TokenStream {
    let Definition {
        signature,
        options,
        ty: name,
        tree,
        types,
        text_hash,
    } = kernel;
    let mut shape = if options.single {
        quote!(())
    } else {
        quote!(::aqlrt_device::Grid)
    };
    if matches!(signature.safety, syn::Safety::Unsafe(_)) {
        shape = quote!(::aqlrt_device::Unchecked<#shape>);
    }
    let tags: Vec<_> = types.iter().map(|ty| as_param(ty, &forever())).collect();
    let fingerprint = quote!(::aqlrt_device::__private::Fingerprint);
    let passed = types.iter().map(|ty| as_param(ty, tree));
    let inferred = Lifetime::new("'_", Span::call_site());
    let lowered: Vec<_> = types.iter().map(|ty| as_param(ty, &inferred)).collect();
    let indices: Vec<_> = (0..types.len()).map(Index::from).collect();
    let attributes = options.attributes().into_iter();
    // They place a foreign kernel's arguments, so the host and the GPU must agree on them exactly.
    let aligned = types.iter().filter(|ty| options.is_foreign && is_words(ty));
    let aligned = aligned.map(|ty| substitute(ty, &forever()));
    quote! {
        unsafe impl ::aqlrt_device::Kernel for #name {
            type Shape = #shape;
            const NAME: &'static str = #symbol;
            type Params = (#(#tags::Tag,)*);
            type Passed<#tree> = (#(#passed::Passed,)*);
            const SOURCE: #fingerprint =
                #fingerprint::of(::core::concat!(::core::module_path!(), "::", #symbol))
                    .and(#fingerprint(#text_hash));
            const SIGNATURE: #fingerprint =
                Self::SOURCE.and(Self::ATTRIBUTES.fingerprint()) #(.and(#tags::OWN_LAYOUT))*
                    #(.and(#fingerprint(::core::mem::align_of::<#aligned>() as u64)))*;
            const FINGERPRINT: #fingerprint = Self::SIGNATURE #(.and(#tags::LAYOUT))*;
            #(
                #[allow(unused_parens, clippy::unnecessary_cast)]
                const ATTRIBUTES: ::aqlrt_device::__private::Attributes = #attributes;
            )*

            #[inline(always)]
            fn lower(
                _args: &Self::Passed<'_>,
                _sink: &mut impl ::aqlrt_device::__private::ArgSink,
            ) {
                #(#lowered::lower(&_args.#indices, _sink);)*
            }

            #[inline(always)]
            unsafe fn join(_args: &mut Self::Passed<'_>, _frame: ::aqlrt_device::raw::Address) {
                #(unsafe { #lowered::join(&mut _args.#indices, _frame) };)*
            }

            #code
        }
    }
}
