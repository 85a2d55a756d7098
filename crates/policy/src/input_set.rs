//! The inputs that a gate can read, so that what a gate needs can be compared with what a caller knows.

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct InputSet: u32 {
        /// The manifest that is written.
        const OBJECT = 1;
        /// Its status, which a write does not bring.
        const STATUS = 1 << 1;
        /// The labels that selectors match: the object's or, for a Bundle, its Pipeline's.
        const LABELS = 1 << 2;
        const OLD_OBJECT = 1 << 3;
        const PREVIOUS_VERSION = 1 << 4;
        /// The workload's kind, name and namespace.
        const IDENTITY = 1 << 5;
        const APP = 1 << 6;
        const VERSION = 1 << 7;
        const IMAGES = 1 << 8;
        /// A Bundle's metadata, provenance and pull requests.
        const BUNDLE = 1 << 9;
        /// The Namespace that the change goes to.
        const NAMESPACE = 1 << 10;
        /// The AdmissionRequest around the object.
        const REQUEST = 1 << 11;
        /// Who sends the change, and with which tool.
        const USER = 1 << 12;
        /// Windows, metrics, history and all else that the snapshot holds beside Namespaces.
        const FACTS = 1 << 13;
        /// Something that changes with time alone.
        const CLOCK = 1 << 14;
        /// The content of the change and its releaser, which tell the approvals that count.
        const APPROVALS = 1 << 15;
    }
}

impl InputSet {
    /// What every caller with a whole snapshot knows, whatever it knows of the change.
    pub const AMBIENT: Self = Self::FACTS.union(Self::CLOCK);

    /// What it takes to read a CEL path, such as `["release", "images"]`.
    pub(crate) fn of_path(path: &[String]) -> Self {
        let part = |index: usize| path.get(index).map_or("", String::as_str);
        let soak = Self::APP | Self::IMAGES | Self::AMBIENT;
        match (part(0), part(1)) {
            ("now", _) => Self::CLOCK,
            ("params", _) => Self::empty(),
            (tidegate_cel::IMAGE_TRUST, _) => Self::IMAGES,
            ("schedule" | "changewindow", _) => Self::AMBIENT,
            ("object", "status") => Self::OBJECT | Self::STATUS,
            ("object", _) | ("release", "podSpec" | "containers") => Self::OBJECT,
            ("oldObject", _) => Self::OLD_OBJECT,
            ("previousBundle", _) => Self::PREVIOUS_VERSION | Self::FACTS,
            ("namespaceObject", _) | ("environment", "labels") => Self::NAMESPACE,
            ("environment", "name") => Self::empty(),
            ("environment", "") => Self::NAMESPACE | Self::FACTS,
            ("request", "" | "userInfo" | "options" | "uid") | ("release", "deployer") => {
                Self::REQUEST | Self::USER
            }
            ("request", "object") => Self::REQUEST | Self::OBJECT,
            ("request", "oldObject") => Self::REQUEST | Self::OLD_OBJECT,
            ("request", _) => Self::REQUEST,
            ("release", "user" | "groups") => Self::USER,
            // A label may give a workload another name than its object's.
            ("release", "workload") => Self::IDENTITY | Self::LABELS,
            ("release", "kind" | "namespace") => Self::IDENTITY,
            ("release", "approvals") => Self::APPROVALS | Self::AMBIENT,
            ("release", "app") => Self::APP,
            ("release", "version") => Self::VERSION,
            ("release", "images") => Self::IMAGES,
            ("release", "newImages" | "isRollback") => Self::IMAGES | Self::FACTS,
            ("release", _) => Self::all() - Self::OLD_OBJECT - Self::PREVIOUS_VERSION,
            ("upstream", _) | ("bundle", "upstreamSoakMinutes") => soak,
            ("bundle", "version") => Self::VERSION | Self::FACTS,
            ("bundle", "images" | "type" | "intent") => Self::IMAGES | Self::FACTS,
            ("bundle", "") => soak | Self::VERSION | Self::BUNDLE,
            ("bundle", _) => Self::BUNDLE | Self::FACTS,
            _ => Self::FACTS,
        }
    }
}
