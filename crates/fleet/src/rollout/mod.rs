//! Which clusters get an update now. Nothing here does I/O.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use tidegate_api::fleet::{RolloutStrategy, percentage};

const AUTO_PARTITION_THRESHOLD: i64 = 200;
const MAX_NEW: usize = 50;

/// A strategy, applied to a list of clusters. A cluster is its index in that list.
#[derive(Debug)]
pub(crate) struct Layout {
    pub partitions: Vec<Partition>,
    pub max_unavailable: usize,
    pub max_unavailable_partitions: usize,
    pub max_new: usize,
    /// The clusters that are in no partition, and so get nothing.
    pub unpartitioned: Vec<usize>,
    /// Whether someone chose the partitions and their order.
    is_listed: bool,
}

#[derive(Debug)]
pub(crate) struct Partition {
    pub name: String,
    pub members: Vec<usize>,
    pub max_unavailable: usize,
}

/// What a cluster's BundleDeployment tells its agent to apply.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Live {
    /// It can be given nothing for now.
    Unreachable,
    /// There is no BundleDeployment.
    Missing,
    Nothing,
    Older,
    Wanted,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    pub live: Live,
    /// Whether it has something to apply, and is not ready with it.
    pub is_down: bool,
    pub is_paused: bool,
    /// Whether a gate is known to hold its update.
    pub is_held: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Step {
    /// The rollout has not reached it.
    Leave,
    /// Record the update as the next one.
    Stage,
    /// Hand the update to the agent.
    Release,
}

#[derive(Debug)]
pub(crate) struct Plan {
    /// For each cluster.
    pub steps: Vec<Step>,
    /// The clusters that are down after these steps.
    pub unavailable: usize,
    /// For each partition, the members that count against its cap as not yet updated.
    pub lagging: Vec<usize>,
    pub unavailable_partitions: usize,
    /// Whether `maxNew` left some BundleDeployments for the next pass.
    pub has_more: bool,
}

impl Layout {
    /// `is_in(partition, cluster)` says whether a listed partition selects a cluster. A cluster
    /// belongs to the first that does.
    pub(crate) fn new(
        strategy: &RolloutStrategy,
        clusters: usize,
        is_in: impl Fn(usize, usize) -> bool,
    ) -> Self {
        let cap = |count, own: Option<&IntOrString>| match own.or(strategy.max_unavailable.as_ref())
        {
            Some(amount) => limit(count, amount),
            None => count.max(1),
        };
        let partition = |name: String, members: Vec<usize>, own| Partition {
            max_unavailable: cap(members.len(), own),
            name,
            members,
        };
        let mut unpartitioned = Vec::from_iter(0..clusters);
        let mut partitions = Vec::new();
        for (index, listed) in strategy.partitions.iter().enumerate() {
            let members = unpartitioned.extract_if(.., |cluster| is_in(index, *cluster));
            let own = listed.max_unavailable.as_ref();
            partitions.push(partition(listed.name.clone(), members.collect(), own));
        }
        let is_listed = !partitions.is_empty();
        if !is_listed {
            let all = std::mem::take(&mut unpartitioned);
            match auto_size(strategy, clusters) {
                None => partitions.push(partition("All".into(), all, None)),
                Some(size) => partitions.extend(all.chunks(size).map(|members| {
                    let name = format!("Partition {} - {}", members[0], members[0] + members.len());
                    partition(name, members.to_vec(), None)
                })),
            }
        }
        let tolerated = strategy.max_unavailable_partitions.as_ref();
        Self {
            max_unavailable: cap(clusters, None),
            max_unavailable_partitions: limit(
                partitions.len(),
                tolerated.unwrap_or(&IntOrString::Int(0)),
            ),
            max_new: (strategy.max_new.and_then(|max| max.try_into().ok())).unwrap_or(MAX_NEW),
            partitions,
            unpartitioned,
            is_listed,
        }
    }

