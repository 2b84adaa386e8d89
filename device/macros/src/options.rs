//! What stands in the brackets of `#[kernel(…)]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::{Expr, Ident, LitStr, Token};

use crate::family::Choices;
use crate::signature::refuse;

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) single: bool,
    pub(crate) is_foreign: bool,
    /// That of a foreign kernel, if it is not the function's name.
    pub(crate) symbol: Option<String>,
    pub(crate) choices: Vec<Choices>,
    workgroup: Option<Expr>,
    stack: Option<Expr>,
}

impl Parse for Options {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let mut options = Self::default();
        while !input.is_empty() {
            if input.peek(Token![for]) {
                options.choices.push(input.parse()?);
            } else {
                options.parse_setting(input)?;
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        match &options.workgroup {
            Some(size) if options.single => refuse(
                size,
                "a `single` kernel is one work-item; leave out `workgroup`",
            ),
            Some(size) if !(1..=3).contains(&axes(size).len()) => {
                refuse(size, "a workgroup has one, two or three axes")
            }
            _ => Ok(options),
        }
    }
}

fn axes(size: &Expr) -> Vec<&Expr> {
    match size {
        Expr::Group(group) => axes(&group.expr),
        Expr::Array(array) => array.elems.iter().collect(),
        only => vec![only],
    }
}

impl Options {
    fn parse_setting(&mut self, input: ParseStream<'_>) -> syn::Result<()> {
        let name = Ident::parse_any(input)?;
        let value = || input.parse::<Token![=]>().and_then(|_| input.parse());
        let is_repeated = match name.to_string().as_str() {
            "single" => std::mem::replace(&mut self.single, true),
            "extern" => {
                if input.parse::<Option<Token![=]>>()?.is_some() {
                    self.symbol = Some(input.parse::<LitStr>()?.value());
                }
                std::mem::replace(&mut self.is_foreign, true)
            }
            "workgroup" => self.workgroup.replace(value()?).is_some(),
            "stack" => self.stack.replace(value()?).is_some(),
            _ => {
                let known =
                    "`single`, `extern`, `workgroup = SIZE`, `stack = BYTES` and `for T in [A, B]`";
                return refuse(name, format!("the options of `#[kernel]` are {known}"));
            }
        };
        if is_repeated {
            return refuse(&name, format!("`{name}` is given twice"));
        }
        Ok(())
    }

    /// The constant expression for the kernel's `Attributes`, unless it has none.
    pub(crate) fn attributes(&self) -> Option<TokenStream> {
        let span = self.workgroup.as_ref().or(self.stack.as_ref())?.span();
        let workgroup = self.workgroup.as_ref().map(|size| {
            let given = axes(size).into_iter().map(|axis| quote!((#axis) as u64));
            let all = given.chain(std::iter::repeat(quote!(1))).take(3);
            quote_spanned!(span=> .with_workgroup([#(#all),*]))
        });
        let stack = self.stack.as_ref().map(|bytes| {
            let bytes = quote!((#bytes) as u64);
            quote_spanned!(span=> .with_stack(#bytes))
        });
        Some(quote_spanned!(span=> ::aqlrt_device::__private::Attributes::NONE #workgroup #stack))
    }
}
