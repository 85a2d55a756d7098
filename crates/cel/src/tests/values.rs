use proptest::prelude::*;

use super::*;
use crate::quantity::Quantity;
use tidegate_seeded::seeded;

#[test]
fn json_is_sorted_and_the_last_repeated_key_wins() {
    let arena = Arena::new();
    let text =
        r#"{"b": 1, "a": [1.0, -2, 18446744073709551615, "\u00e9"], "b": {"z": null, "": 0}}"#;
    let value = Value::parse_json(text, &arena).unwrap();
    let printed = serde_json::to_string(&value).unwrap();
    assert_eq!(
        printed,
        r#"{"a":[1.0,-2,1.8446744073709552e+19,"é"],"b":{"":0,"z":null}}"#
    );
    assert_eq!(value, Value::from_json(&text.parse().unwrap(), &arena));
    assert_eq!(value.at(&["b", ""]).as_i64(), Some(0));
    assert!(value.at(&["a", "b"]).is_null());
}

#[test]
fn large_maps_find_every_key() {
    let arena = Arena::new();
    let keys: Vec<_> = (0..200).map(|n| (n * 7919 % 1000).to_string()).collect();
    let map = Value::object(
        &arena,
        keys.iter().map(|key| (key.as_str(), Value::Str(key))),
    );
    assert!(keys.iter().all(|key| map.get(key).as_str() == Some(key)));
    assert!(map.get("absent").is_null());
}

#[test]
fn deep_or_trailing_json_is_refused() {
    let error = |text: &str| {
        Value::parse_json(text, &Arena::new())
            .unwrap_err()
            .to_string()
    };
    assert!(error(&"[".repeat(100_000)).contains("recursion limit"));
    assert!(error("{} {}").contains("trailing characters"));
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn quantities_order_and_add_as_their_nanounits_do(a in quantity(), b in quantity()) {
        let parse = |text: &str| Quantity::parse(text).unwrap();
        prop_assert_eq!(parse(&a.0).cmp(&parse(&b.0)), a.1.cmp(&b.1));
        prop_assert_eq!(parse(&a.0).checked_add(parse(&b.0)), Some(parse(&format!("{}n", a.1 + b.1))));
    }
}

/// A quantity's text, and its value in billionths.
fn quantity() -> impl Strategy<Value = (String, i128)> {
    let units = [
        ("m", 1_000),
        ("", 1_000_000),
        ("e2", 100_000_000),
        ("k", 1_000_000_000),
        ("Ki", 1_024_000_000),
        ("Gi", 1_000_000 << 30),
    ];
    (
        -2_000_000..2_000_000_i128,
        proptest::sample::select(units.to_vec()),
    )
        .prop_map(|(thousandths, (unit, scale))| {
            let (sign, size) = (if thousandths < 0 { "-" } else { "" }, thousandths.abs());
            (
                format!("{sign}{}.{:03}{unit}", size / 1000, size % 1000),
                thousandths * scale,
            )
        })
}
