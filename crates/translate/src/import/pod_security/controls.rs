//! The controls of the Pod Security Standards, as Kubernetes' Pod Security admission checks them.

use super::Level::{self, Baseline, Restricted};
use crate::cel::{Cel, list};
use Place::{Container, Pod};

pub(super) struct Control {
    /// As the standards name it.
    pub name: &'static str,
    /// As a ready-made gate's `params` do.
    pub key: &'static str,
    pub checks: &'static [Check],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Pod,
    Container,
}

/// One restricted field. In its CEL, `$` is the Pod's spec or a container.
#[derive(Clone, Copy)]
pub(super) struct Check {
    pub place: Place,
    pub level: Level,
    /// The minor version of Kubernetes that brought it.
    pub since: u32,
    /// Below its place. A `*` at the end stands for any further text.
    pub field: &'static str,
    /// The loops around the test, outermost first: each a range and a name.
    loops: &'static [(&'static str, &'static str)],
    /// The field's value as text.
    pub value: &'static str,
    rule: Rule,
    /// Whether a Pod for Windows is spared it.
    is_for_linux: bool,
    pub advice: &'static str,
}

#[derive(Clone, Copy)]
enum Rule {
    Holds(&'static str),
    /// The values that are allowed, in groups, each after the version that brought it.
    Among(&'static [(u32, &'static str)]),
}

impl Check {
    const fn new(
        place: Place,
        field: &'static str,
        value: &'static str,
        rule: Rule,
        advice: &'static str,
    ) -> Self {
        Self {
            place,
            level: Baseline,
            since: 0,
            field,
            loops: &[],
            value,
            rule,
            is_for_linux: false,
            advice,
        }
    }

    const fn on(self, place: Place) -> Self {
        Self { place, ..self }
    }

    const fn over(self, loops: &'static [(&'static str, &'static str)]) -> Self {
        Self { loops, ..self }
    }

    const fn since(self, since: u32) -> Self {
        Self { since, ..self }
    }

    const fn restricted(self) -> Self {
        Self {
            level: Restricted,
            ..self
        }
    }

    const fn for_linux(self) -> Self {
        Self {
            is_for_linux: true,
            ..self.restricted()
        }
    }

    pub(super) fn spell(&self, cel: &str) -> String {
        cel.replace(
            '$',
            if self.place == Pod {
                "release.podSpec"
            } else {
                "c"
            },
        )
    }

    /// Whether a Pod meets it, but for what is `spared`.
    pub(super) fn test(&self, version: u32, spared: Cel) -> Cel {
        let met = match self.rule {
            Rule::Holds(test) => Cel::Test(self.spell(test), format!("!({})", self.spell(test))),
            Rule::Among(groups) => {
                let groups = groups.iter().filter(|(since, _)| *since <= version);
                let words = Vec::from_iter(groups.flat_map(|(_, words)| words.split(' ')));
                match words[..] {
                    [_] => Cel::one_of(&self.spell(self.value), &words),
                    _ => Cel::compare(&self.spell(self.value), "in", &list(&words)),
                }
            }
        };
        let loops = self.loops.iter().rev();
        let mut test = loops.fold(met.or(spared), |body, (range, name)| {
            Cel::every(&self.spell(range), name, body)
        });
        if self.place == Container {
            test = Cel::every("release.containers", "c", test);
        }
        let is_on_windows = Cel::compare("release.podSpec.?os.name.orValue('')", "==", "'windows'");
        Cel::Constant(self.is_for_linux && version >= 25)
            .and(is_on_windows)
            .or(test)
    }
}

const fn forbidden(
    place: Place,
    field: &'static str,
    test: &'static str,
    advice: &'static str,
) -> Check {
    Check::new(place, field, "'true'", Rule::Holds(test), advice)
}

const EMPTY: Rule = Rule::Among(&[(0, "")]);
const VOLUMES: (&str, &str) = ("$.?volumes.orValue([])", "v");
const ADDED: &[(&str, &str)] = &[("$.?securityContext.capabilities.add.orValue([])", "name")];
const NAMESPACES: &str = "remove hostNetwork, hostPID and hostIPC";
const SE_LINUX: &str = "remove custom SELinux options";
const APP_ARMOR: &str = "remove the Unconfined AppArmor profile";
const NON_ROOT: &str = "set runAsNonRoot: true";
const PROFILES: Rule = Rule::Among(&[(0, " RuntimeDefault Localhost")]);

