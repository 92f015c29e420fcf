//! A struct is its untagged fields in order, then, in flexible versions, its tagged fields by rising tag.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DataStruct, Error, Ident, Type};

use crate::Parts;
use crate::attributes::{self, FieldOptions};

struct Field<'a> {
    name: &'a Ident,
    ty: &'a Type,
    options: FieldOptions,
}

pub fn parts(name: &Ident, data: &DataStruct) -> syn::Result<Parts> {
    let mut fields = Vec::new();
    for field in &data.fields {
        let name = field.ident.as_ref().ok_or_else(|| Error::new_spanned(field, "fields need names"))?;
        fields.push(Field { name, ty: &field.ty, options: attributes::field(&field.attrs)? });
    }
    let mut tagged = BTreeMap::new();
    for field in &fields {
        if field.options.tag.is_some_and(|tag| tagged.insert(tag, field).is_some()) {
            return Err(Error::new_spanned(field.name, "another field has this tag"));
        }
    }
    let (default, names) = (default(name, &fields), fields.iter().map(|field| field.name));
    Ok(Parts {
        encode: encode(&fields, &tagged),
        decode: decode(&fields, &tagged),
        beside: quote!(#default ::klamm_protocol::wire_fields!(#name: #(#names)*);),
    })
}

fn encode(fields: &[Field], tagged: &BTreeMap<u32, &Field>) -> TokenStream {
    let untagged = fields.iter().filter(|field| field.options.tag.is_none()).map(|field| {
        let write = field.write();
        match &field.options.versions {
            Some(versions) => quote!(if matches!(out.version(), (#versions)) { #write; }),
            None => quote!(#write;),
        }
    });
    let tags = tagged.iter().map(|(tag, field)| {
        let (name, ty, default) = (field.name, field.ty, field.default());
        let in_version = field.options.versions.as_ref().map(|v| quote!(matches!(out.version(), (#v)) &&));
        quote!((#tag, (#in_version <#ty as PartialEq>::ne(&self.#name, &#default)).then_some(&self.#name)))
    });
    let tags = if tagged.is_empty() { quote!(out.no_tags()) } else { quote!(out.tags(&[#(#tags),*])) };
    quote!(#(#untagged)* #tags;)
}

fn decode(fields: &[Field], tagged: &BTreeMap<u32, &Field>) -> TokenStream {
    let values = fields.iter().map(|field| {
        let (name, read, default) = (field.name, field.read(), field.default());
        match (&field.options.tag, &field.options.versions) {
            (Some(_), _) => quote!(#name: #default),
            (None, Some(v)) => quote!(#name: if matches!(input.version(), (#v)) { #read } else { #default }),
            (None, None) => quote!(#name: #read),
        }
    });
    if tagged.is_empty() {
        return quote! {
            let value = Self { #(#values),* };
            input.skip_tags()?;
            Ok(value)
        };
    }
    let arms = tagged.iter().map(|(tag, field)| {
        let (name, read) = (field.name, field.read());
        let guard = field.options.versions.as_ref().map(|v| quote!(if matches!(input.version(), (#v))));
        quote!(#tag #guard => value.#name = #read)
    });
    quote! {
        let mut value = Self { #(#values),* };
        input.tags(&mut |tag, input| {
            match tag {
                #(#arms,)*
                _ => {}
            }
            Ok(())
        })?;
        Ok(value)
    }
}

fn default(name: &Ident, fields: &[Field]) -> TokenStream {
    if fields.iter().all(|field| field.options.default.is_none()) {
        return quote!();
    }
    let names = fields.iter().map(|field| field.name);
    let defaults = fields.iter().map(Field::default);
    quote! {
        #[automatically_derived]
        impl ::core::default::Default for #name {
            fn default() -> Self {
                Self { #(#names: #defaults),* }
            }
        }
    }
}

impl Field<'_> {
    fn write(&self) -> TokenStream {
        let name = self.name;
        match &self.options.nullable {
            Some(versions) => quote!(out.nullable_if(matches!(out.version(), (#versions)), &self.#name)),
            None => quote!(::klamm_protocol::Wire::encode(&self.#name, out)),
        }
    }

    fn read(&self) -> TokenStream {
        match &self.options.nullable {
            Some(versions) => quote!(input.nullable_if(matches!(input.version(), (#versions)))?),
            None => quote!(::klamm_protocol::Wire::decode(input)?),
        }
    }

    fn default(&self) -> TokenStream {
        match &self.options.default {
            Some(value) => quote!(#value),
            None => quote!(::core::default::Default::default()),
        }
    }
}
