//! Messages for users from libraries' errors, without the parts that only a programmer could use.

/// A YAML error's message, without the advice on the parser's options.
pub fn yaml(error: &serde_saphyr::Error) -> String {
    error.render_with_formatter(&serde_saphyr::UserMessageFormatter)
}

/// The API server's own message for an error. kube's would add a dump of the whole Status.
pub fn api_message(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) if !status.message.is_empty() => status.message.trim().into(),
        other => other.to_string(),
    }
}

/// The error and its causes, on one line.
pub fn chain(error: &anyhow::Error) -> String {
    let mut parts = Vec::new();
    for cause in error.chain() {
        if let Some(refusal @ kube::Error::Api(_)) = cause.downcast_ref() {
            parts.push(api_message(refusal));
            break;
        }
        parts.push(cause.to_string());
    }
    parts.join(": ")
}

#[cfg(test)]
mod tests {
    use kube::core::Status;

    #[test]
    fn a_refusal_is_told_once_and_without_its_fields() {
        let status = Status::failure("you may not", "Forbidden").with_code(403);
        let error = anyhow::Error::from(kube::Error::Api(status.boxed())).context("cannot list");
        assert_eq!(super::chain(&error), "cannot list: you may not");
    }
}
