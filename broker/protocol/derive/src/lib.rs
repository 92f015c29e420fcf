//! The derive behind Kafka's wire messages. `klamm_protocol::Wire` documents its attributes.

mod attributes;
mod enums;
mod structs;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Error, parse_macro_input};

#[proc_macro_derive(Wire, attributes(wire))]
pub fn derive_wire(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    expand(&input).unwrap_or_else(Error::into_compile_error).into()
}

/// What a struct or an enum contributes to its implementation.
struct Parts {
    encode: TokenStream,
    decode: TokenStream,
    beside: TokenStream,
}

fn expand(input: &DeriveInput) -> syn::Result<TokenStream> {
    let name = &input.ident;
    let Parts { encode, decode, beside } = match &input.data {
        Data::Struct(data) => structs::parts(name, data)?,
        Data::Enum(data) => enums::parts(name, data)?,
        Data::Union(_) => return Err(Error::new_spanned(name, "a union has no wire form")),
    };
    let flexible = attributes::flexible(&input.attrs)?.map(|versions| {
        quote! {
            fn is_flexible(version: i16) -> bool {
                matches!(version, (#versions))
            }
        }
    });
    Ok(quote! {
        #[automatically_derived]
        impl ::klamm_protocol::Wire for #name {
            #flexible

            fn encode(&self, out: &mut ::klamm_protocol::Encoder<'_>) {
                #encode
            }

            fn decode(
                input: &mut ::klamm_protocol::Decoder<'_>,
            ) -> ::core::result::Result<Self, ::klamm_protocol::DecodeError> {
                #decode
            }
        }

        #beside
    })
}
