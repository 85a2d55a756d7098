//! Tells git's failures apart by what it prints, since it exits with the same code for all of them.
//! It runs with `LC_ALL=C`, so the text is never translated.

use super::error::Error;

/// Why a command that talks to the host failed. `what` names the ref that was asked for.
pub(super) fn remote_error(stderr: String, what: &str) -> Error {
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| stderr.contains(phrase));
    if has(&["couldn't find remote ref"]) {
        Error::Missing(what.into())
    } else if has(&[
        "could not read Username",
        "could not read Password",
        "Authentication failed",
        "error: 401",
        "error: 403",
    ]) {
        Error::Denied
    } else if has(&[
        "' not found",
        "error: 404",
        "not valid: is this a git repository",
    ]) {
        Error::NoRepository
    } else if has(&["error: 30"]) {
        Error::Redirect
    } else {
        Error::Unreachable(stderr)
    }
}

/// Whether the host can only send a whole history, as one that serves plain files does.
pub(super) fn lacks_shallow_fetch(stderr: &str) -> bool {
    stderr.contains("does not support shallow")
}

/// Why a push was rejected: a race with another writer, or the host's own rules.
pub(super) fn push_error(message: String) -> Error {
    const RACES: [&str; 5] = [
        "[rejected]",
        "cannot lock ref",
        "failed to update ref",
        "incorrect old value",
        "reference already exists",
    ];
    if RACES.iter().any(|phrase| message.contains(phrase)) {
        Error::Moved
    } else {
        Error::Rejected(message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_failure_of_a_fetch_has_its_error() {
        let error = |stderr: &str| remote_error(format!("fatal: {stderr}"), "branch");
        assert!(matches!(
            error("couldn't find remote ref refs/heads/a"),
            Error::Missing(_)
        ));
        assert!(matches!(
            error("could not read Username for 'http://git.test'"),
            Error::Denied
        ));
        assert!(matches!(
            error("repository 'http://git.test/a/' not found"),
            Error::NoRepository
        ));
        assert!(matches!(
            error("The requested URL returned error: 301"),
            Error::Redirect
        ));
        assert!(matches!(
            error("The requested URL returned error: 502"),
            Error::Unreachable(_)
        ));
    }

    #[test]
    fn a_lost_race_is_not_a_rejection() {
        assert!(matches!(
            push_error("[rejected] (fetch first)".into()),
            Error::Moved
        ));
        let declined = push_error("[remote rejected] (pre-receive hook declined)".into());
        assert!(matches!(declined, Error::Rejected(_)));
    }
}
