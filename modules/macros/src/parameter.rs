//! One field or function parameter, with its `#[arg(...)]` options.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, Expr, ExprLit, Lit, LitStr, Token, Type};

pub struct Parameter {
    /// Its name, then its aliases.
    names: Vec<String>,
    about: String,
    ty: Type,
    source: Source,
}

enum Source {
    Required,
    /// With the type's own default, or the one given.
    Optional(Option<Expr>),
    Rest,
    Extra,
    Flatten,
}

impl Parameter {
    pub fn new(name: &impl ToTokens, ty: &Type, attributes: &[Attribute]) -> syn::Result<Self> {
        let name = name.to_token_stream().to_string();
        let name = name.trim_start_matches("mut ").trim_start_matches("r#").trim_start_matches('_');
        let mut names = vec![name.to_owned()];
        let mut source = if is_named(ty, "Option") { Source::Optional(None) } else { Source::Required };
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("arg")) {
            attribute.parse_nested_meta(|option| {
                match option.path.to_token_stream().to_string().as_str() {
                    "name" => names[0] = option.value()?.parse::<LitStr>()?.value(),
                    "alias" => names.push(option.value()?.parse::<LitStr>()?.value()),
                    "default" if option.input.peek(Token![=]) => {
                        source = Source::Optional(Some(option.value()?.parse()?));
                    }
                    "default" => source = Source::Optional(None),
                    "rest" => source = Source::Rest,
                    "extra" => source = Source::Extra,
                    "flatten" => source = Source::Flatten,
                    _ => return Err(option.error("unknown option")),
                }
                Ok(())
            })?;
        }
        Ok(Self { names, about: doc_text(attributes), ty: ty.clone(), source })
    }

    /// An expression that takes its value out of `given`.
    pub fn binding(&self) -> TokenStream {
        let Self { names, ty, .. } = self;
        let names = quote!(&[#(#names),*]);
        match &self.source {
            Source::Required => quote!(given.required(#names)?),
            Source::Optional(None) => quote!(given.optional::<#ty>(#names)?.unwrap_or_default()),
            Source::Optional(Some(Expr::Lit(ExprLit { lit: Lit::Str(text), .. }))) => {
                quote!(given.or_text(#names, #text)?)
            }
            Source::Optional(Some(default)) => quote!(given.optional(#names)?.unwrap_or(#default)),
            Source::Rest => quote!(given.rest(#names)?),
            Source::Extra => quote!(given.extra()),
            Source::Flatten => quote!(<#ty as crate::arguments::Arguments>::bind(given)?),
        }
    }

    /// Its `Member` of the signature.
    pub fn description(&self) -> TokenStream {
        let Self { names, about, ty, .. } = self;
        let need = match &self.source {
            Source::Required => quote!(Required),
            Source::Optional(None) if is_named(ty, "bool") => quote!(Optional(Some("false"))),
            Source::Optional(None) => quote!(Optional(None)),
            Source::Optional(Some(default)) => quote!(Optional(Some(stringify!(#default)))),
            Source::Rest => quote!(Rest),
            Source::Extra => quote!(Extra),
            Source::Flatten => {
                return quote!(crate::arguments::Member::Group(&<#ty as crate::arguments::Arguments>::SIGNATURE));
            }
        };
        quote! {
            crate::arguments::Member::One(crate::arguments::Parameter {
                names: &[#(#names),*],
                about: #about,
                need: crate::arguments::Need::#need,
            })
        }
    }
}

pub fn is_named(ty: &Type, name: &str) -> bool {
    matches!(ty, Type::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == name))
}

/// The text of the `///` comments.
pub fn doc_text(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter(|attribute| attribute.path().is_ident("doc")).filter_map(|doc| {
        match &doc.meta.require_name_value().ok()?.value {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value().trim().to_owned()),
            _ => None,
        }
    });
    lines.collect::<Vec<_>>().join("\n")
}