const HOST_PROCESS: Check = forbidden(
    Pod,
    "securityContext.windowsOptions.hostProcess",
    "!$.?securityContext.windowsOptions.hostProcess.orValue(false)",
    "remove hostProcess",
);
const APP_ARMOR_TYPE: Check = Check::new(
    Pod,
    "securityContext.appArmorProfile.type",
    "$.?securityContext.appArmorProfile.type.orValue('')",
    PROFILES,
    APP_ARMOR,
);
const SE_LINUX_TYPE: Check = Check::new(
    Pod,
    "securityContext.seLinuxOptions.type",
    "$.?securityContext.seLinuxOptions.type.orValue('')",
    Rule::Among(&[
        (0, " container_t container_init_t container_kvm_t"),
        (31, "container_engine_t"),
    ]),
    SE_LINUX,
);
const SE_LINUX_USER: Check = Check::new(
    Pod,
    "securityContext.seLinuxOptions.user",
    "$.?securityContext.seLinuxOptions.user.orValue('')",
    EMPTY,
    SE_LINUX,
);
const SE_LINUX_ROLE: Check = Check::new(
    Pod,
    "securityContext.seLinuxOptions.role",
    "$.?securityContext.seLinuxOptions.role.orValue('')",
    EMPTY,
    SE_LINUX,
);
const SECCOMP: Check = Check::new(
    Pod,
    "securityContext.seccompProfile.type",
    "$.?securityContext.seccompProfile.type.orValue('')",
    PROFILES,
    "remove the Unconfined seccomp profile",
);
const ROOT_USER: Check = Check::new(
    Pod,
    "securityContext.runAsUser",
    "'0'",
    Rule::Holds("$.?securityContext.runAsUser.orValue(1) != 0"),
    "remove runAsUser: 0",
)
.restricted()
.since(23);

