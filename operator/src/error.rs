/// A call to the Kubernetes API that failed.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action}: {}", cause(.source))]
pub struct Error {
    action: String,
    source: Box<kube::Error>,
}

impl Error {
    /// For `map_err`.
    pub fn during(action: impl Into<String>) -> impl FnOnce(kube::Error) -> Error {
        move |source| Error { action: action.into(), source: Box::new(source) }
    }

    /// Whether the API server understood and said no, so that trying again will not help by itself.
    pub fn is_refusal(&self) -> bool {
        matches!(&*self.source, kube::Error::Api(status) if matches!(status.code, 400 | 403 | 422))
    }
}

fn cause(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => other.to_string(),
    }
}
