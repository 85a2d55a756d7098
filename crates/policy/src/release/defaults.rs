//! What the API server adds to a pod template and leaves out of it, by the name of the type.

use tidegate_cel::Value::{self, Int, Map, Str};

use super::image;

/// The fields of the type `owner` that have a fixed default.
pub fn of(owner: &str) -> &'static [(&'static str, Value<'static>)] {
    match owner {
        "PodSpec" => &[
            ("dnsPolicy", Str("ClusterFirst")),
            ("restartPolicy", Str("Always")),
            ("schedulerName", Str("default-scheduler")),
            ("securityContext", Map(&[])),
            ("terminationGracePeriodSeconds", Int(30)),
        ],
        "Container" | "EphemeralContainer" => &[
            ("resources", Map(&[])),
            ("terminationMessagePath", Str("/dev/termination-log")),
            ("terminationMessagePolicy", Str("File")),
        ],
        "ContainerPort" => &[("protocol", Str("TCP"))],
        "Probe" => &[
            ("failureThreshold", Int(3)),
            ("periodSeconds", Int(10)),
            ("successThreshold", Int(1)),
            ("timeoutSeconds", Int(1)),
        ],
        "HTTPGetAction" => &[("path", Str("/")), ("scheme", Str("HTTP"))],
        "GRPCAction" => &[("service", Str(""))],
        "ObjectFieldSelector" => &[("apiVersion", Str("v1"))],
        "ResourceFieldSelector" => &[("divisor", Str("0"))],
        "ConfigMapVolumeSource"
        | "DownwardAPIVolumeSource"
        | "ProjectedVolumeSource"
        | "SecretVolumeSource" => &[("defaultMode", Int(0o644))],
        "HostPathVolumeSource" => &[("type", Str(""))],
        "ServiceAccountTokenProjection" => &[("expirationSeconds", Int(3600))],
        "PersistentVolumeClaimTemplate" => &[("metadata", Map(&[]))],
        "PersistentVolumeClaimSpec" => &[("volumeMode", Str("Filesystem"))],
        _ => &[],
    }
}

pub fn pull_policy(reference: &str) -> &'static str {
    match image::version(reference) {
        "latest" => "Always",
        _ => "IfNotPresent",
    }
}

/// Whether Go holds this flag or number without a pointer, so that false or 0 is dropped.
pub fn drops_zero(owner: &str, key: &str) -> bool {
    match key {
        "readOnly" => !matches!(owner, "CSIVolumeSource" | "AzureDiskVolumeSource"),
        "terminationGracePeriodSeconds" => false,
        _ if owner == "Probe" => true,
        "hostIPC" | "hostNetwork" | "hostPID" | "hostPort" | "minReadySeconds" | "nodePort" => true,
        "paused" | "publishNotReadyAddresses" | "stdin" | "stdinOnce" | "tty" => true,
        _ => false,
    }
}

/// Whether Go holds this text behind a pointer, so that "" is kept.
pub fn keeps_empty_text(owner: &str, key: &str) -> bool {
    matches!(
        (owner, key),
        (
            "PersistentVolumeClaimSpec",
            "storageClassName" | "volumeAttributesClassName"
        )
    )
}
