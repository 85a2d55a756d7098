//! The Pod Security Standards as a gate's validations, for Kyverno's `podSecurity` rules and for the
//! ready-made gates.

mod controls;

use std::ops::RangeInclusive;

use serde_json::{Map, json};
use tidegate_api::kardinal::{Match, PolicyGateSpec, Validation, Variable};
use tidegate_api::{Invalid, require};

use self::controls::{CONTROLS, Check, Place};
use super::field::Field;
use crate::cel::Cel;

/// The minor versions of Kubernetes whose standards are known.
const VERSIONS: RangeInclusive<u32> = 19..=34;
const LISTS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];

/// The names of the containers that `params.exclude` spares from each control.
const SPARED: &str = "params.exclude.transformMap(control, images,
  release.containers.filter(c, images.exists(i,
    i.endsWith('*') ? c.image.startsWith(i.substring(0, size(i) - 1)) : c.image == i)).map(c, c.name))";

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Level {
    Baseline,
    Restricted,
}

/// An entry of a rule's `exclude`, or of an exception's `podSecurity`.
#[derive(Clone)]
pub(super) struct Exclusion {
    control: &'static str,
    /// With none it is for the Pod's own fields, and else for those of these containers.
    images: Vec<String>,
    field: String,
    values: Vec<String>,
    when: Cel,
}

impl Exclusion {
    pub(super) fn read_all(list: &Field, when: &Cel) -> Result<Vec<Self>, Invalid> {
        let read = |entry: Field| {
            let entry = entry.only("controlName images restrictedField values")?;
            let (name, field) = (entry.get("controlName"), entry.get("restrictedField"));
            let control = CONTROLS.iter().find(|control| name.value == control.name);
            let control = control.ok_or_else(|| name.invalid("is not the name of a control"))?;
            let owned = |name| {
                Ok::<_, Invalid>(
                    entry
                        .get(name)
                        .texts()?
                        .into_iter()
                        .map(str::to_owned)
                        .collect(),
                )
            };
            let exclusion = Self {
                control: control.name,
                images: owned("images")?,
                field: field.text()?.to_owned(),
                values: owned("values")?,
                when: when.clone(),
            };
            let is_known = !field.is_set()
                || control
                    .checks
                    .iter()
                    .any(|check| exclusion.list_of(check).is_some());
            require(
                is_known,
                &field.path,
                format_args!("{} does not restrict this field", control.name),
            )
            .map(|()| exclusion)
        };
        list.items()?.into_iter().map(read).collect()
    }

    /// If its field is that of `check`, the list of containers that it is in, or else nothing.
    fn list_of(&self, check: &Check) -> Option<&str> {
        let is_its = |path: &str| match check.field.strip_suffix('*') {
            Some(start) => path.starts_with(start),
            None => path == check.field,
        };
        let in_list = LISTS.into_iter().find(|list| {
            (self.field.strip_prefix(&format!("spec.{list}[*]."))).is_some_and(is_its)
        });
        match check.place {
            Place::Pod => {
                is_its(self.field.strip_prefix("spec.").unwrap_or(&self.field)).then_some("")
            }
            Place::Container => in_list,
        }
    }

    /// When it spares what breaks `check`.
    fn spares(&self, check: &Check) -> Cel {
        let on_container = check.place == Place::Container;
        let list = self.list_of(check);
        if on_container == self.images.is_empty() || !self.field.is_empty() && list.is_none() {
            return Cel::Constant(false);
        }
        let mut tests = vec![self.when.clone()];
        if on_container {
            tests.push(Cel::like("c.image", &self.images));
            tests.extend(list.map(|list| {
                Cel::compare("c", "in", &format!("release.podSpec.?{list}.orValue([])"))
            }));
        }
        if let (Place::Pod, Some(named)) = (
            check.place,
            self.field
                .strip_prefix("spec.volumes[*].")
                .filter(|_| check.field.ends_with('*')),
        ) {
            tests.push(Cel::one_of("key", &[named]));
        } else if !self.values.is_empty() {
            tests.push(Cel::like(&check.spell(check.value), &self.values));
        }
        Cel::all(tests)
    }
}

/// Fills `spec` from a rule's `podSecurity`. `excepted` come from its exceptions.
pub(super) fn import(
    rule: &Field,
    excepted: &[Exclusion],
    spec: &mut PolicyGateSpec,
) -> Result<(), Invalid> {
    let rule = rule.clone().only("exclude level version")?;
    rule.get("level").required()?;
    let level = match rule.get("level").choice("baseline restricted privileged")? {
        "baseline" => Level::Baseline,
        "restricted" => Level::Restricted,
        _ => {
            return Err(rule
                .get("level")
                .invalid("privileged allows everything, so it needs no gate"));
        }
    };
    let version = match rule.get("version").text()? {
        "" | "latest" => Some(*VERSIONS.end()),
        named => named
            .strip_prefix("v1.")
            .and_then(|minor| minor.parse().ok()),
    };
    let reason = format!(
        "must be latest, or from v1.{} to v1.{}",
        VERSIONS.start(),
        VERSIONS.end()
    );
    let version = (version.filter(|minor| VERSIONS.contains(minor)))
        .ok_or_else(|| rule.get("version").invalid(reason))?;
    let exclusions = [
        Exclusion::read_all(&rule.get("exclude"), &Cel::Constant(true))?,
        excepted.to_vec(),
    ]
    .concat();
    let spared = |control: &controls::Control, check: &Check| {
        let own = exclusions
            .iter()
            .filter(|exclusion| exclusion.control == control.name);
        Cel::any(own.map(|exclusion| exclusion.spares(check)))
    };
    spec.validations = validations(level, version, spared);
    Ok(())
}

/// The spec of a ready-made gate, whose `params.exclude` lists images for each control.
pub fn ready_made(level: Level) -> PolicyGateSpec {
    let controls = CONTROLS
        .iter()
        .filter(|control| control.checks.iter().any(|check| check.level <= level));
    let exclude = Map::from_iter(controls.map(|control| (control.key.to_owned(), json!([]))));
    let spared = |control: &controls::Control, check: &Check| {
        let names = format!("variables.spared.{}", control.key);
        match check.place {
            Place::Container => Cel::compare("c.name", "in", &names),
            Place::Pod => Cel::compare(&format!("size({names})"), "==", "size(release.containers)"),
        }
    };
    PolicyGateSpec {
        matches: Some(Match {
            kinds: vec!["Pod".to_owned()],
            ..Match::default()
        }),
        params: Some(Map::from_iter([("exclude".to_owned(), json!(exclude))])),
        variables: vec![Variable {
            name: "spared".to_owned(),
            expression: SPARED.to_owned(),
        }],
        validations: validations(level, *VERSIONS.end(), spared),
        overridable: true,
        ..PolicyGateSpec::default()
    }
}

/// One for each piece of advice.
fn validations(
    level: Level,
    version: u32,
    spared: impl Fn(&controls::Control, &Check) -> Cel,
) -> Vec<Validation> {
    let mut validations = Vec::new();
    for control in CONTROLS {
        let checks = Vec::from_iter(
            control
                .checks
                .iter()
                .filter(|check| check.level <= level && check.since <= version),
        );
        for same in checks.chunk_by(|a, b| a.advice == b.advice) {
            let test = Cel::all(
                same.iter()
                    .map(|check| check.test(version, spared(control, check))),
            );
            validations.extend((test != Cel::Constant(true)).then(|| Validation {
                expression: test.print(),
                message: same[0].advice.to_owned(),
                ..Validation::default()
            }));
        }
    }
    validations
}
