//! `#[kernel(extern)]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{ForeignItemFn, ItemFn, Safety, Type};

use crate::kernel::{Definition, as_param, describe, forever};
use crate::options::Options;
use crate::signature::{bare, namesake, refuse};

pub(crate) fn expand(
    options: Options,
    item: TokenStream,
    text_hash: u64,
) -> syn::Result<TokenStream> {
    if let Ok(function) = syn::parse2::<ItemFn>(item.clone()) {
        let remedy = "end the signature with `;`, and give its code to `Runtime::bind`";
        let reason = format!("a foreign kernel has no body here; {remedy}");
        return refuse(function.block, reason);
    }
    let mut function: ForeignItemFn = syn::parse2(item)?;
    let generics = &function.sig.generics;
    if generics.params.len() > generics.lifetimes().count() || !options.choices.is_empty() {
        let remedy = "declare each instance, with `extern = \"name<float>\"`";
        let reason = format!("a foreign kernel cannot be generic; {remedy}");
        return refuse(&function.sig, reason);
    }
    let name = function.sig.ident.clone();
    let symbol = options.symbol.clone();
    let symbol = symbol.unwrap_or_else(|| name.unraw().to_string());
    let kernel = Definition::new(&mut function.sig, options, quote!(#name), text_hash)?;
    for ty in &kernel.types {
        let is_unsafe = matches!(kernel.signature.safety, Safety::Unsafe(_));
        if matches!(bare(ty), Type::Ptr(_)) && !is_unsafe {
            let reason = "nothing checks what a pointer leads to";
            return refuse(ty, format!("{reason}; declare this kernel `unsafe`"));
        }
    }
    let declarations = kernel.types.iter().map(|ty| {
        let param = as_param(ty, &forever());
        quote_spanned! {ty.span()=>
            <#param::Tag as ::aqlrt_device::__private::ForeignParam>::declare(_each);
        }
    });
    let code = quote! {
        const IS_FOREIGN: bool = true;

        fn declare(_each: &mut dyn FnMut(::aqlrt_device::__private::Declared)) {
            #(#declarations)*
        }
    };
    let namesake = namesake(&function.attrs, &function.vis, &name);
    let description = describe(&kernel, &symbol, code);
    Ok(quote! {
        #namesake
        #description
        // So that the compiler reports a size that is out of range.
        const _: ::aqlrt_device::__private::Attributes = <#name as ::aqlrt_device::Kernel>::ATTRIBUTES;
    })
}
