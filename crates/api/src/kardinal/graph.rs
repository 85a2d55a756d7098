//! The order of a Pipeline's environments.

use std::collections::{BTreeSet, HashMap};

use super::environment::Environment;
use crate::shape::{Invalid, require};

/// Two waves have an edge for each pair, so the count of environments must be bounded.
const MAX_ENVIRONMENTS: usize = 500;

/// Which environments must be verified before which. It has no cycle.
#[derive(Clone, Debug)]
pub struct EnvironmentGraph<'a> {
    environments: &'a [Environment],
    positions: HashMap<&'a str, usize>,
    upstreams: Vec<BTreeSet<usize>>,
}

impl<'a> EnvironmentGraph<'a> {
    /// An environment follows its `dependsOn` and the whole of the wave before its own.
    /// With neither it follows the entry above it, and the first wave follows the nearest
    /// entry above that is in no wave.
    pub fn new(environments: &'a [Environment]) -> Result<Self, Invalid> {
        require(
            (1..=MAX_ENVIRONMENTS).contains(&environments.len()),
            "spec.environments",
            format_args!("must list 1 to {MAX_ENVIRONMENTS} environments"),
        )?;
        let mut graph = Self {
            environments,
            positions: HashMap::new(),
            upstreams: Vec::new(),
        };
        for (index, Environment { name, .. }) in environments.iter().enumerate() {
            require(
                graph.positions.insert(name, index).is_none(),
                &format!("spec.environments[{index}].name"),
                format_args!("duplicate environment {name:?}"),
            )?;
        }
        graph.upstreams = (0..environments.len())
            .map(|index| graph.find_upstreams(index))
            .collect::<Result<_, _>>()?;
        graph.refuse_cycles()?;
        Ok(graph)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.positions.contains_key(name)
    }

    /// The environments directly before `name`, in list order.
    pub fn upstreams(&self, name: &str) -> Vec<&'a str> {
        let index = self.positions.get(name);
        index.map_or_else(Vec::new, |&index| self.names(&self.upstreams[index]))
    }

    /// Every environment on the way to `name`, in list order.
    pub fn ancestors(&self, name: &str) -> Vec<&'a str> {
        let mut found = BTreeSet::new();
        let mut pending = Vec::from_iter(self.positions.get(name).copied());
        while let Some(index) = pending.pop() {
            pending.extend(
                self.upstreams[index]
                    .iter()
                    .filter(|&&upstream| found.insert(upstream)),
            );
        }
        self.names(&found)
    }

    fn names<'i>(&self, indexes: impl IntoIterator<Item = &'i usize>) -> Vec<&'a str> {
        let all = self.environments;
        indexes
            .into_iter()
            .map(|&index| all[index].name.as_str())
            .collect()
    }

    fn find_upstreams(&self, index: usize) -> Result<BTreeSet<usize>, Invalid> {
        let all = self.environments;
        let Environment {
            depends_on, wave, ..
        } = &all[index];
        let mut upstreams = BTreeSet::new();
        for (position, name) in depends_on.iter().enumerate() {
            upstreams.insert(*self.positions.get(name.as_str()).ok_or_else(|| {
                let field = format!("spec.environments[{index}].dependsOn[{position}]");
                Invalid::new(field, format!("unknown environment {name:?}"))
            })?);
        }
        let waves = all.iter().filter_map(|environment| environment.wave);
        if let Some(earlier) = wave.and_then(|own| waves.filter(|&other| other < own).max()) {
            upstreams.extend((0..all.len()).filter(|&other| all[other].wave == Some(earlier)));
        }
        if upstreams.is_empty() {
            upstreams
                .extend((0..index).rfind(|&other| wave.is_none() || all[other].wave.is_none()));
        }
        Ok(upstreams)
    }

    fn refuse_cycles(&self) -> Result<(), Invalid> {
        let mut cleared = vec![false; self.environments.len()];
        (0..cleared.len()).try_for_each(|index| self.visit(index, &mut Vec::new(), &mut cleared))
    }

    fn visit(
        &self,
        index: usize,
        trail: &mut Vec<usize>,
        cleared: &mut [bool],
    ) -> Result<(), Invalid> {
        if cleared[index] {
            return Ok(());
        }
        if let Some(start) = trail.iter().position(|&visited| visited == index) {
            let cycle = self
                .names(trail[start..].iter().chain([&index]))
                .join(" waits for ");
            return Err(Invalid::new("spec.environments", format!("cycle: {cycle}")));
        }
        trail.push(index);
        for &upstream in &self.upstreams[index] {
            self.visit(upstream, trail, cleared)?;
        }
        trail.pop();
        cleared[index] = true;
        Ok(())
    }
}
