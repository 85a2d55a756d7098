//! The start of a review, up to its object. That is all that the webhook needs to pass on the write
//! of a workload, so only the evaluator reads the rest.

use crate::review::Request;
use tidegate_policy::release::WorkloadKind;

const OBJECT: &[u8] = br#","object":{"#;
const LONGEST_HEAD: usize = 8 << 10;

/// The fields before the object, closed as a review of their own.
pub(crate) struct Head(Vec<u8>);

impl Head {
    pub(crate) fn of(body: &[u8]) -> Option<Self> {
        let mut starts = body.windows(OBJECT.len()).take(LONGEST_HEAD);
        let end = starts.position(|bytes| bytes == OBJECT)?;
        Some(Self([body.get(..end)?, b"}}"].concat()))
    }

    /// The request without its objects and `dryRun`, if it writes a workload. It holds only once
    /// the evaluator has found the rest of the review as the API server writes it.
    pub(crate) fn workload_write(&self) -> Option<Request<'_>> {
        let request = Request::read(&self.0).ok()?;
        WorkloadKind::of(&request.kind.group, &request.kind.kind)?;
        request.writes_object().then_some(request)
    }
}
