//! Comprehensions.

use bumpalo::collections::Vec as ArenaVec;

use super::{Evaluated, Machine, expected};
use crate::tree::{Fold, Loop};
use crate::types::Kind;
use crate::value::HOST_READ;
use crate::{EvalError, Value, compare};

/// What a loop walks.
#[derive(Clone, Copy)]
enum Range<'a> {
    Items(&'a [Value<'a>]),
    Entries(&'a [(Value<'a>, Value<'a>)]),
}

impl Range<'_> {
    fn len(self) -> usize {
        match self {
            Range::Items(items) => items.len(),
            Range::Entries(entries) => entries.len(),
        }
    }
}

impl<'a> Machine<'a, '_> {
    pub(super) fn comprehend(&mut self, each: &'a Loop) -> Evaluated<'a> {
        let range = self.range(each)?;
        match each.fold {
            Fold::All => self.quantify(each, range, false).map(Value::Bool),
            Fold::Exists => self.quantify(each, range, true).map(Value::Bool),
            Fold::ExistsOne => self.count(each, range).map(|count| Value::Bool(count == 1)),
            Fold::Filter | Fold::List => self.collect(each, range),
            Fold::Map | Fold::MapEntries | Fold::SortBy => self.associate(each, range),
        }
    }

    fn range(&mut self, each: &'a Loop) -> Result<Range<'a>, EvalError> {
        match self.eval(&each.range)? {
            Value::List(items) => Ok(Range::Items(items)),
            Value::Map(entries) => Ok(Range::Entries(entries)),
            host @ Value::Host(_) if each.paired => Ok(Range::Entries(
                host.plain(self.arena, self.budget)?.entries(),
            )),
            // The keys alone, so that a field which cannot be read fails only a loop that reads it.
            Value::Host(host) => {
                let mut keys = host.keys();
                self.budget.charge(HOST_READ * (1 + keys.len()))?;
                keys.sort_unstable();
                keys.dedup();
                Ok(Range::Items(
                    Value::list(self.arena, keys.into_iter().map(Value::Str)).items(),
                ))
            }
            other => Err(expected(Kind::List, other)),
        }
    }

    /// Sets the loop's variables for one turn, and gives the first.
    #[inline]
    fn enter(&mut self, each: &Loop, range: Range<'a>, turn: usize) -> Value<'a> {
        let (first, second) = match range {
            Range::Items(items) if each.paired => (Value::Int(turn as i64), items[turn]),
            Range::Items(items) => (items[turn], Value::Null),
            Range::Entries(entries) => entries[turn],
        };
        self.slots[each.slot] = first;
        if each.paired {
            self.slots[each.slot + 1] = second;
        }
        first
    }

    fn passes(&mut self, each: &'a Loop) -> Result<bool, EvalError> {
        each.filter
            .as_ref()
            .map_or(Ok(true), |filter| self.test(filter))
    }

    fn quantify(
        &mut self,
        each: &'a Loop,
        range: Range<'a>,
        decisive: bool,
    ) -> Result<bool, EvalError> {
        let mut failure = None;
        for turn in 0..range.len() {
            self.enter(each, range, turn);
            if self.decides(&each.body, decisive, &mut failure)? {
                return Ok(decisive);
            }
        }
        failure.map_or(Ok(!decisive), Err)
    }

    fn count(&mut self, each: &'a Loop, range: Range<'a>) -> Result<usize, EvalError> {
        let mut count = 0;
        for turn in 0..range.len() {
            self.enter(each, range, turn);
            count += usize::from(self.test(&each.body)?);
        }
        Ok(count)
    }

    fn collect(&mut self, each: &'a Loop, range: Range<'a>) -> Evaluated<'a> {
        self.budget.allocate_values(range.len())?;
        let mut items = ArenaVec::with_capacity_in(range.len(), self.arena);
        for turn in 0..range.len() {
            let item = self.enter(each, range, turn);
            if each.fold == Fold::Filter {
                items.extend(self.test(&each.body)?.then_some(item));
            } else if self.passes(each)? {
                items.push(self.eval(&each.body)?);
            }
        }
        Ok(Value::List(items.into_bump_slice()))
    }

    /// The folds that gather pairs: a key with its value, or a sort key with its item.
    fn associate(&mut self, each: &'a Loop, range: Range<'a>) -> Evaluated<'a> {
        let mut pairs = Vec::new();
        for turn in 0..range.len() {
            let first = self.enter(each, range, turn);
            if !self.passes(each)? {
                continue;
            }
            let result = self.eval(&each.body)?;
            let added = match (each.fold, result.kind()) {
                (Fold::SortBy, _) => &[(result, first)],
                (Fold::Map, _) => &[(first, result)],
                (_, Kind::Map) => result.plain(self.arena, self.budget)?.entries(),
                _ => return Err(expected(Kind::Map, result)),
            };
            self.budget.allocate_values(2 * added.len())?;
            pairs.extend_from_slice(added);
        }
        match each.fold {
            Fold::SortBy => compare::sort(pairs, self.arena, self.budget),
            _ => self.distinct_keys(self.arena.alloc_slice_copy(&pairs)),
        }
    }
}
