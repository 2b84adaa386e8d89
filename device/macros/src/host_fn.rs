//! `#[host_fn]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{ForeignItemFn, Pat, ReturnType, Signature, Visibility, parse_quote};

use crate::codec::{self, Argument};
use crate::signature::{namesake, parameters, refuse, text_hash};

pub(crate) fn expand(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    if !options.is_empty() {
        return refuse(options, "`#[host_fn]` takes no options");
    }
    if let Ok(function) = syn::parse2::<syn::ItemFn>(item.clone()) {
        let remedy = "end the signature with `;`, and give the body to `Runtime::serve`";
        return refuse(
            function.block,
            format!("a host function has no body here; {remedy}"),
        );
    }
    let ForeignItemFn {
        attrs,
        vis,
        mut sig,
        ..
    } = syn::parse2(item)?;
    if !sig.generics.params.is_empty() {
        return refuse(&sig.generics, "a host function cannot be generic");
    }

    let mut arguments = Vec::new();
    for (index, parameter) in parameters(&mut sig, "host function")?
        .into_iter()
        .enumerate()
    {
        let name = match &*parameter.pat {
            Pat::Ident(pattern) => pattern.ident.clone(),
            _ => format_ident!("__argument{index}"),
        };
        *parameter.pat = parse_quote!(#name);
        arguments.push(Argument::new(&parameter.ty, &name)?);
    }
    let params = match &Vec::from_iter(arguments.iter().map(|it| &it.codec))[..] {
        [only] => quote!(#only),
        all => quote!((#(#all,)*)),
    };
    let mut leaves = Vec::from_iter(arguments.iter().map(|it| it.codec.clone()));
    let result = match &sig.output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, result) => codec::of_result(result, &mut leaves)?,
    };

    let name = &sig.ident;
    let plain_name = name.unraw().to_string();
    let namesake = namesake(&attrs, &vis, name);
    let text_hash = text_hash(&quote!(#sig).to_string());
    // The rest tells apart functions whose paths are the same, and builds whose types differ.
    let marker_text = quote! {{
        use ::aqlrt_device::__private::{Fingerprint as __Fingerprint, codec::Layout as __Layout};
        const __START: &[u8] = ::core::concat!(
            "f", ::core::module_path!(), "::", #plain_name,
            " ", ::core::env!("CARGO_PKG_VERSION"), ":", ::core::line!(), ":"
        ).as_bytes();
        &const {
            __Fingerprint(#text_hash) #(.and(<#leaves as __Layout>::LAYOUT))*
                .label::<{ __START.len() + 16 }>(__START)
        }
    }};
    let puts = arguments.iter().map(|argument| &argument.put);
    let open = quote! {
        let __marker = ::aqlrt_device::marker!(#marker_text);
        let mut __call = unsafe { ::aqlrt_device::__private::Call::open(__marker) };
        #(#puts)*
    };
    let takes: Vec<_> = arguments
        .iter()
        .flat_map(|argument| &argument.take)
        .collect();
    // What the handler writes must come back while it is still borrowed.
    let deferred = takes.is_empty().then(|| deferred(&vis, &sig, &open));
    let answer = quote_spanned!(sig.output.span()=> <#result as ::aqlrt_device::__private::Answer>);
    Ok(quote! {
        #namesake

        unsafe impl ::aqlrt_device::HostFn for #name {
            const NAME: &'static str = #plain_name;
            const ID: ::aqlrt_device::__private::MarkerId =
                ::aqlrt_device::__private::MarkerId::of(#marker_text);
            type Params = #params;
            type Return = #result;
        }

        #(#attrs)*
        #[inline]
        #[allow(clippy::too_many_arguments, clippy::let_unit_value)]
        #vis #sig {
            #open
            let mut __results = __call.send::<#result>();
            let __raw = #answer::take(&mut __results);
            #(#takes)*
            __results.close();
            unsafe { #answer::finish(__raw) }
        }

        #deferred
    })
}

/// The ways to call without waiting for the handler.
fn deferred(vis: &Visibility, signature: &Signature, open: &TokenStream) -> TokenStream {
    let (name, inputs, safety) = (&signature.ident, &signature.inputs, &signature.safety);
    quote! {
        #[allow(dead_code, clippy::too_many_arguments, clippy::missing_safety_doc)]
        impl #name {
            /// Sends the arguments, and returns a handle to wait on for the result.
            #[inline]
            #vis #safety fn start(#inputs) -> ::aqlrt_device::Pending<Self> {
                #open
                unsafe { ::aqlrt_device::Pending::start(__call) }
            }

            /// Sends the arguments, and wants no result. The host's `wait` covers the handler.
            #[inline]
            #vis #safety fn post(#inputs) {
                #open
                __call.post();
            }
        }
    }
}