    pub(crate) fn plan(&self, members: &[Member]) -> Plan {
        let mut plan = Plan {
            steps: members.iter().map(Member::resting_step).collect(),
            unavailable: members.iter().filter(|member| member.is_down).count(),
            lagging: Vec::new(),
            unavailable_partitions: 0,
            has_more: false,
        };
        // First deployments take nothing down, so they use up no allowance in this pass.
        let (mut first_deployments, mut created) = (0, 0);
        // A cluster that is down with an older release counts against the Bundle's cap only from
        // its own partition on. Otherwise it would hold up the fix that it is waiting for.
        let is_down_with = |member: &Member, live| member.is_down && member.live == live;
        let mut all_down = (members.iter())
            .filter(|member| is_down_with(member, Live::Wanted))
            .count();
        for partition in &self.partitions {
            all_down += (partition.members.iter())
                .filter(|&&index| is_down_with(&members[index], Live::Older))
                .count();
            let is_reached = plan.unavailable_partitions <= self.max_unavailable_partitions;
            let mut down = (partition.members.iter())
                .filter(|&&index| members[index].is_down)
                .count();
            for &index in partition.members.iter().filter(|_| is_reached) {
                let member = members[index];
                match member.live {
                    Live::Unreachable | Live::Wanted => continue,
                    Live::Missing if created == self.max_new => {
                        plan.has_more = true;
                        continue;
                    }
                    Live::Missing => created += 1,
                    Live::Nothing | Live::Older => {}
                }
                plan.steps[index] = Step::Stage;
                if member.is_paused || member.is_held {
                    continue;
                }
                if member.live != Live::Older {
                    first_deployments += 1;
                } else if !member.is_down {
                    if all_down >= self.max_unavailable || down >= partition.max_unavailable {
                        continue;
                    }
                    plan.unavailable += 1;
                    all_down += 1;
                    down += 1;
                }
                plan.steps[index] = Step::Release;
            }
            let lagging = self.lagging(partition, members);
            // However generous its cap, a listed partition is not passed untried.
            let is_untried = self.is_listed && lagging > 0 && lagging == partition.members.len();
            plan.unavailable_partitions +=
                usize::from(lagging > partition.max_unavailable || is_untried);
            plan.lagging.push(lagging);
        }
        plan.unavailable += first_deployments;
        plan
    }

    /// Clusters that a gate holds do not keep later partitions waiting. But a partition that
    /// someone listed is a trial, which is not passed until one member is ready with the update.
    fn lagging(&self, partition: &Partition, members: &[Member]) -> usize {
        let members = || partition.members.iter().map(|&index| &members[index]);
        let excuses = !self.is_listed || members().any(Member::is_done);
        let is_excused = |member: &Member| excuses && member.is_held && !member.is_down;
        members()
            .filter(|member| !member.is_done() && !is_excused(member))
            .count()
    }
}

impl Member {
    fn is_done(&self) -> bool {
        self.live == Live::Wanted && !self.is_down
    }

    /// A cluster that has what is wanted must forget any other update that was staged.
    fn resting_step(&self) -> Step {
        match self.live {
            Live::Wanted => Step::Stage,
            _ => Step::Leave,
        }
    }
}

/// The size of automatic partitions, or `None` for a single one.
fn auto_size(strategy: &RolloutStrategy, clusters: usize) -> Option<usize> {
    let threshold = (strategy.auto_partition_threshold).unwrap_or(AUTO_PARTITION_THRESHOLD);
    let quarter = IntOrString::String("25%".into());
    let size = strategy.auto_partition_size.as_ref().unwrap_or(&quarter);
    let size = limit(clusters, size);
    ((1..=clusters as i64).contains(&threshold) && size > 0).then_some(size)
}

/// `amount` of `count` things. A percentage is rounded down, but never to nothing.
fn limit(count: usize, amount: &IntOrString) -> usize {
    match amount {
        _ if count == 0 => 1,
        IntOrString::Int(number) => usize::try_from(*number).unwrap_or(0).min(count),
        IntOrString::String(text) => {
            let share = percentage(text).unwrap_or(0).min(100) as usize;
            (count * share / 100).max(1)
        }
    }
}

#[cfg(test)]
mod tests;
