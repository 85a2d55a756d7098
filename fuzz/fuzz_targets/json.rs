//! Compares the fast reader of reviews with the plain parser.
#![no_main]

use tidegate_cel::Outline::{All, Fields, Items, Nothing, Only};
use tidegate_cel::{Arena, Outline, Value};

const SKIPPING: Outline = Fields(&[("a", Items(&Nothing))]);
const ORDERED: Outline = Only(&[("a", All), ("b", All)]);

libfuzzer_sys::fuzz_target!(|text: &str| {
    let arena = Arena::new();
    let plain = Value::parse_plainly(text, &arena).ok();
    let compact = |outline| Value::parse_compact(text, outline, &arena);
    for whole in [&All, &ORDERED].into_iter().filter_map(compact) {
        assert_eq!(format!("{:?}", Some(whole)), format!("{plain:?}"));
    }
    assert!(compact(&Nothing).is_none() || plain.is_some());
    if let Some(abridged) = compact(&SKIPPING) {
        let plain = plain.expect("what is skipped is checked too");
        assert_eq!(abridged.get("b"), plain.get("b"));
        assert_eq!(
            abridged.get("a").items().len(),
            plain.get("a").items().len()
        );
    }
});
