//! The bound on an evaluation's time and memory.

use jiff::SignedDuration;

use super::{EvalError, Value};

/// What one gate may spend on one decision.
pub const EXPRESSION_BUDGET: u64 = 2_000_000;

/// Counts work. One unit is about 10 ns, or four allocated bytes.
#[derive(Clone, Debug)]
pub struct Budget {
    limit: u64,
    spent: u64,
    name: &'static str,
    watching_clock: bool,
    next_change: Option<i64>,
}

impl Budget {
    pub fn new(limit: u64) -> Self {
        Self::with_name(limit, "cost budget")
    }

    /// `name` completes the error "the ... of N units is spent".
    pub fn with_name(limit: u64, name: &'static str) -> Self {
        Self {
            limit,
            spent: 0,
            name,
            watching_clock: false,
            next_change: None,
        }
    }

    /// The units used so far, which is never more than the limit.
    pub fn spent(&self) -> u64 {
        self.spent.min(self.limit)
    }

    /// Starts tracking [`Self::next_change`].
    pub fn watch_clock(&mut self) {
        self.watching_clock = true;
    }

    /// The least that the clock must advance before a comparison or a reading
    /// of a timestamp or duration, made under this budget, could differ.
    pub fn next_change(&self) -> Option<SignedDuration> {
        self.next_change.map(SignedDuration::from_secs)
    }

    /// Records that a result may differ once the clock has advanced by `wait`.
    pub(super) fn changes_after(&mut self, wait: impl FnOnce() -> SignedDuration) {
        if self.watching_clock {
            let wait = wait();
            let seconds = (wait.as_secs() + i64::from(wait.subsec_nanos() > 0)).max(1);
            self.next_change = Some(self.next_change.map_or(seconds, |next| next.min(seconds)));
        }
    }

    #[inline]
    pub fn charge(&mut self, units: usize) -> Result<(), EvalError> {
        self.spent = self.spent.saturating_add(units as u64);
        if self.spent > self.limit {
            Err(self.exhausted())
        } else {
            Ok(())
        }
    }

    /// Charges for comparing or searching so many bytes.
    #[inline]
    pub(super) fn scan(&mut self, bytes: usize) -> Result<(), EvalError> {
        self.charge(1 + bytes / 32)
    }

    /// Charges for so many bytes, before they are allocated.
    #[inline]
    pub(super) fn allocate(&mut self, bytes: usize) -> Result<(), EvalError> {
        self.charge(1 + bytes / 4)
    }

    #[inline]
    pub(super) fn allocate_values(&mut self, count: usize) -> Result<(), EvalError> {
        self.allocate(count.saturating_mul(size_of::<Value<'_>>()))
    }

    /// Charges for sorting keys of these lengths.
    pub(super) fn sort(
        &mut self,
        lengths: impl ExactSizeIterator<Item = usize>,
    ) -> Result<(), EvalError> {
        let rounds = 1 + lengths.len().max(1).ilog2() as usize;
        self.charge(
            lengths
                .map(|length| 2 + length / 32)
                .sum::<usize>()
                .saturating_mul(rounds),
        )
    }

    #[cold]
    fn exhausted(&self) -> EvalError {
        EvalError::limit(format!(
            "the {} of {} units is spent",
            self.name, self.limit
        ))
    }
}
