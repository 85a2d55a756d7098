use proptest::prelude::*;

use super::*;
use tidegate_api::tidegate::record::UNKNOWN_USER;
use tidegate_record::page::Class;

const SPAN: SignedDuration = SignedDuration::from_hours(30 * 24);

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn entry(type_: EntryType, id: impl ToString, second: i64) -> Entry {
    Entry {
        type_,
        id: id.to_string(),
        at: at(second),
        user: "ci".into(),
        count: 1,
        ..Entry::default()
    }
}

/// A stream's stored pages. Each use starts from them alone, as a new leader does.
#[derive(Default)]
struct Stored(BTreeMap<u32, Page>);

impl Stored {
    fn shelf(&self) -> Shelf {
        let mut shelf = Shelf::new(Stream {
            class: Class::Denials,
            namespace: "shop".into(),
        });
        for (number, page) in &self.0 {
            shelf.stored(*number, page, 0, at(0));
        }
        shelf
    }

    /// Files `entries`, but is killed after `writes` pages.
    fn file(&mut self, batch: &str, entries: &[Entry], writes: usize) {
        let reports = Vec::from_iter(entries.iter().map(|entry| Report {
            batch: Some(batch.into()),
            ..entry.clone().into()
        }));
        let shelf = self.shelf();
        let (numbers, open) = shelf.pages_for(&reports, at(0), SPAN);
        let pages = numbers.into_iter().map(|n| (n, self.0[&n].clone()));
        let mut pages = pages.collect();
        shelf.file(&mut pages, open, reports);
        self.0.extend(pages.into_iter().take(writes));
    }

    fn entries(&self) -> Vec<&Entry> {
        self.0.values().flat_map(|page| &page.entries).collect()
    }
}

proptest! {
    #![proptest_config(tidegate_seeded::seeded(24))]

    #[test]
    fn a_batch_counts_once_wherever_its_filing_is_cut_short(
        batches in prop::collection::vec(
            (prop::collection::btree_set(0..700_u32, 1..300), 0..4_usize), 1..5),
    ) {
        let (mut stored, mut tries) = (Stored::default(), BTreeMap::new());
        for (name, (changes, writes)) in batches.iter().enumerate() {
            let denials = changes.iter().map(|id| entry(EntryType::Denial, id, 1));
            let denials = Vec::from_iter(denials);
            for writes in [*writes, usize::MAX, usize::MAX] {
                stored.file(&name.to_string(), &denials, writes);
            }
            changes.iter().for_each(|id| *tries.entry(id.to_string()).or_insert(0) += 1);
        }
        let entries = stored.entries();
        let counts = BTreeMap::from_iter(entries.iter().map(|entry| (entry.id.clone(), entry.count)));
        prop_assert_eq!(entries.len(), tries.len());
        prop_assert_eq!(counts, tries);
        prop_assert!(stored.0.values().all(|page| page.entries.len() <= PAGE_ENTRIES));
    }
}

#[test]
fn a_change_that_is_tried_again_days_later_is_another_entry() {
    let mut stored = Stored::default();
    for (batch, second) in [("a", 0), ("b", 3600), ("c", 200_000), ("d", 200_001)] {
        stored.file(batch, &[entry(EntryType::Denial, "x", second)], 9);
    }
    let [first, second] = stored.entries()[..] else {
        panic!("{:?}", stored.entries())
    };
    assert_eq!((first.count, first.start(), first.at), (2, at(0), at(3600)));
    assert_eq!((second.count, second.key()), (2, "x"));
    assert_ne!(first.id, second.id);
}

#[test]
fn admission_and_the_controller_make_one_entry_in_either_order() {
    let admitted = Entry {
        unconfirmed: true,
        annotations: [("ticket".into(), "CHG-7".into())].into(),
        ..entry(EntryType::Release, "x", 10)
    };
    let seen = Entry {
        user: UNKNOWN_USER.into(),
        failed_at: Some(at(700)),
        ..entry(EntryType::Release, "x", 600)
    };
    let whole = Entry {
        unconfirmed: false,
        failed_at: seen.failed_at,
        ..admitted.clone()
    };
    for order in [[&admitted, &seen], [&seen, &admitted]] {
        let mut stored = Stored::default();
        for report in order {
            stored.file("", std::slice::from_ref(report), 9);
        }
        assert_eq!(stored.entries(), [&whole]);
        assert!(stored.shelf().is_settled(&seen));
    }
}

#[test]
fn a_label_that_goes_back_is_a_further_change_but_a_replay_is_not() {
    let mut stored = Stored::default();
    for (id, revision) in [("a", 1), ("b", 2), ("a", 3), ("a", 3)] {
        let change = Entry {
            revision: Some(revision),
            ..entry(EntryType::Gate, id, 1)
        };
        stored.file("", &[change], 9);
    }
    let keys = Vec::from_iter(stored.entries().into_iter().map(Entry::key));
    assert_eq!(keys, ["a", "b", "a"]);
}

#[test]
fn what_the_cap_pushes_out_becomes_one_gap_and_does_not_come_back() {
    let mut stored = Stored::default();
    let releases = Vec::from_iter((1..=600).map(|n| entry(EntryType::Release, n, n)));
    stored.file("", &releases, 9);
    for _ in 0..2 {
        let shelf = stored.shelf();
        let number = shelf.next_to_empty().unwrap();
        stored.0.insert(number, shelf.emptied(&stored.0[&number]));
    }
    assert_eq!(stored.shelf().obsolete(at(0)), [1]);
    stored.0.remove(&1);
    let (entries, shelf) = (stored.entries(), stored.shelf());
    let gap = (
        entries[0].type_,
        entries[0].count,
        entries[0].start(),
        entries[0].at,
    );
    assert_eq!(gap, (EntryType::Gap, 500, at(1), at(500)));
    assert_eq!(entries.len(), 101);
    assert!(releases.iter().all(|release| shelf.is_settled(release)));
    assert_eq!(shelf.obsolete(at(501)), [2]);
}
