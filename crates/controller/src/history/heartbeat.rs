//! Says that a controller is watching, and records the gaps in which none was.
//!
//! It is a ReleaseHistory, so that an upstream link can read it with the rights that it has.

use std::convert::Infallible;
use std::time::Duration;

use jiff::Timestamp;
use kube::Client;
use kube::api::{Api, ApiResource, DynamicObject, PostParams};
use serde_json::json;

use tidegate_api::decode;
use tidegate_api::tidegate::{Gap, Heartbeat, ReleaseHistory, ReleaseHistorySpec};
use tidegate_policy::history::HEARTBEAT_TIMEOUT;

const NAME: &str = "heartbeat";
/// Two beats may be lost before the heartbeat is too old.
const INTERVAL: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);
const MAX_GAPS: usize = 200;

pub(super) async fn run(client: Client, namespace: String) -> Infallible {
    let resource = ApiResource::erase::<ReleaseHistory>(&());
    let api = Api::namespaced_with(client, &namespace, &resource);
    let mut written = None;
    loop {
        let result = tokio::time::timeout(INTERVAL, write(&api, written.as_ref())).await;
        match result.unwrap_or_else(|late| Err(late.into())) {
            Ok(heartbeat) => {
                written = Some(heartbeat);
                tokio::time::sleep(INTERVAL).await;
            }
            Err(error) => {
                tracing::warn!(namespace, %error, "cannot write the heartbeat, without which nothing soaks");
                tokio::time::sleep(RETRY).await;
            }
        }
    }
}

/// `written` is this leader's last beat, which also stands in for an object that was deleted.
async fn write(api: &Api<DynamicObject>, written: Option<&Heartbeat>) -> anyhow::Result<Heartbeat> {
    let stored = api.get_opt(NAME).await?.map(|object| json!(object));
    let stored = stored.as_ref().map(decode::<ReleaseHistory>).transpose()?;
    let mut history = (stored.clone())
        .unwrap_or_else(|| ReleaseHistory::new(NAME, ReleaseHistorySpec::default()));
    let last = history.spec.heartbeat.take().or_else(|| written.cloned());
    let heartbeat = beat(last, written.is_none(), crate::now());
    history.spec.heartbeat = Some(heartbeat.clone());
    let params = PostParams {
        field_manager: Some(crate::FIELD_MANAGER.into()),
        ..PostParams::default()
    };
    let object = decode(json!(history))?;
    match stored {
        Some(_) => api.replace(NAME, &params, &object).await?,
        None => api.create(&params, &object).await?,
    };
    Ok(heartbeat)
}

/// The heartbeat that follows `last`. A new leader cannot tell how long the old one went on watching.
pub(super) fn beat(last: Option<Heartbeat>, is_new_leader: bool, now: Timestamp) -> Heartbeat {
    let Some(Heartbeat { at, mut gaps }) = last else {
        return Heartbeat {
            at: now,
            gaps: Vec::new(),
        };
    };
    if now > at && (is_new_leader || now.duration_since(at) >= HEARTBEAT_TIMEOUT) {
        gaps.push(Gap { from: at, to: now });
        gaps.sort_by_key(|gap| gap.from);
    }
    // Gaps are joined and never dropped, since a run can be of any age. That only lessens soak.
    let distance =
        |index: &usize, gaps: &[Gap]| gaps[*index].from.duration_since(gaps[index - 1].to);
    while let Some(index) = (1..gaps.len()).min_by_key(|index| distance(index, &gaps))
        && (gaps.len() > MAX_GAPS || !distance(&index, &gaps).is_positive())
    {
        let later = gaps.remove(index);
        gaps[index - 1].to = gaps[index - 1].to.max(later.to);
    }
    Heartbeat { at: now, gaps }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each beat is a second, negative for a new leader's first.
    fn gaps(beats: impl IntoIterator<Item = i64>) -> Vec<(i64, i64)> {
        let last = beats.into_iter().fold(None, |last, second| {
            Some(beat(
                last,
                second < 0,
                Timestamp::from_second(second.abs()).unwrap(),
            ))
        });
        let gaps = last.unwrap().gaps.into_iter();
        gaps.map(|gap| (gap.from.as_second(), gap.to.as_second()))
            .collect()
    }

    #[test]
    fn a_new_leader_or_a_late_beat_leaves_a_gap() {
        assert_eq!(gaps([-1, 11, 40]), []);
        assert_eq!(gaps([-1, 11, -15, 25]), [(11, 15)]);
        assert_eq!(gaps([-1, 11, 41, -50]), [(11, 50)]);
        // The clock steps back, and then forward.
        assert_eq!(gaps([-100, 200, 50, 300]), [(50, 300)]);
    }

    #[test]
    fn no_gap_is_forgotten() {
        let restarts = (1..=300).flat_map(|n| [-100 * n, 100 * n + 10]);
        let gaps = gaps(restarts);
        assert_eq!(gaps.len(), MAX_GAPS);
        let is_covered = |second: i64| gaps.iter().any(|(from, to)| (from..to).contains(&&second));
        assert!((1..300).all(|n| is_covered(100 * n + 50)));
    }
}
