//! `lds!`: names each declaration, so that the build can give it memory of its own.

use std::env;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use aqlrt_abi::wire::MarkerId;
use proc_macro2::TokenStream;
use quote::quote;

/// Declarations so far in this crate. A place in the source would not do: a macro repeats it.
static DECLARED: AtomicU32 = AtomicU32::new(0);

pub(crate) fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    let shape: syn::Type = syn::parse2(input)?;
    let origin = ["CARGO_PKG_NAME", "CARGO_CRATE_NAME", "CARGO_PKG_VERSION"]
        .map(|key| env::var(key).unwrap_or_default());
    let number = DECLARED.fetch_add(1, Relaxed);
    let MarkerId(site) = MarkerId::of(format!("{origin:?} {number}").as_bytes());
    let symbol = format!("aqlrt_static_lds_{site:016x}");
    Ok(quote! {
        ::aqlrt_device::lds_site!(#symbol).zeroed::<#shape, #site>()
    })
}
