use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;

use super::Names;

/// Has no owner, like the volumes, so that clients go on trusting a cluster whose resource is re-created.
pub fn authority(names: &Names, files: Vec<(&str, &str)>) -> Secret {
    let mut secret = secret(names, names.authority_secret(), files);
    secret.metadata.owner_references = None;
    secret
}

pub fn certificate(names: &Names, files: Vec<(&str, &str)>, annotations: BTreeMap<String, String>) -> Secret {
    let mut secret = secret(names, names.certificate_secret(), files);
    secret.metadata.annotations = Some(annotations);
    secret
}

fn secret(names: &Names, name: String, files: Vec<(&str, &str)>) -> Secret {
    let data = files.into_iter().map(|(file, text)| (file.to_owned(), ByteString(text.into()))).collect();
    Secret { metadata: names.metadata(name), data: Some(data), ..Default::default() }
}

pub fn file<'a>(secret: &'a Secret, name: &str) -> Option<&'a str> {
    str::from_utf8(&secret.data.as_ref()?.get(name)?.0).ok().filter(|text| !text.trim().is_empty())
}
