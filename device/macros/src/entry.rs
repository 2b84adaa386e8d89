//! The GPU's way into a kernel.

use aqlrt_abi::wire::MAX_EXPLICIT_ARG_BYTES;
use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, Type};

use crate::kernel::{Definition, as_param, forever, is_words};

/// Scalars for each parameter, raised under a lifetime that the body cannot know anything about.
pub(crate) fn entry(kernel: &Definition<'_>, symbol: &str) -> TokenStream {
    let Definition {
        ty: namesake,
        tree,
        types,
        ..
    } = kernel;
    let (name, single) = (&kernel.signature.ident, kernel.options.single);
    let scalar = |prefix: &str| -> Vec<Ident> {
        let ident = |index| format_ident!("__{prefix}{index}");
        (0..types.len()).map(ident).collect()
    };
    let (firsts, seconds) = (scalar("first"), scalar("second"));
    let params: Vec<_> = types.iter().map(|ty| as_param(ty, tree)).collect();
    let statics = types.iter().map(|ty| as_param(ty, &forever()));
    let check = if single {
        "in_single_kernel"
    } else {
        "in_grid_kernel"
    };
    let enter = single.then(|| quote!(::aqlrt_device::__private::enter_single();));
    let checks = types.iter().map(|ty| {
        let check = Ident::new(check, ty.span());
        quote_spanned!(ty.span()=> ::aqlrt_device::__private::#check::<#ty>();)
    });
    let check_size =
        quote_spanned!(name.span()=> ::aqlrt_device::__private::check_size(__FOOTPRINTS));
    let (scalars, arguments): (Vec<_>, Vec<_>) = types.iter().enumerate().map(receive).unzip();
    // LLVM must optimise `__run` before it inlines it, to read structs and arrays in place. rustc's
    // own inliner does not see through a pointer.
    let (inline, run) = if types.iter().any(is_words) {
        let inferred = types.iter().map(|_| quote!(_, _));
        (
            quote!(#[inline]),
            quote!((__run as unsafe fn(#(#inferred),*))),
        )
    } else {
        (quote!(#[inline(always)]), quote!(__run))
    };
    quote! {
        const __FOOTPRINTS: &[::aqlrt_device::__private::Footprint] = &[#(#statics::FOOTPRINT),*];
        const _: () = #check_size;

        #inline
        #[allow(dead_code, clippy::too_many_arguments, clippy::extra_unused_lifetimes)]
        unsafe fn __run<#tree>(#(#firsts: #params::First, #seconds: #params::Second,)*) {
            #(#checks)*
            #enter
            #[allow(unused_unsafe)]
            unsafe { #name(#(#params::raise(#firsts, #seconds),)*) }
        }

        ::aqlrt_device::kernel_entry! {
            #symbol, #namesake, (#(#scalars)*) => #run(#(#arguments)*)
        }
    }
}

/// The entry's parameters for one of the kernel's, and the two arguments that it is raised from.
fn receive((index, ty): (usize, &Type)) -> (TokenStream, TokenStream) {
    if !is_words(ty) {
        let param = as_param(ty, &forever());
        let [first, second] = ["first", "second"].map(|it| format_ident!("__{it}{index}"));
        let scalars = quote!(#first: #param::First, #second: #param::Second,);
        return (scalars, quote!(#first, #second,));
    }
    let private = quote!(::aqlrt_device::__private);
    let place = quote!(#private::Place::of(__FOOTPRINTS, #index));
    let slot = |is_used| quote!(<#private::Slot<{ #place.#is_used }> as #private::Word>);
    let word = |at| {
        (
            format_ident!("__word{index}_{at}"),
            slot(quote!(words > #at)),
        )
    };
    let (words, slots): (Vec<_>, Vec<_>) = (0..MAX_EXPLICIT_ARG_BYTES / 8).map(word).unzip();
    let padding = slot(quote!(is_padded));
    let unused = format_ident!("__padding{index}");
    (
        quote!(#unused: #padding::Held, #(#words: #slots::Held,)*),
        quote!(const { #place }.find(&#private::Slots([#(#slots::widen(#words)),*]).value()), (),),
    )
}