pub(super) const CONTROLS: &[Control] = &[
    Control { name: "HostProcess", key: "hostProcess", checks: &[HOST_PROCESS, HOST_PROCESS.on(Container)] },
    Control {
        name: "Host Namespaces",
        key: "hostNamespaces",
        checks: &[
            forbidden(Pod, "hostNetwork", "!$.?hostNetwork.orValue(false)", NAMESPACES),
            forbidden(Pod, "hostPID", "!$.?hostPID.orValue(false)", NAMESPACES),
            forbidden(Pod, "hostIPC", "!$.?hostIPC.orValue(false)", NAMESPACES),
        ],
    },
    Control {
        name: "Privileged Containers",
        key: "privileged",
        checks: &[forbidden(Container, "securityContext.privileged", "!$.?securityContext.privileged.orValue(false)", "remove privileged")],
    },
    Control {
        name: "Capabilities",
        key: "capabilities",
        checks: &[
            Check::new(
                Container,
                "securityContext.capabilities.add",
                "name",
                Rule::Among(&[(0, "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT")]),
                "add no capability beyond a runtime's default ones",
            )
            .over(ADDED),
            Check::new(Container, "securityContext.capabilities.add", "name", Rule::Among(&[(0, "NET_BIND_SERVICE")]), "add no capability but NET_BIND_SERVICE")
                .over(ADDED)
                .for_linux()
                .since(22),
            Check::new(
                Container,
                "securityContext.capabilities.drop",
                "$.?securityContext.capabilities.drop.orValue([]).join(',')",
                Rule::Holds("'ALL' in $.?securityContext.capabilities.drop.orValue([])"),
                "drop ALL capabilities",
            )
            .for_linux()
            .since(22),
        ],
    },
    Control {
        name: "HostPath Volumes",
        key: "hostPathVolumes",
        checks: &[Check::new(Pod, "volumes[*].hostPath", "v.hostPath.path", Rule::Holds("!has(v.hostPath)"), "remove hostPath volumes").over(&[VOLUMES])],
    },
    Control {
        name: "Host Ports",
        key: "hostPorts",
        checks: &[Check::new(Container, "ports[*].hostPort", "string(p.hostPort)", Rule::Holds("p.?hostPort.orValue(0) == 0"), "remove hostPort")
            .over(&[("$.?ports.orValue([])", "p")])],
    },
    Control {
        name: "Host Probes / Lifecycle Hooks",
        key: "hostProbes",
        checks: &[Check::new(Container, "*", "a.?httpGet.host.or(a.?tcpSocket.host).orValue('')", EMPTY, "remove host from probes and hooks")
            .over(&[("[?$.?livenessProbe, ?$.?readinessProbe, ?$.?startupProbe, ?$.?lifecycle.postStart, ?$.?lifecycle.preStop]", "a")])
            .since(34)],
    },
    Control {
        name: "AppArmor",
        key: "appArmor",
        checks: &[
            APP_ARMOR_TYPE,
            APP_ARMOR_TYPE.on(Container),
            Check::new(
                Pod,
                "metadata.annotations*",
                "profile",
                Rule::Holds("!key.startsWith('container.apparmor.security.beta.kubernetes.io/') || profile in ['', 'runtime/default'] || profile.startsWith('localhost/')"),
                APP_ARMOR,
            )
            .over(&[("object.metadata.?annotations.orValue({})", "key, profile")]),
        ],
    },
    Control {
        name: "SELinux",
        key: "seLinux",
        checks: &[SE_LINUX_TYPE, SE_LINUX_USER, SE_LINUX_ROLE, SE_LINUX_TYPE.on(Container), SE_LINUX_USER.on(Container), SE_LINUX_ROLE.on(Container)],
    },
    Control {
        name: "/proc Mount Type",
        key: "procMount",
        checks: &[Check::new(Container, "securityContext.procMount", "$.?securityContext.procMount.orValue('Default')", Rule::Among(&[(0, "Default")]), "remove procMount")],
    },
    Control {
        name: "Seccomp",
        key: "seccomp",
        checks: &[
            SECCOMP,
            SECCOMP.on(Container),
            Check {
                rule: Rule::Holds("$.?securityContext.seccompProfile.or(release.podSpec.?securityContext.seccompProfile).hasValue()"),
                advice: "set seccompProfile.type: RuntimeDefault",
                ..SECCOMP.on(Container).for_linux()
            },
        ],
    },
    Control {
        name: "Sysctls",
        key: "sysctls",
        checks: &[Check::new(
            Pod,
            "securityContext.sysctls[*].name",
            "s.name",
            Rule::Among(&[
                (0, "kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.ip_unprivileged_port_start net.ipv4.ping_group_range net.ipv4.tcp_syncookies"),
                (27, "net.ipv4.ip_local_reserved_ports"),
                (29, "net.ipv4.tcp_fin_timeout net.ipv4.tcp_keepalive_intvl net.ipv4.tcp_keepalive_probes net.ipv4.tcp_keepalive_time"),
                (32, "net.ipv4.tcp_rmem net.ipv4.tcp_wmem"),
            ]),
            "remove unsafe sysctls",
        )
        .over(&[("$.?securityContext.sysctls.orValue([])", "s")])],
    },
    Control {
        name: "Volume Types",
        key: "volumeTypes",
        checks: &[Check::new(
            Pod,
            "volumes[*].*",
            "key",
            Rule::Among(&[(0, "name configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret")]),
            "remove volumes of unlisted types, such as hostPath and nfs",
        )
        .over(&[VOLUMES, ("v", "key")])
        .restricted()],
    },
    Control {
        name: "Privilege Escalation",
        key: "privilegeEscalation",
        checks: &[forbidden(
            Container,
            "securityContext.allowPrivilegeEscalation",
            "!$.?securityContext.allowPrivilegeEscalation.orValue(true)",
            "set allowPrivilegeEscalation: false",
        )
        .for_linux()],
    },
    Control {
        name: "Running as Non-root",
        key: "runAsNonRoot",
        checks: &[
            Check::new(Pod, "securityContext.runAsNonRoot", "'false'", Rule::Holds("$.?securityContext.runAsNonRoot.orValue(true)"), NON_ROOT).restricted(),
            Check::new(
                Container,
                "securityContext.runAsNonRoot",
                "'false'",
                Rule::Holds("$.?securityContext.runAsNonRoot.orValue(release.podSpec.?securityContext.runAsNonRoot.hasValue())"),
                NON_ROOT,
            )
            .restricted(),
        ],
    },
    Control { name: "Running as Non-root user", key: "runAsUser", checks: &[ROOT_USER, ROOT_USER.on(Container)] },
];
