use super::*;

const NOW: &str = "2026-03-02T10:00:00.5Z";

/// The object once patched, and the warnings. A second pass must find nothing to do.
fn stamped(kind: &str, mut object: Value, old: Option<Value>) -> (Value, Vec<String>) {
    let stamp = |object: &Value, later| {
        let write = Write {
            group: match kind {
                "GateOverride" => "tidegate.io",
                "GitRepo" => fleet::GROUP,
                _ => "kardinal.io",
            },
            kind,
            object,
            old: old.as_ref(),
            user: &User {
                name: "dev".into(),
                groups: vec!["staff".into()],
            },
        };
        write.stamp(NOW.parse::<Timestamp>().unwrap() + SignedDuration::from_secs(later))
    };
    let (patch, warnings) = stamp(&object, 0);
    json_patch::patch(&mut object, &patch).unwrap();
    assert_eq!(stamp(&object, 3).0, Patch::default());
    (object, warnings)
}

fn by(author: &str) -> Value {
    json!({"metadata": {"annotations": {keys::CREATED_BY: author}}})
}

#[test]
fn stamps_apply_to_any_shape_of_metadata_and_keep_other_keys() {
    let stamps = [
        (keys::APP.to_owned(), Some("cart".to_owned())),
        (keys::DEPLOYED_BY.to_owned(), None),
    ];
    let ours = json!({keys::APP: "cart"});
    let cases = [
        (json!({}), ours.clone()),
        (json!({"metadata": null}), ours.clone()),
        (json!({"metadata": {"annotations": null}}), ours.clone()),
        (json!({"metadata": {"annotations": {}}}), ours),
        (
            json!({"metadata": {"annotations": {"a/~b": "x", keys::APP: "y", keys::DEPLOYED_BY: "z"}}}),
            json!({"a/~b": "x", keys::APP: "cart"}),
        ),
    ];
    for (mut object, annotations) in cases {
        let patch = workload(&object.to_string(), &stamps).unwrap();
        json_patch::patch(&mut object, &patch).unwrap();
        assert_eq!(object, json!({"metadata": {"annotations": annotations}}));
        assert!(workload(&object.to_string(), &stamps).unwrap().is_empty());
    }
}

#[test]
fn a_bundle_gets_its_pipeline_and_its_real_author() {
    let mut bundle = by("someone-else");
    bundle["spec"] = json!({"pipeline": "shop"});
    let metadata = &stamped("Bundle", bundle, None).0["metadata"];
    assert_eq!(metadata["labels"], json!({keys::PIPELINE: "shop"}));
    assert_eq!(metadata["annotations"], json!({keys::CREATED_BY: "dev"}));
}

#[test]
fn an_update_keeps_the_stored_author_or_the_lack_of_one() {
    for written in [json!({}), by("dev")] {
        let kept = stamped("GateOverride", written, Some(by("oncall"))).0;
        assert_eq!(kept, by("oncall"));
    }
    let unsigned = stamped("GateOverride", by("dev"), Some(json!({}))).0;
    assert_eq!(unsigned, json!({"metadata": {"annotations": {}}}));
}

#[test]
fn only_new_or_changed_inline_overrides_are_signed_by_the_writer() {
    let entry = |expiry: &str, signature: Option<(&str, &str)>| match signature {
        Some((by, at)) => {
            json!({"reason": "fix", "expiresAt": expiry, "createdBy": by, "createdAt": at})
        }
        None => json!({"reason": "fix", "expiresAt": expiry}),
    };
    let gate = |entry: Value| json!({"spec": {"overrides": [entry]}});
    let stored = Some(("oncall", "2026-03-01T00:00:00Z"));
    let writer = Some(("dev", "2026-03-02T10:00:00Z"));
    let backdated = Some(("dev", "2020-01-01T00:00:00Z"));
    let cases = [
        ("noon", stored, stored),
        ("noon", None, stored),
        ("noon", writer, stored),
        ("midnight", None, writer),
        ("midnight", stored, writer),
        ("midnight", backdated, writer),
    ];
    for (expiry, written, expected) in cases {
        let old = gate(entry("noon", stored));
        let (after, _) = stamped("PolicyGate", gate(entry(expiry, written)), Some(old));
        assert_eq!(after, gate(entry(expiry, expected)), "{expiry} {written:?}");
    }
}

#[test]
fn a_list_moves_to_the_annotation_and_a_plain_label_clears_it() {
    let gate = |label: Option<&str>, annotation: Option<&str>| {
        let mut gate = json!({"metadata": {"labels": {}, "annotations": {}}});
        set(&mut gate, LABELS, keys::APPLIES_TO, label);
        set(&mut gate, ANNOTATIONS, keys::APPLIES_TO, annotation);
        gate
    };
    let cases = [
        (gate(Some("a,b"), None), gate(None, Some("a,b")), "moved"),
        (gate(Some("*"), Some("c")), gate(None, Some("*")), "moved"),
        (
            gate(Some("a"), Some("a,b")),
            gate(Some("a"), None),
            "removed",
        ),
        (gate(None, Some("a,b")), gate(None, Some("a,b")), ""),
        (gate(Some("a"), None), gate(Some("a"), None), ""),
    ];
    for (written, expected, warning) in cases {
        let (after, warnings) = stamped("PolicyGate", written, None);
        assert_eq!(after, expected);
        assert_eq!(warnings.concat().split(' ').next(), Some(warning));
    }
}

#[test]
fn objects_of_the_wrong_shape_are_left_for_the_validator() {
    let odd = [
        json!(7),
        json!([]),
        json!({"spec": {"overrides": [1, null]}}),
    ];
    for object in odd {
        assert_eq!(stamped("PolicyGate", object.clone(), None).0, object);
    }
    assert_eq!(stamped("Bundle", json!("text"), None).0, "text");
}

#[test]
fn the_author_of_a_source_is_whoever_last_changed_its_spec() {
    let repo = |branch: &str, author: &str| json!({"metadata": {"annotations": {keys::CHANGED_BY: author}}, "spec": {"branch": branch}});
    let writer = r#"{"groups":["staff"],"username":"dev"}"#;
    let stored = || Some(repo("main", "earlier"));
    assert_eq!(
        stamped("GitRepo", repo("main", "forged"), None).0,
        repo("main", writer)
    );
    assert_eq!(
        stamped("GitRepo", repo("next", "earlier"), stored()).0,
        repo("next", writer)
    );
    assert_eq!(
        stamped("GitRepo", repo("main", "forged"), stored()).0,
        repo("main", "earlier")
    );
}
