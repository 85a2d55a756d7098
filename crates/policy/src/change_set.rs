//! The question that every caller puts to [`crate::decide`]: may these changes go to this target?

use tidegate_api::{ObjectKey, kardinal};
use tidegate_cel::Value;

use crate::input_set::InputSet;
use crate::namespace::Namespace;
use crate::release::{Release, Request};
use crate::user::User;

#[derive(Clone)]
pub struct ChangeSet<'a> {
    pub caller: Caller<'a>,
    pub target: Target<'a>,
    /// The inputs that the caller knows. [`Caller::when_missing`] says what becomes of a gate that
    /// reads another.
    pub known: InputSet,
    /// Each has its user, the object, and the object that it replaces.
    pub writes: Vec<Release<'a>>,
    /// Each of the writes as its source declares it, if they are the results of dry runs.
    pub declared: &'a [serde_json::Value],
    /// Who ordered the change, if that is not its sender. Their approval does not count either.
    pub author: Option<&'a str>,
    /// The objects that are deleted.
    pub removals: Vec<Release<'a>>,
    /// The workloads that belong to the set and stay as they are. For Helm, its rollback and delete
    /// hooks, which are approved with it.
    pub unchanged: Vec<Release<'a>>,
    /// Whether every object that is written or deleted returns to how it was in one recent set
    /// that ran healthy at this target. Only the caller has that record.
    pub restores_earlier_set: bool,
}

#[derive(Clone, Copy)]
pub enum Caller<'a> {
    /// The webhook, or a command that stands in for it.
    Admission,
    /// An App, a staging environment or a Fleet Bundle, which is the `owner`.
    Delivery {
        owner: &'a ObjectKey,
        user: &'a User,
    },
    /// A Helm release that is about to be applied. Admission will see each of its writes.
    Helm {
        release: &'a str,
    },
    /// A promotion step. The one write is its Bundle.
    Promotion,
    Audit,
    Dashboard,
}

/// Where a change goes.
#[derive(Clone, Copy, Default)]
pub struct Target<'a> {
    /// Takes the place of each Namespace's environment.
    pub environment: Option<&'a str>,
    /// Where a change with no namespace of its own counts as going: a cluster-scoped object in a
    /// delivery, or a promotion step. Empty if that is not known.
    pub namespace: &'a str,
    /// Set for another cluster: the namespace here whose team gates, overrides and metrics count.
    /// The snapshot's Namespaces and histories then say nothing of the target.
    pub remote_home: Option<&'a str>,
    /// The Namespaces that the snapshot cannot know: another cluster's, or those yet to be created.
    pub namespaces: &'a [Namespace],
}

/// What becomes of a gate that reads an input which the caller does not know.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum WhenMissing {
    /// It is left to admission if that is certain to ask it, and fails otherwise.
    Defer,
    /// Its result is unknown.
    Unknown,
    /// It fails, and names the input.
    Fail,
}

impl Caller<'_> {
    pub(crate) fn when_missing(self) -> WhenMissing {
        match self {
            Self::Promotion => WhenMissing::Defer,
            Self::Audit | Self::Dashboard => WhenMissing::Unknown,
            Self::Admission | Self::Helm { .. } | Self::Delivery { .. } => WhenMissing::Fail,
        }
    }
}

impl InputSet {
    /// What a Bundle tells of the change that it brings.
    pub(crate) const OF_BUNDLE: Self = Self::AMBIENT
        .union(Self::LABELS)
        .union(Self::APP)
        .union(Self::VERSION)
        .union(Self::PREVIOUS_VERSION)
        .union(Self::IMAGES)
        .union(Self::APPROVALS)
        .union(Self::BUNDLE);

    /// What a stored object tells: nothing of who wrote it, or when that was allowed.
    pub(crate) const OF_STORED_OBJECT: Self = Self::all()
        .difference(Self::STATUS)
        .difference(Self::USER)
        .difference(Self::FACTS);
}

impl<'a> ChangeSet<'a> {
    /// A set of one write.
    pub fn of(caller: Caller<'a>, request: Request<'a>, known: InputSet) -> Self {
        Self {
            caller,
            target: Target::default(),
            known,
            writes: vec![Release::new(request)],
            declared: &[],
            author: None,
            removals: Vec::new(),
            unchanged: Vec::new(),
            restores_earlier_set: false,
        }
    }

    /// One write, as the API server shows it to a webhook.
    pub fn admission(request: Request<'a>) -> Self {
        Self::of(Caller::Admission, request, InputSet::all())
    }

    /// The promotion of the stored `bundle` to `target`, whose environment is the step's.
    pub fn promotion(bundle: Value<'a>, target: Target<'a>) -> Self {
        let metadata = |field| bundle.at(&["metadata", field]).as_str().unwrap_or_default();
        let request = Request {
            operation: "CREATE",
            group: kardinal::GROUP,
            kind: "Bundle",
            namespace: metadata("namespace"),
            name: metadata("name"),
            object: bundle,
            ..Request::default()
        };
        let mut known = InputSet::OF_BUNDLE;
        known.set(InputSet::NAMESPACE, !target.namespace.is_empty());
        Self {
            target,
            ..Self::of(Caller::Promotion, request, known)
        }
    }

    /// The write of a set of one.
    pub fn first_write(&self) -> Release<'a> {
        let nothing = || Release::new(Request::default());
        self.writes.first().copied().unwrap_or_else(nothing)
    }
}
