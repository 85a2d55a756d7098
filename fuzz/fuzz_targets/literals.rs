//! Gives any text to each CEL function that parses one.
#![no_main]

use std::sync::LazyLock;

use tidegate_cel::{Program, Value};
use tidegate_fuzz::{compile, run};

/// Each may fail, but must never be false.
const PROPERTIES: &[&str] = &[
    "cel.bind(q, quantity(object), q.compareTo(q) == 0 && q.sub(q).sign() == 0 && q.add(1).isGreaterThan(q))",
    "quantity(json.unmarshal(json.marshal(quantity(object)))) == quantity(object)",
    "duration(string(duration(object))) == duration(object)",
    "timestamp(string(timestamp(object))) == timestamp(object)",
    "timestamp(object).getFullYear('Pacific/Apia') <= 10000 && timestamp(object).getHours('-23:59') < 24",
    "now.getHours(object) < 24",
    "cel.bind(u, url(object), u.getHost().contains(u.getHostname()) && u.getHost().endsWith(u.getPort()))",
    "!url(object).getEscapedPath().contains(' ') && url(object).getQuery().all(key, values, values != [])",
    "ip(string(ip(object))) == ip(object)",
    "cidr(object).containsIP(cidr(object).ip())",
    "!isSemver(object) || semver(object, true) == semver(object)",
    "semver(object, true).major() >= 0",
    "format.dns1123LabelPrefix().validate(object).hasValue() || object.size() <= 64",
    "format.uuid().validate(object).hasValue() || object.size() >= 32",
    "format.datetime().validate(object).hasValue() || !format.date().validate(object.substring(0, 10)).hasValue()",
    "object.format([-1, 2.5, 'é', b'a', [now], {1u: null}]).size() >= 0",
    "json.unmarshal(json.marshal(json.unmarshal(object))) == json.unmarshal(object)",
    "object.split('').join() == object && object.split(object.charAt(1), 3).join(object.charAt(1)) == object",
];

static PROGRAMS: LazyLock<Vec<Program>> =
    LazyLock::new(|| PROPERTIES.iter().map(|source| compile(source)).collect());

libfuzzer_sys::fuzz_target!(|text: &str| {
    for (source, program) in PROPERTIES.iter().zip(&*PROGRAMS) {
        let result = run(program, Value::Str(text));
        assert_ne!(result.as_deref(), Some("false"), "{source}");
    }
});
