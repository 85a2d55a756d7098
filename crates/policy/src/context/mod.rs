//! The variables that a gate reads, computed as it reads them.

mod approvals;
mod images;
mod outside;
mod pod;
mod unreadable;
mod upstream;
mod view;

use std::cell::{Cell, RefCell};

use jiff::Timestamp;
use jiff::tz::TimeZone;

pub(crate) use self::images::ImageTrail;
use self::view::{Part, View};
use super::bundle::PullRequest;
use super::clock::{self, DAY, HOUR, MINUTE};
use super::evaluator::Purpose;
use super::gate::Gate;
use super::input::Input;
use super::remedy::Need;
use super::visibility::Unreadable;
use super::{evaluation, lineage, metric, window};
use tidegate_api::kardinal::ImageRef;
use tidegate_api::names;
use tidegate_cel::{Arena, Budget, EXPRESSION_BUDGET, EvalError, Host, ImageQuestion, Value};

const MAX_NOTES: usize = 8;
/// A read costs one unit for so many bytes that it allocates.
const BYTES_A_UNIT: usize = 4;
const ITEM_COST: usize = 10;
const OBJECTIVE_COST: usize = 50;
const WEEKDAYS: [&str; 7] = [
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
    "Sunday",
];

type Read<'a> = Result<Option<Value<'a>>, EvalError>;

