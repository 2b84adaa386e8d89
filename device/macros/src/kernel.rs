//! `#[kernel]`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{GenericParam, Ident, Index, ItemFn, Lifetime, ReturnType, Signature, Type, parse_quote};

use crate::lifetimes::{find_static, substitute};
use crate::options::Options;
use crate::signature::{bare, last_name, namesake, parameters, refuse, text_hash};

pub(crate) fn expand(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let text = format!("{options} {item}");
    let options: Options = syn::parse2(options)?;
    let mut function: ItemFn = syn::parse2(item)?;
    let tree = tree_lifetime(&mut function.sig)?;
    if let ReturnType::Type(_, result) = &function.sig.output {
        return refuse(
            result,
            "a kernel returns nothing; write its results to a buffer",
        );
    }
    let mut types = Vec::new();
    for parameter in parameters(&mut function.sig, "kernel")? {
        if let Some(lifetime) = find_static(&parameter.ty) {
            let reason = "a kernel borrows its parameters only for its launch";
            return refuse(lifetime, format!("{reason}; leave out `'static`"));
        }
        *parameter.ty = substitute(&parameter.ty, &tree);
        types.push((*parameter.ty).clone());
    }

    let name = function.sig.ident.clone();
    let namesake = namesake(&function.attrs, &function.vis, &name);
    let description = describe(&function.sig, &options, &tree, &types, &text);
    let entry = entry(&name, options.single, &tree, &types);
    function.vis = syn::Visibility::Inherited;
    Ok(quote! {
        #namesake
        const _: () = {
            #[inline(always)]
            #[allow(clippy::needless_lifetimes, clippy::extra_unused_lifetimes)]
            #[allow(clippy::too_many_arguments)]
            #function
            #description
            #entry
        };
    })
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
        _ => refuse(
            generics,
            "a kernel can be generic over one lifetime, with no bounds, and nothing else; \
             put generic code in a function that it calls",
        ),
    }
}

/// `<TYPE as Param<…>>`, with `lifetime` throughout.
fn as_param(ty: &Type, lifetime: &Lifetime) -> TokenStream {
    let span = ty.span();
    let family = family(ty);
    let ty = substitute(ty, lifetime);
    quote_spanned!(span=> <#ty as ::aqlrt_device::__private::Param<#lifetime, #family>>)
}

/// Rust cannot rule out that an atomic is `Pod`, so slices of them are told apart by name.
fn family(ty: &Type) -> TokenStream {
    if let Type::Reference(reference) = bare(ty)
        && let Type::Slice(slice) = bare(&reference.elem)
        && last_name(&slice.elem).is_some_and(|name| is_atomic(&name))
    {
        quote!(::aqlrt_device::__private::Atomics)
    } else {
        quote!(::aqlrt_device::__private::Plain)
    }
}

fn is_atomic(name: &str) -> bool {
    matches!(name, "AtomicU32" | "AtomicI32" | "AtomicU64" | "AtomicI64")
}

fn forever() -> Lifetime {
    Lifetime::new("'static", Span::call_site())
}

/// What launchers know about the kernel.
fn describe(
    signature: &Signature,
    options: &Options,
    tree: &Lifetime,
    types: &[Type],
    text: &str,
) -> TokenStream {
    let name = &signature.ident;
    let symbol = name.unraw().to_string();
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
    let text_hash = text_hash(text);
    let passed = types.iter().map(|ty| as_param(ty, tree));
    let inferred = Lifetime::new("'_", Span::call_site());
    let lowered: Vec<_> = types.iter().map(|ty| as_param(ty, &inferred)).collect();
    let indices: Vec<_> = (0..types.len()).map(Index::from).collect();
    let attributes = options.attributes();
    let export =
        (attributes.is_some()).then(|| quote!(::aqlrt_device::kernel_attributes!(#symbol, #name);));
    let attributes = attributes.iter();
    quote! {
        #export

        unsafe impl ::aqlrt_device::Kernel for #name {
            type Shape = #shape;
            const NAME: &'static str = #symbol;
            type Params = (#(#tags::Tag,)*);
            type Passed<#tree> = (#(#passed::Passed,)*);
            const SOURCE: #fingerprint =
                #fingerprint::of(::core::module_path!()).and(#fingerprint(#text_hash));
            const FINGERPRINT: #fingerprint =
                Self::SOURCE.and(Self::ATTRIBUTES.fingerprint()) #(.and(#tags::LAYOUT))*;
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

            ::aqlrt_device::kernel_code!();
        }
    }
}

/// The GPU's way in: two scalars for each parameter, raised under a lifetime that the body cannot
/// know anything about.
fn entry(name: &Ident, single: bool, tree: &Lifetime, types: &[Type]) -> TokenStream {
    let symbol = name.unraw().to_string();
    let scalar = |prefix: &str| -> Vec<Ident> {
        let ident = |index| format_ident!("__{prefix}{index}");
        (0..types.len()).map(ident).collect()
    };
    let (firsts, seconds) = (scalar("first"), scalar("second"));
    let params: Vec<_> = types.iter().map(|ty| as_param(ty, tree)).collect();
    let statics: Vec<_> = types.iter().map(|ty| as_param(ty, &forever())).collect();
    let check = if single {
        quote!(in_single_kernel)
    } else {
        quote!(in_grid_kernel)
    };
    let enter = single.then(|| quote!(::aqlrt_device::__private::enter_single();));
    let checks = types.iter().map(|ty| {
        let check = Ident::new(&check.to_string(), ty.span());
        quote_spanned!(ty.span()=> ::aqlrt_device::__private::#check::<#ty>();)
    });
    quote! {
        #[inline(always)]
        #[allow(dead_code, clippy::too_many_arguments, clippy::extra_unused_lifetimes)]
        unsafe fn __run<#tree>(#(#firsts: #params::First, #seconds: #params::Second,)*) {
            #(#checks)*
            #enter
            #[allow(unused_unsafe)]
            unsafe { #name(#(#params::raise(#firsts, #seconds),)*) }
        }

        ::aqlrt_device::kernel_entry! {
            #symbol, #name, __run(#(#firsts: #statics::First, #seconds: #statics::Second,)*)
        }
    }
}
