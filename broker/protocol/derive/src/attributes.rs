//! Reads `#[wire(...)]`.

use syn::meta::ParseNestedMeta;
use syn::{Attribute, Expr, LitInt};

#[derive(Default)]
pub struct FieldOptions {
    pub versions: Option<Expr>,
    pub nullable: Option<Expr>,
    pub tag: Option<u32>,
    pub default: Option<Expr>,
}

pub fn field(attributes: &[Attribute]) -> syn::Result<FieldOptions> {
    let mut options = FieldOptions::default();
    each_option(attributes, |option| {
        if option.path.is_ident("versions") {
            options.versions = Some(option.value()?.parse()?);
        } else if option.path.is_ident("nullable") {
            options.nullable = Some(option.value()?.parse()?);
        } else if option.path.is_ident("tag") {
            options.tag = Some(option.value()?.parse::<LitInt>()?.base10_parse()?);
        } else if option.path.is_ident("default") {
            options.default = Some(option.value()?.parse()?);
        } else {
            return Err(option.error("expected `versions`, `nullable`, `tag` or `default`"));
        }
        Ok(())
    })?;
    Ok(options)
}

pub fn flexible(attributes: &[Attribute]) -> syn::Result<Option<Expr>> {
    only_option(attributes, "flexible")
}

pub fn code(attributes: &[Attribute]) -> syn::Result<Option<i16>> {
    only_option::<LitInt>(attributes, "code")?.map(|code| code.base10_parse()).transpose()
}

fn only_option<T: syn::parse::Parse>(attributes: &[Attribute], name: &str) -> syn::Result<Option<T>> {
    let mut value = None;
    each_option(attributes, |option| {
        if !option.path.is_ident(name) {
            return Err(option.error(format!("expected `{name}`")));
        }
        value = Some(option.value()?.parse()?);
        Ok(())
    })?;
    Ok(value)
}

fn each_option(
    attributes: &[Attribute],
    mut read: impl FnMut(ParseNestedMeta) -> syn::Result<()>,
) -> syn::Result<()> {
    attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("wire"))
        .try_for_each(|attribute| attribute.parse_nested_meta(&mut read))
}