/// One evaluation's view of an input. It remembers when what was read will
/// change, and what in it might explain a failure.
pub(crate) struct Context<'a> {
    input: &'a Input<'a>,
    /// The gate's namespace, where names resolve first.
    home: &'a str,
    zone: &'a TimeZone,
    at: Timestamp,
    /// Pays for computing what is read, which the evaluator cannot see.
    pub reads: RefCell<Budget>,
    pub next_change: Cell<Option<Timestamp>>,
    /// Set once a read has failed for want of evidence, which closes the gate but is no fault in it.
    pub lacks_evidence: Cell<bool>,
    /// `None` while a forecast runs, which needs no words.
    pub notes: Option<RefCell<Vec<String>>>,
    /// Whether the gate sees the workload's template as a Pod.
    pub is_pod_view: bool,
    gate: Option<&'a Gate>,
    pub purpose: Purpose,
    /// What was read that may keep the gate closed. Collected with the notes.
    pub needs: RefCell<Vec<Need>>,
    /// The first read that failed because the snapshot is partial.
    unreadable: RefCell<Option<Unreadable>>,
    /// Whether a list of keys may have been incomplete for that cause.
    lacks_keys: Cell<bool>,
    pub images: RefCell<ImageTrail>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(
        input: &'a Input<'a>,
        home: &'a str,
        zone: &'a TimeZone,
        at: Timestamp,
    ) -> Self {
        Self {
            input,
            home,
            zone,
            at,
            reads: RefCell::new(Budget::new(EXPRESSION_BUDGET)),
            next_change: Cell::new(None),
            lacks_evidence: Cell::new(false),
            notes: None,
            is_pod_view: false,
            gate: None,
            purpose: Purpose::Verdict,
            needs: RefCell::default(),
            unreadable: RefCell::default(),
            lacks_keys: Cell::new(false),
            images: RefCell::default(),
        }
    }

    /// Charges a read for what it allocates, and for the lists that it may walk.
    fn metered<'v>(&self, arena: &Arena, read: impl FnOnce() -> Read<'v>) -> Read<'v> {
        let used = || crate::pod_view::used_bytes(arena);
        self.reads
            .borrow_mut()
            .charge(self.input.item_count() * ITEM_COST)?;
        let before = used();
        let value = read();
        self.reads
            .borrow_mut()
            .charge(used().saturating_sub(before) / BYTES_A_UNIT)?;
        value
    }

    fn changes_at(&self, at: Option<Timestamp>) {
        self.next_change
            .set(clock::earlier(self.next_change.get(), at));
    }

    fn note(&self, text: impl FnOnce() -> String) {
        let Some(mut notes) = self.notes.as_ref().map(RefCell::borrow_mut) else {
            return;
        };
        if notes.len() < MAX_NOTES {
            let text = text();
            if !notes.contains(&text) {
                notes.push(text);
            }
        }
    }

    fn need(&self, need: impl FnOnce() -> Need) {
        let mut needs = self.needs.borrow_mut();
        if self.notes.is_some() && needs.len() < MAX_NOTES {
            needs.push(need());
        }
    }

    fn part(&'a self, part: Part<'a>, arena: &'a Arena) -> Value<'a> {
        Value::Host(arena.alloc(View {
            context: self,
            part,
        }))
    }

    fn schedule(&self, name: &str, arena: &'a Arena) -> Option<Value<'a>> {
        let local = self.zone.to_datetime(self.at);
        let day = local.weekday().to_monday_zero_offset().unsigned_abs();
        let (value, period) = match name {
            "minute" => (Value::Int(local.minute().into()), MINUTE),
            "hour" => (Value::Int(local.hour().into()), HOUR),
            "dayOfWeek" => (Value::Str(WEEKDAYS[usize::from(day)]), DAY),
            "date" => (Value::Str(arena.alloc_str(&local.date().to_string())), DAY),
            "day" => (Value::Int(local.day().into()), DAY),
            "month" => (Value::Int(local.month().into()), DAY),
            "year" => (Value::Int(local.year().into()), DAY),
            "isWeekend" => (Value::Bool(day >= 5), DAY),
            _ => return None,
        };
        self.changes_at(Some(clock::next_mark(self.zone, self.at, period, 0)));
        Some(value)
    }

    fn is_blocked(&self, name: &str) -> Result<Option<bool>, EvalError> {
        let Some(stored) = self.input.snapshot.window(name) else {
            return Ok(None);
        };
        let window = (stored.window.as_ref())
            .map_err(|error| EvalError::new(format!("ChangeWindow {name} is invalid: {error}")))?;
        let active = match &stored.calendar {
            Some(calendar) => self.has_event(name, calendar)?,
            None => {
                self.changes_at(window::next_mark(window, self.at));
                window::is_active(window, self.at)
            }
        };
        if active {
            self.need(|| match self.gate.is_some_and(|gate| gate.is_freeze) {
                true => Need::Freeze(name.to_owned()),
                false => Need::Window(name.to_owned()),
            });
        }
        if active && !stored.reason.is_empty() {
            self.note(|| format!("window {name}: {}", stored.reason));
        }
        Ok(Some(active))
    }

    /// Where metrics and evaluations resolve, in order. The gate's own namespace comes
    /// first, so a team cannot shadow what an org gate reads.
    fn namespaces(&self) -> [&'a str; 2] {
        [self.home, self.input.home()]
    }

    fn metric(&self, name: &str, arena: &'a Arena) -> Option<Value<'a>> {
        let metrics = &self.input.snapshot.metrics;
        let metric = self
            .namespaces()
            .iter()
            .find_map(|namespace| metrics.get(namespace, name))?;
        let mut reading = metric.read(self.input.now);
        if self.purpose == Purpose::PublicStatus {
            reading.reason = metric::abridge(&reading.reason).to_owned();
        }
        if !reading.passed {
            self.need(|| Need::Metric(name.to_owned()));
        }
        if !reading.passed && !reading.reason.is_empty() {
            self.note(|| format!("metric {name}: {}", reading.reason));
        }
        let result = if reading.passed { "Pass" } else { "Fail" };
        let reason = &*arena.alloc_str(&reading.reason);
        Some(strings(
            arena,
            [
                ("reason", reason),
                ("result", result),
                ("value", reading.value),
            ],
        ))
    }

    fn evaluation(&self, name: &str, arena: &'a Arena) -> Read<'a> {
        let (snapshot, now) = (self.input.snapshot, self.input.now);
        let Some((objectives, failures)) =
            evaluation::failures(snapshot, &self.namespaces(), name, now)
        else {
            return Ok(None);
        };
        self.reads
            .borrow_mut()
            .charge(objectives * OBJECTIVE_COST)?;
        for failure in &failures {
            self.note(|| format!("evaluation {name}: {failure}"));
        }
        if !failures.is_empty() {
            self.need(|| Need::Evaluation(name.to_owned()));
        }
        let passed = Value::Bool(failures.is_empty());
        Ok(Some(Value::object(
            arena,
            [("failures", list(arena, failures)), ("passed", passed)],
        )))
    }

    fn environment(&self, name: &str, arena: &'a Arena) -> Option<Value<'a>> {
        let input = self.input;
        Some(match name {
            "name" => Value::Str(input.environment),
            "approval" => Value::Str(
                input
                    .pipeline()
                    .map_or("", |pipeline| pipeline.approval(input.environment)),
            ),
            "labels" => or_empty(self.namespace_object(arena).at(&["metadata", "labels"])),
            _ => return None,
        })
    }

    fn params(&self, arena: &'a Arena) -> Value<'a> {
        let params = self.gate.and_then(|gate| gate.spec.params.as_ref());
        params.map_or(Value::Null, |params| {
            Value::object(
                arena,
                params
                    .iter()
                    .map(|(key, value)| (key.as_str(), Value::from_json(value, arena))),
            )
        })
    }

    fn namespace_object(&self, arena: &'a Arena) -> Value<'a> {
        let namespace = self.input.namespace();
        namespace.map_or(Value::Null, |namespace| {
            Value::from_json(namespace.object(), arena)
        })
    }

    fn release(&self, name: &str, arena: &'a Arena) -> Option<Value<'a>> {
        let input = self.input;
        let (request, workload) = (&input.release.request, input.release.workload);
        Some(match name {
            "app" => Value::Str(input.app()),
            "workload" => Value::Str(workload.map_or(request.name, |workload| workload.name())),
            "version" => Value::Str(arena.alloc_str(&input.version())),
            "kind" => Value::Str(request.kind),
            "namespace" => Value::Str(request.namespace),
            "images" => list(arena, input.images()),
            "newImages" => list(arena, input.new_images()),
            "podSpec" => or_empty(
                workload
                    .map(|workload| workload.pod_spec())
                    .unwrap_or_default(),
            ),
            "containers" => Value::list(
                arena,
                workload
                    .into_iter()
                    .flat_map(|workload| workload.containers()),
            ),
            "user" => Value::Str(request.user),
            "groups" => Value::List(request.groups.items()),
            "deployer" => Value::Str(input.release.deployer().as_str()),
            "isRollback" => Value::Bool(input.is_rollback()),
            _ => return None,
        })
    }

    /// The real Bundle, or one derived from a direct deploy.
    fn bundle(&'a self, name: &str, arena: &'a Arena) -> Read<'a> {
        let input = self.input;
        let (request, real) = (&input.release.request, input.bundle());
        let spec = real.map(|bundle| &bundle.spec);
        let own = |map| or_empty(request.object.at(&["metadata", map]));
        Ok(Some(match (name, real) {
            ("version", Some(real)) => Value::Str(arena.alloc_str(&real.spec.version())),
            ("images", Some(real)) => list(
                arena,
                real.spec.images.iter().map(ImageRef::reference).collect(),
            ),
            ("labels", Some(real)) => Value::from_json(&real.metadata["labels"], arena),
            ("metadata", Some(real)) => Value::from_json(&real.metadata, arena),
            ("version" | "images", None) => return Ok(self.release(name, arena)),
            ("labels", None) => own("labels"),
            ("metadata", None) => Value::object(
                arena,
                [
                    ("annotations", own("annotations")),
                    ("labels", own("labels")),
                    ("name", Value::Str(request.name)),
                    ("namespace", Value::Str(request.namespace)),
                ],
            ),
            ("type", _) => Value::Str(spec.map_or("image", |spec| spec.type_.as_str())),
            ("provenance", _) => {
                let given = spec.and_then(|spec| spec.provenance.as_ref());
                let author = if spec.is_some() { "" } else { request.user };
                strings(
                    arena,
                    [
                        ("author", given.map_or(author, |given| &given.author)),
                        ("ciRunURL", given.map_or("", |given| &given.ci_run_url)),
                        ("commitSHA", given.map_or("", |given| &given.commit_sha)),
                        ("rollbackOf", given.map_or("", |given| &given.rollback_of)),
                    ],
                )
            }
            ("intent", _) => {
                let given = spec.and_then(|spec| spec.intent.as_ref());
                let target = if spec.is_some() {
                    ""
                } else {
                    input.environment
                };
                let target = Value::Str(given.map_or(target, |intent| &intent.target_environment));
                let skips = given
                    .into_iter()
                    .flat_map(|intent| &intent.skip_environments);
                let skips = Value::list(arena, skips.map(|name| Value::Str(name)));
                Value::object(
                    arena,
                    [
                        ("skipEnvironments", skips),
                        ("target", target),
                        ("targetEnvironment", target),
                    ],
                )
            }
            ("upstreamSoakMinutes", _) => Value::Int(self.direct_upstream_soak()?),
            ("pr", _) => self.part(Part::PullRequests, arena),
            _ => return Ok(None),
        }))
    }

    fn pull_requests(&self) -> impl Iterator<Item = (&'a str, &'a PullRequest)> + use<'a> {
        let input = self.input;
        input
            .bundle()
            .into_iter()
            .flat_map(|bundle| lineage::pull_requests(input.snapshot, bundle))
    }

    /// An environment without a pull request has no approvals.
    fn pull_request(&self, environment: &str, arena: &'a Arena) -> Value<'a> {
        let wanted = names::label_value(environment);
        // An environment with regions has one for each, and the least counts.
        let found = || {
            self.pull_requests()
                .filter(|(name, _)| *name == wanted)
                .map(|(_, request)| request)
        };
        let approved = found()
            .map(|request| request.approved)
            .min()
            .unwrap_or(false);
        let approvals = found().map(|request| request.approvals).min().unwrap_or(0);
        Value::object(
            arena,
            [
                ("approvalCount", Value::Int(approvals)),
                ("isApproved", Value::Bool(approved)),
            ],
        )
    }

    fn previous_version(&self, arena: &'a Arena) -> &'a str {
        if let Some(bundle) = self.input.bundle() {
            let previous = lineage::previous(self.input.snapshot, bundle, self.input.environment);
            return previous.map_or("", |bundle| arena.alloc_str(&bundle.spec.version()));
        }
        let old = self
            .input
            .release
            .old_workload()
            .map(|workload| workload.version());
        old.or_else(|| Some(&*self.input.history()?.version))
            .unwrap_or_default()
    }
}

impl Host for Context<'_> {
    fn field<'a>(&'a self, name: &str, arena: &'a Arena) -> Read<'a> {
        let request = &self.input.release.request;
        Ok(Some(match name {
            "object" | "oldObject" | "request" if self.is_pod_view => {
                return self.metered(arena, || self.as_pod(name, arena));
            }
            "object" => request.object,
            "oldObject" => request.old,
            "request" => request.raw,
            "namespaceObject" => {
                return self.metered(arena, || Ok(Some(self.namespace_object(arena))));
            }
            "params" => return self.metered(arena, || Ok(Some(self.params(arena)))),
            "now" => Value::timestamp(clock::whole_seconds(self.at)),
            "release" => self.part(Part::Release, arena),
            "schedule" => self.part(Part::Schedule, arena),
            "environment" => self.part(Part::Environment, arena),
            "bundle" => self.part(Part::Bundle, arena),
            "metrics" => self.part(Part::Metrics, arena),
            "checks" => self.part(Part::Checks, arena),
            "evaluations" => self.part(Part::Evaluations, arena),
            "changewindow" => self.part(Part::Windows, arena),
            "upstream" => self.part(Part::Upstreams, arena),
            "previousBundle" => self.part(Part::Previous, arena),
            "delegation" | "externalApproval" => {
                return Err(
                    self.no_evidence(format!("{name} is always empty: nothing fills it in"))
                );
            }
            _ => return Ok(None),
        }))
    }

    fn image<'a>(
        &'a self,
        question: ImageQuestion<'a>,
        arena: &'a Arena,
    ) -> Result<Value<'a>, EvalError> {
        self.ask_of_image(question, arena)
    }

    /// No expression can name the root itself.
    fn keys(&self) -> Vec<&str> {
        Vec::new()
    }
}

fn strings<'a, const N: usize>(arena: &'a Arena, fields: [(&'a str, &'a str); N]) -> Value<'a> {
    Value::object(arena, fields.map(|(key, text)| (key, Value::Str(text))))
}

fn list(arena: &Arena, items: Vec<String>) -> Value<'_> {
    Value::list(
        arena,
        items.iter().map(|item| Value::Str(arena.alloc_str(item))),
    )
}

fn or_empty(map: Value<'_>) -> Value<'_> {
    Value::Map(map.entries())
}
