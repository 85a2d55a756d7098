use super::*;

fn set(yaml: &str, path: &str, text: &str) -> Result<String, Error> {
    let mut document = Document::parse(yaml.as_bytes())?;
    document.set(&Vec::from_iter(path.split('.')), text)?;
    Ok(String::from_utf8(document.into_bytes()).unwrap())
}

#[test]
fn only_the_value_changes() {
    for (before, after) in [
        (
            "# é\nimage:\n    tag:   old # why\n\nb: 1\n",
            "# é\nimage:\n    tag:   \"2.10\" # why\n\nb: 1\n",
        ),
        ("image: {tag: 'old'} # c", "image: {tag: '2.10'} # c"),
        (
            "image:\n  tag: \"old\"  # c\n",
            "image:\n  tag: \"2.10\"  # c\n",
        ),
        ("image:\n  tag: 2.10\n", "image:\n  tag: \"2.10\"\n"),
        (
            "image:\n  tag: # unset\nb: 1\n",
            "image:\n  tag: \"2.10\" # unset\nb: 1\n",
        ),
        (
            "image:\n  name: a # c\n# next\nb: 1\n",
            "image:\n  name: a # c\n  tag: \"2.10\"\n# next\nb: 1\n",
        ),
        ("image: # c\nb: 1\n", "image: # c\n  tag: \"2.10\"\nb: 1\n"),
        ("image: {}\n", "image: {tag: \"2.10\"}\n"),
        ("image: { a: b }\n", "image: { a: b, tag: \"2.10\" }\n"),
        ("image: null\n", "image: {tag: \"2.10\"}\n"),
        (
            "a: |\n  one\n  two\n\n# end\n",
            "a: |\n  one\n  two\nimage:\n  tag: \"2.10\"\n\n# end\n",
        ),
        (
            "\u{feff}---\r\na: 1\r\n",
            "\u{feff}---\r\na: 1\r\nimage:\r\n  tag: \"2.10\"\r\n",
        ),
        (
            "image:\n  tag: &t old\nb: *t\n",
            "image:\n  tag: &t \"2.10\"\nb: *t\n",
        ),
        ("# nothing\n", "# nothing\nimage:\n  tag: \"2.10\"\n"),
        ("", "image:\n  tag: \"2.10\"\n"),
    ] {
        assert_eq!(
            set(before, "image.tag", "2.10").as_deref(),
            Ok(after),
            "{before:?}"
        );
    }
}

#[test]
fn lists_grow_in_their_own_style() {
    for (before, index, after) in [
        (
            "images:\n- name: a\nb: 1\n",
            1,
            "images:\n- name: a\n- name: x\nb: 1\n",
        ),
        (
            "images:\n    - {name: a}\n",
            1,
            "images:\n    - {name: a}\n    - name: x\n",
        ),
        ("images: []\n", 0, "images: [{name: x}]\n"),
        ("b: [1]", 0, "b: [1]\nimages:\n  - name: x"),
    ] {
        assert_eq!(
            set(before, &format!("images.{index}.name"), "x").as_deref(),
            Ok(after)
        );
    }
}

#[test]
fn tags_stay_strings() {
    for tag in [
        "2.10",
        "1e3",
        "0x1F",
        "007",
        "1_000",
        "true",
        "No",
        "y",
        "null",
        "2026-12-25",
        "a: b\n#",
    ] {
        assert_eq!(set("t: old", "t", tag), Ok(format!("t: {}", json!(tag))));
    }
    for tag in ["1.4.2", "v2", "sha256:ab"] {
        assert_eq!(set("t: old", "t", tag), Ok(format!("t: {tag}")));
    }
}

#[test]
fn an_edit_that_would_reach_further_is_refused() {
    for yaml in [
        "image: text",
        "a: &a {tag: x}\nimage: *a",
        "image: &a {tag: x}\nb: *a",
        "image:\n  tag: {a: b}",
    ] {
        assert_eq!(
            set(yaml, "image.tag", "1"),
            Err(Error::Entangled("image.tag".into())),
            "{yaml}"
        );
    }
    assert!(matches!(set("a: [", "a", "1"), Err(Error::Syntax(_))));
}

#[test]
fn clearing_takes_the_line_where_it_can() {
    for (before, after) in [
        ("- name: a\n  digest: d # c\n- b\n", "- name: a\n- b\n"),
        ("- digest: d\n  name: a\n", "- digest: \"\"\n  name: a\n"),
        ("- name: a\n", "- name: a\n"),
    ] {
        let mut document = Document::parse(before.as_bytes()).unwrap();
        document.clear(&["0", "digest"]).unwrap();
        assert_eq!(document.into_bytes(), after.as_bytes());
    }
}
