//! Compares the fast path with a plain, full parse, on generated reviews.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value as Json, json};

use super::*;
use crate::head::Head;
use crate::review;

const CASES: usize = 4_000;

const PIECES: [&str; 17] = [
    "a",
    "name",
    "é",
    "日本",
    "😀",
    "{[,:]}",
    r#"\""#,
    r"\\",
    r"\/",
    r"\b\f\n\r\t",
    r"\u003c",
    r"\u0000",
    r"\u00E9",
    r"\uffff",
    "\u{7f}",
    r#",\"object\":{"#,
    "a run of plain text that is longer than a block of sixty-four bytes is",
];
const SCALARS: [&str; 14] = [
    "null",
    "true",
    "false",
    "0",
    "-0",
    "7",
    "-12",
    "1.5",
    "2e3",
    "1E-2",
    "999999999999999999",
    "9223372036854775807",
    "9223372036854775808",
    "123456789012345678901234567890",
];
const KEYS: [&str; 6] = ["a", "b", r"\u0061", "fieldsV1", "metadata", "object"];
/// What a review is spoilt with, at any byte.
const FAULTS: [&str; 18] = [
    "",
    "\"",
    "\\",
    ",",
    ":",
    "{",
    "}",
    "[",
    "]",
    " ",
    "\n",
    "\0",
    "0",
    "e999",
    r"\x",
    r"\u12",
    r"\ud800",
    r"\ud83d\ude00",
];
/// What may follow the object.
const TAILS: [&str; 8] = [
    r#","dryRun":true"#,
    r#","dryRun":false,"options":{}"#,
    "",
    r#","dryRun":"yes""#,
    r#","namespace":"other""#,
    r#","subResource":"scale""#,
    r#","obj\u0065ct":{}"#,
    r#"},"request":{"uid":"2""#,
];

struct Generator(StdRng);

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices.choose(&mut self.0).unwrap()
    }

    fn some(&mut self, separator: &str, mut make: impl FnMut(&mut Self) -> String) -> String {
        Vec::from_iter((0..self.0.random_range(0..5)).map(|_| make(self))).join(separator)
    }

    fn string(&mut self) -> String {
        format!("\"{}\"", self.some("", |this| this.pick(&PIECES).into()))
    }

    fn value(&mut self, depth: usize) -> String {
        match self.0.random_range(0..if depth < 3 { 400 } else { 200 }) {
            0 => {
                let levels = self.0.random_range(80..135);
                let (open, close) = *[("[", "]"), (r#"{"a":"#, "}")].choose(&mut self.0).unwrap();
                open.repeat(levels) + "{}" + &close.repeat(levels)
            }
            1..100 => self.string(),
            100..200 => self.pick(&SCALARS).into(),
            200..260 => format!("[{}]", self.some(",", |this| this.value(depth + 1))),
            _ => format!("{{{}}}", self.some(",", |this| this.field(depth + 1))),
        }
    }

    fn field(&mut self, depth: usize) -> String {
        let key = match self.0.random_bool(0.7) {
            true => format!("\"{}\"", self.pick(&KEYS)),
            false => self.string(),
        };
        format!("{key}:{}", self.value(depth))
    }

    fn object(&mut self) -> String {
        let entries = self.some(",", |this| {
            format!(
                r#"{{"manager":{},"fieldsV1":{},{}}}"#,
                this.string(),
                this.value(0),
                this.field(2)
            )
        });
        let [meta, other] = [self.field(1), self.field(1)];
        format!(
            r#"{{"metadata":{{"managedFields":[{entries}],{meta}}},"spec":{},{other}}}"#,
            self.value(0)
        )
    }

    fn review(&mut self) -> String {
        let tails = if self.0.random_bool(0.8) {
            &TAILS[..3]
        } else {
            &TAILS
        };
        let (name, object, old, tail) = (
            self.string(),
            self.object(),
            self.object(),
            self.pick(tails),
        );
        let extra = self.value(2);
        let mut text = format!(
            r#"{{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","request":{{"uid":"1","kind":{{"group":"apps","kind":"Deployment"}},"name":{name},"namespace":"shop","operation":"UPDATE","userInfo":{{"username":"ann","extra":{extra}}},"object":{object},"oldObject":{old}{tail}}}}}"#
        );
        if self.0.random_bool(0.5) {
            let start = text.floor_char_boundary(self.0.random_range(0..=text.len()));
            let end = text.ceil_char_boundary(start + self.0.random_range(0..2));
            text.replace_range(start..end, self.pick(&FAULTS));
        }
        text
    }
}

fn without_field_sets(mut request: Json) -> Json {
    for side in ["object", "oldObject"] {
        let entries = request.pointer_mut(&format!("/{side}/metadata/managedFields"));
        let entries = entries.and_then(Json::as_array_mut).into_iter().flatten();
        entries
            .filter_map(|entry| entry.get_mut("fieldsV1"))
            .for_each(|set| *set = Json::Null);
    }
    request
}

fn summary(request: &review::Request) -> Json {
    json!([
        request.uid,
        request.subject(),
        request.operation,
        request.sub_resource,
        request.user_info.username
    ])
}

#[test]
fn the_fast_path_agrees_with_a_plain_parse() {
    let (mut generator, mut fast, mut refused) = (Generator(StdRng::seed_from_u64(1)), 0, 0);
    for _ in 0..CASES {
        let (text, arena) = (generator.review(), Arena::new());
        let plain = Value::parse_plainly(&text, &arena);
        // The text of a value shows the order of its keys and the types of its numbers too.
        assert_eq!(
            format!("{:?}", Value::parse_json(&text, &arena)),
            format!("{plain:?}"),
            "{text}"
        );
        refused += usize::from(plain.is_err());
        let Some(request) = abridged(&text, &arena) else {
            continue;
        };
        let whole = json!(plain.expect(&text).get("request"));
        assert_eq!(json!(request.raw), without_field_sets(whole), "{text}");
        if let Some(head) = Head::of(text.as_bytes())
            .as_ref()
            .and_then(Head::workload_write)
        {
            let whole = review::Request::read(text.as_bytes()).expect(&text);
            assert_eq!(summary(&head), summary(&whole), "{text}");
            fast += 1;
        }
    }
    assert!(
        fast > CASES / 4 && refused > CASES / 8,
        "{fast} and {refused}"
    );
}

#[test]
fn the_reviews_of_a_real_api_server_take_the_fast_path() {
    let text = include_str!("update.json");
    assert!(
        Head::of(text.as_bytes())
            .unwrap()
            .workload_write()
            .is_some()
    );
    assert!(abridged(text, &Arena::new()).is_some());
}
