//! Reads any text as an image reference, and makes Kubernetes names of it.
#![no_main]

use tidegate_api::names;
use tidegate_policy::release::image;

libfuzzer_sys::fuzz_target!(|text: &str| {
    assert!(text.ends_with(image::identity(text)));
    let version = image::version(text);
    assert!(version == "latest" || text.contains(version));

    assert!(names::is_dns_label(&names::child(&["job", text])));
    assert!(text.is_empty() || names::is_label_value(&names::label_value(text)));
});
