//! What functions and argument structs have in common.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::meta::ParseNestedMeta;
use syn::{Attribute, LitStr};

use crate::parameter::{Parameter, doc_text};

pub struct Signature {
    about: String,
    lenient: bool,
    lacks: String,
    pub parameters: Vec<Parameter>,
}

impl Signature {
    pub fn new(attributes: &[Attribute]) -> Self {
        Self { about: doc_text(attributes), lenient: false, lacks: String::new(), parameters: Vec::new() }
    }

    pub fn set(&mut self, option: &ParseNestedMeta) -> syn::Result<()> {
        match option.path.to_token_stream().to_string().as_str() {
            "lenient" => self.lenient = true,
            "lacks" => self.lacks = option.value()?.parse::<LitStr>()?.value(),
            _ => return Err(option.error("unknown option")),
        }
        Ok(())
    }
}

impl ToTokens for Signature {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { about, lenient, parameters, .. } = self;
        let lacks = self.lacks.split_whitespace();
        let members = parameters.iter().map(Parameter::description);
        tokens.extend(quote! {
            crate::arguments::Signature {
                about: #about,
                lenient: #lenient,
                lacks: &[#(#lacks),*],
                members: &[#(#members),*],
            }
        });
    }
}
