//! Turns one declaration of a function or state into its argument checks and its documentation.
//!
//! The generated code is for `brine-modules` alone. Both macros take `///` comments as help text, and these
//! options in `#[arg(...)]` on a field or parameter:
//!
//! | option | meaning |
//! | --- | --- |
//! | `default`, `default = EXPR` | The value when none is given. An `Option` needs neither. |
//! | `name = "type"`, `alias = "old"` | Salt's names for it, where they differ from the Rust one. |
//! | `rest` | The positional arguments that are left, as a `Vec`: Python's `*args`. |
//! | `extra` | The named arguments that are left, as a `Map`: Python's `**kwargs`. It comes last. |
//! | `flatten` | The fields of another `Arguments` struct. |

mod parameter;
mod signature;

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{FnArg, ItemFn, ItemStruct, LitStr, ReturnType, Type, parse_macro_input};

use parameter::{Parameter, is_named};
use signature::Signature;

/// Makes a struct the arguments of a state, or a group of arguments that several declarations share.
///
/// `#[arguments(lenient)]` warns of unknown arguments instead of refusing them, for where Salt takes any.
/// `#[arguments(lacks = "a b")]` names arguments of Salt's that are always refused.
#[proc_macro_derive(Arguments, attributes(arg, arguments))]
pub fn arguments(item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let item = parse_macro_input!(item as ItemStruct);
    expand_arguments(&item).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Declares an execution function, and a constant for the table under its name in capitals.
///
/// It may take a `&Context` first, and returns something `Into<Value>`, or a `Result` of that. Options:
/// `name = "x"`, `alias = "y"`, `outputter = "highstate"`, `reads_content`, `lenient`, `lacks = "a b"`, and
/// one of `quick`, `read_only` and `control`, which are the variants of `Effect`.
#[proc_macro_attribute]
pub fn function(options: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let item = parse_macro_input!(item as ItemFn);
    expand_function(options.into(), item).unwrap_or_else(syn::Error::into_compile_error).into()
}

fn expand_arguments(item: &ItemStruct) -> syn::Result<TokenStream> {
    let mut signature = Signature::new(&item.attrs);
    for attribute in item.attrs.iter().filter(|attribute| attribute.path().is_ident("arguments")) {
        attribute.parse_nested_meta(|option| signature.set(&option))?;
    }
    for field in &item.fields {
        signature.parameters.push(Parameter::new(&field.ident, &field.ty, &field.attrs)?);
    }
    let name = &item.ident;
    let fields = item.fields.members();
    let values = signature.parameters.iter().map(Parameter::binding);
    Ok(quote! {
        impl crate::arguments::Arguments for #name {
            const SIGNATURE: crate::arguments::Signature = #signature;

            fn bind(given: &mut crate::arguments::Given) -> crate::Result<Self> {
                Ok(Self { #(#fields: #values),* })
            }
        }
    })
}

fn expand_function(options: TokenStream, mut item: ItemFn) -> syn::Result<TokenStream> {
    let mut signature = Signature::new(&item.attrs);
    let mut traits = Traits::default();
    let parser = syn::meta::parser(|option| traits.set(&option).unwrap_or_else(|| signature.set(&option)));
    syn::parse::Parser::parse2(parser, options)?;

    let mut values = Vec::new();
    for input in &mut item.sig.inputs {
        let FnArg::Typed(input) = input else { continue };
        if matches!(*input.ty, Type::Reference(_)) {
            values.push(quote!(context));
        } else {
            let parameter = Parameter::new(&input.pat, &input.ty, &std::mem::take(&mut input.attrs))?;
            values.push(parameter.binding());
            signature.parameters.push(parameter);
        }
    }

    let (visibility, function) = (&item.vis, &item.sig.ident);
    let plain_name = syn::ext::IdentExt::unraw(function).to_string();
    let constant = format_ident!("{}", plain_name.to_uppercase());
    let fallible = matches!(&item.sig.output, ReturnType::Type(_, output) if is_named(output, "Result"));
    let question_mark = fallible.then(|| quote!(?));
    let Traits { name, aliases, outputter, effect, reads_content } = traits;
    let name = name.map_or(plain_name, |name| name.value());
    let outputter = outputter.map_or(quote!(None), |outputter| quote!(Some(#outputter)));
    let effect = effect.unwrap_or(quote!(Changes));
    Ok(quote! {
        #[allow(clippy::too_many_arguments)] // Salt fixes how many there are.
        #item

        #visibility const #constant: crate::Function = crate::Function {
            name: #name,
            aliases: &[#(#aliases),*],
            signature: #signature,
            effect: crate::Effect::#effect,
            reads_content: #reads_content,
            outputter: #outputter,
            call: |context, given| Ok(#function(#(#values),*)#question_mark.into()),
        };
    })
}

/// What `#[function(...)]` says beside the signature.
#[derive(Default)]
struct Traits {
    name: Option<LitStr>,
    aliases: Vec<LitStr>,
    outputter: Option<LitStr>,
    effect: Option<TokenStream>,
    reads_content: bool,
}

impl Traits {
    /// `None` if the option is not one of these.
    fn set(&mut self, option: &syn::meta::ParseNestedMeta) -> Option<syn::Result<()>> {
        let text = || option.value()?.parse::<LitStr>();
        match option.path.to_token_stream().to_string().as_str() {
            "name" => return Some(text().map(|name| self.name = Some(name))),
            "alias" => return Some(text().map(|alias| self.aliases.push(alias))),
            "outputter" => return Some(text().map(|outputter| self.outputter = Some(outputter))),
            "quick" => self.effect = Some(quote!(Quick)),
            "read_only" => self.effect = Some(quote!(ReadOnly)),
            "control" => self.effect = Some(quote!(Control)),
            "reads_content" => self.reads_content = true,
            _ => return None,
        }
        Some(Ok(()))
    }
}
