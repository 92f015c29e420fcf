//! What the volume claims say about a cluster. They outlive its resource, and so they have the last word.

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;

use super::Finding;
use crate::manifests::Names;
use crate::manifests::stateful_set::FIRST_VOTERS_ANNOTATION;
use crate::quantity;
use crate::resource::Storage;

pub struct Volumes<'a> {
    /// By ordinal.
    claims: Vec<(i32, &'a PersistentVolumeClaim)>,
}

impl<'a> Volumes<'a> {
    pub fn new(names: &Names, claims: &'a [PersistentVolumeClaim]) -> Volumes<'a> {
        let kept = claims.iter().filter(|claim| claim.metadata.deletion_timestamp.is_none());
        let mut claims: Vec<_> =
            kept.filter_map(|claim| Some((names.claim_ordinal(&claim.name_any())?, claim))).collect();
        claims.sort_by_key(|(ordinal, _)| *ordinal);
        Volumes { claims }
    }

    /// How many brokers it takes to serve every volume.
    pub fn brokers(&self) -> i32 {
        self.claims.last().map_or(0, |(ordinal, _)| ordinal + 1)
    }

    pub fn first_voters(&self) -> Option<i32> {
        self.claims.iter().find_map(|(_, claim)| first_voters(claim))
    }

    pub fn largest_size(&self) -> Option<&'a str> {
        self.claims.iter().filter_map(|(_, claim)| size(claim)).max_by_key(|size| quantity::millis(size))
    }

    /// The first claim that is not what the spec asks for. A larger one is fine.
    pub fn mismatch(&self, wanted: &Storage) -> Option<Finding> {
        self.claims.iter().find_map(|(_, claim)| {
            let name = claim.name_any();
            let class = claim.spec.as_ref()?.storage_class_name.as_deref().unwrap_or_default();
            if let Some(wanted) = wanted.storage_class_name.as_deref().filter(|wanted| *wanted != class) {
                let message = format!(
                    "claim {name} has storage class {class:?}, not {wanted:?}, and data is not moved between classes; \
                     create this resource again with the claim's class"
                );
                return Some(Finding::new("StorageClassDiffers", message));
            }
            let size = size(claim).filter(|size| quantity::millis(size) < quantity::millis(&wanted.size))?;
            let message = format!(
                "claim {name} requests {size}, less than storage.size {}, and the operator does not enlarge volumes; \
                 raise the claim's request yourself, or restore storage.size",
                wanted.size
            );
            Some(Finding::new("ResizeUnsupported", message))
        })
    }
}

pub fn first_voters(claim: &PersistentVolumeClaim) -> Option<i32> {
    claim.annotations().get(FIRST_VOTERS_ANNOTATION)?.parse().ok().filter(|count| matches!(count, 1 | 3 | 5))
}

fn size(claim: &PersistentVolumeClaim) -> Option<&str> {
    Some(&claim.spec.as_ref()?.resources.as_ref()?.requests.as_ref()?.get("storage")?.0)
}
