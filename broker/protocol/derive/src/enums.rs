//! An enum is the int16 code of its variant, then the variant's value if it has one.

use std::collections::BTreeSet;

use quote::quote;
use syn::{DataEnum, Error, Fields, Ident};

use crate::{Parts, attributes};

pub fn parts(name: &Ident, data: &DataEnum) -> syn::Result<Parts> {
    let wire = quote!(::klamm_protocol::Wire);
    let mut codes = BTreeSet::new();
    let (mut writes, mut reads) = (Vec::new(), Vec::new());
    for variant in &data.variants {
        let ident = &variant.ident;
        let Some(code) = attributes::code(&variant.attrs)?.filter(|code| codes.insert(*code)) else {
            return Err(Error::new_spanned(ident, "each variant needs a `#[wire(code = N)]` of its own"));
        };
        match &variant.fields {
            Fields::Unit => {
                writes.push(quote!(Self::#ident => #wire::encode(&#code, out)));
                reads.push(quote!(#code => Ok(Self::#ident)));
            }
            Fields::Unnamed(fields) if fields.unnamed.len() == 1 => {
                writes.push(quote!(Self::#ident(value) => {
                    #wire::encode(&#code, out);
                    #wire::encode(value, out);
                }));
                reads.push(quote!(#code => #wire::decode(input).map(Self::#ident)));
            }
            _ => return Err(Error::new_spanned(ident, "a variant holds nothing, or one unnamed value")),
        }
    }
    let of = name.to_string();
    Ok(Parts {
        encode: quote!(match self { #(#writes,)* }),
        decode: quote! {
            match <i16 as #wire>::decode(input)? {
                #(#reads,)*
                code => Err(::klamm_protocol::DecodeError::UnknownVariant { of: #of, code }),
            }
        },
        beside: quote!(),
    })
}
