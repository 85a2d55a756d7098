//! The manual's reference pages that are written from the code. `generated` keeps them current.

use std::collections::BTreeMap;

use clap::{Arg, Command};
use serde_json::{Map, Value, json};

use tidegate_cel::Type;
use tidegate_install::Values;

/// Each page of fields: its file, its title, and how the API groups on it end.
const FIELD_PAGES: [(&str, &str, &str); 6] = [
    ("kardinal", "Gates, windows and promotion", "kardinal.io"),
    ("tidegate", "Tidegate's own kinds", "tidegate.io"),
    ("apps", "Apps", "wardn.space"),
    ("staging", "Staging", "apps.example.com"),
    ("fleet", "Fleet", "fleet.cattle.io"),
    ("lifecycle", "Lifecycle", "keptn.sh"),
];

/// The headings of `check --help` whose flags many commands share.
const SHARED_FLAGS: [&str; 2] = ["Cluster", "Install settings"];

const FIELD_COLUMNS: [&str; 3] = ["Field", "Type", "Meaning"];

type Row = [String; 3];

/// Each page's path and text, given the JSON schema of the install's values.
pub(crate) fn pages(values_schema: &Value) -> Vec<(String, String)> {
    let mut pages = vec![
        ("commands".to_owned(), commands()),
        ("values".into(), values(values_schema)),
        ("cel-names".into(), cel_names()),
    ];
    pages.extend(fields());
    (pages.into_iter())
        .map(|(name, text)| (format!("docs/reference/{name}.md"), text))
        .collect()
}

fn table<const N: usize>(columns: [&str; N], rows: &[[String; N]]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let mut text = format!("\n| {} |\n|{}\n", columns.join(" | "), "---|".repeat(N));
    for row in rows {
        let cells = row.each_ref().map(|cell| cell.replace('|', "\\|"));
        text += &format!("| {} |\n", cells.join(" | "));
    }
    text
}

/// Plain text on one line, with what Markdown would take for markup escaped outside code spans.
fn prose(text: &str) -> String {
    let line = Vec::from_iter(text.split_whitespace()).join(" ");
    let parts = line.split('`').enumerate().map(|(index, part)| {
        if index % 2 == 1 {
            return part.to_owned();
        }
        let escaped = part.replace('*', "\\*").replace('$', "\\$");
        escaped.replace('<', "&lt;")
    });
    Vec::from_iter(parts).join("`")
}

fn code_list<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(items.into_iter().map(|item| format!("`{item}`"))).join(", ")
}

fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-")
}

fn commands() -> String {
    let mut root = crate::cli::command();
    root.build();
    let check = root.find_subcommand("check").unwrap();
    let shared = SHARED_FLAGS.map(|heading| {
        let flags = check.get_arguments();
        let flags = flags.filter(|flag| flag.get_help_heading() == Some(heading));
        (heading, Vec::from_iter(flags.map(flag_row)))
    });
    let mut text = "# Commands\n\n\
        Each `--some-flag` can also be set as `TIDEGATE_SOME_FLAG`, unless its row says otherwise. \
        See also [inputs, output and exit status](cli.md).\n"
        .to_owned();
    let index = subcommands(&root).map(|command| {
        let (name, about) = (command.get_name(), command.get_about().unwrap());
        [format!("[`{name}`](#{name})"), prose(&about.to_string())]
    });
    text += &table(["Command", "Does"], &Vec::from_iter(index));
    for command in subcommands(&root) {
        text += &command_section(command, command.get_name(), &shared);
    }
    for (heading, rows) in &shared {
        text += &format!("\n## {heading}\n{}", flag_table(rows));
    }
    text
}

fn subcommands(parent: &Command) -> impl Iterator<Item = &Command> {
    (parent.get_subcommands())
        .filter(|command| command.get_name() != "help" && !command.is_hide_set())
}

fn command_section(command: &Command, path: &str, shared: &[(&str, Vec<Row>)]) -> String {
    let level = if path.contains(' ') { "###" } else { "##" };
    let about = command.get_long_about().or(command.get_about()).unwrap();
    let about = about.to_string().replace("\n\n", ". ");
    let usage = command.clone().render_usage().to_string();
    let usage = usage.trim_start_matches("Usage:").lines().map(str::trim);
    let mut text = format!(
        "\n{level} {path}\n\n{}.\n\n```\n{}\n```\n",
        prose(&about.replace(".. ", ". ")).trim_end_matches('.'),
        Vec::from_iter(usage).join("\n"),
    );
    let flags = command.get_arguments();
    let flags = flags.filter(|flag| flag.get_id() != "help" && !flag.is_hide_set());
    let (mut rows, mut links) = (Vec::from_iter(flags.map(flag_row)), Vec::new());
    for (heading, group) in shared {
        if group.iter().all(|row| rows.contains(row)) {
            rows.retain(|row| !group.contains(row));
            links.push(format!("[{heading}](#{})", anchor(heading)));
        }
    }
    text += &flag_table(&rows);
    if !links.is_empty() {
        text += &format!("\nIt takes the flags under {}.\n", links.join(" and "));
    }
    if let Some(after) = command.get_after_help() {
        text += &format!("\n{}\n", prose(&after.to_string()));
    }
    for child in subcommands(command) {
        text += &command_section(child, &format!("{path} {}", child.get_name()), shared);
    }
    text
}

fn flag_table(rows: &[Row]) -> String {
    table(["Argument", "Default", "Meaning"], rows)
}

fn flag_row(flag: &Arg) -> Row {
    let short = flag.get_short().map(|short| format!("-{short}, "));
    let name = format!("`{}{flag}`", short.unwrap_or_default());
    let help = flag.get_help().map(ToString::to_string).unwrap_or_default();
    // Help that describes a default in words ends with it, as clap would print a value.
    let (help, mut default) = match help.split_once(" [default: ") {
        Some((help, default)) => (help, prose(default.trim_end_matches(']'))),
        None => (&*help, String::new()),
    };
    let mut sentences = vec![prose(help)];
    if flag.get_action().takes_values() {
        let values = flag.get_default_values().iter();
        let values = values.filter_map(|value| value.to_str().filter(|value| !value.is_empty()));
        if default.is_empty() && !flag.is_hide_default_value_set() {
            default = code_list(values);
        }
        let choices = flag.get_possible_values();
        if !choices.is_empty() {
            let names = choices.iter().map(|choice| choice.get_name());
            sentences.push(format!("One of {}", code_list(names)));
        }
    }
    for alias in flag.get_visible_aliases().unwrap_or_default() {
        sentences.push(format!("Also `--{alias}`"));
    }
    if flag.get_long().is_some() && flag.get_env().is_none() {
        sentences.push("No variable sets it".into());
    }
    sentences.retain(|sentence| !sentence.is_empty());
    [name, default, sentences.join(". ")]
}

fn values(schema: &Value) -> String {
    let mut rows = Vec::new();
    value_rows("", schema, &json!(Values::default()), &mut rows);
    "# Install values\n\n\
     The Helm chart and `tidegate manifests -f` take the same values. \
     [Install](../start/install.md#choose-values) has an example.\n"
        .to_owned()
        + &table(["Value", "Type", "Default", "Meaning"], &rows)
}

fn value_rows(prefix: &str, schema: &Value, defaults: &Value, rows: &mut Vec<[String; 4]>) {
    for (name, field) in properties(schema).into_iter().flatten() {
        let (path, (inner, suffix)) = (format!("{prefix}{name}"), element(field));
        let default = match &defaults[name] {
            Value::Null => String::new(),
            Value::Object(_) if properties(field).is_some() => String::new(),
            Value::String(text) if !text.is_empty() => format!("`{text}`"),
            Value::Array(items) if !items.is_empty() => {
                code_list(items.iter().map(|item| item.as_str().unwrap()))
            }
            other => format!("`{other}`"),
        };
        let meaning = prose(field["description"].as_str().unwrap_or_default());
        rows.push([format!("`{path}`"), type_name(field), default, meaning]);
        let defaults = defaults.get(name).filter(|value| value.is_object());
        let prefix = format!("{path}{suffix}.");
        value_rows(&prefix, inner, defaults.unwrap_or(&Value::Null), rows);
    }
}

fn properties(schema: &Value) -> Option<&Map<String, Value>> {
    schema["properties"].as_object()
}

/// What a list or map holds, with the way to say so in a path. Anything else holds itself.
fn element(schema: &Value) -> (&Value, &'static str) {
    match (&schema["items"], &schema["additionalProperties"]) {
        (items @ Value::Object(_), _) => (items, "[]"),
        (_, values @ Value::Object(_)) => (values, ".*"),
        _ => (schema, ""),
    }
}

fn type_name(schema: &Value) -> String {
    if let Some(choices) = schema["enum"].as_array() {
        let choices = choices.iter().filter_map(Value::as_str);
        return code_list(choices.filter(|choice| !choice.is_empty()));
    }
    // A nullable type is a list that starts with the real one.
    let name = schema["type"].as_str().or(schema["type"][0].as_str());
    match (element(schema), name) {
        ((inner, "[]"), _) => format!("list of {}", type_name(inner)),
        ((inner, ".*"), _) => format!("map of {}", type_name(inner)),
        _ if schema["format"] == "date-time" => "time".into(),
        _ if schema["x-kubernetes-int-or-string"] == true => "integer or string".into(),
        (_, name) => name.unwrap_or("any").into(),
    }
}

fn fields() -> Vec<(String, String)> {
    let crds: BTreeMap<String, Value> =
        serde_json::from_str(include_str!("../crates/api/src/crds.json")).unwrap();
    let mut index =
        "# Fields\n\nEvery field of every kind, as `kubectl explain` has it.\n\n".to_owned();
    let (mut pages, mut listed) = (Vec::new(), 0);
    for (file, title, group) in FIELD_PAGES {
        let specs = crds.iter().filter(|(name, _)| name.ends_with(group));
        let (mut seen, mut sections, mut links) = (Vec::new(), String::new(), Vec::new());
        let mut specs = Vec::from_iter(specs.map(|(_, crd)| &crd["spec"]));
        specs.sort_by_key(|spec| spec["names"]["kind"].as_str());
        for spec in specs {
            let kind = spec["names"]["kind"].as_str().unwrap();
            sections += &kind_section(kind, spec, &mut seen);
            links.push(format!("[{kind}]({file}.md#{})", anchor(kind)));
            listed += 1;
        }
        index += &format!("- **{title}:** {}\n", links.join(", "));
        let text = format!("# Fields: {title}\n{sections}");
        pages.push((format!("fields/{file}"), text));
    }
    assert_eq!(listed, crds.len(), "an API group is not in FIELD_PAGES");
    pages.push(("fields/README".into(), index));
    pages
}

/// The objects whose fields a page has listed already, each with a link to that place.
type Seen<'a> = Vec<(&'a Map<String, Value>, String)>;

fn kind_section<'a>(kind: &str, spec: &'a Value, seen: &mut Seen<'a>) -> String {
    let version = spec["versions"].as_array().unwrap().last().unwrap();
    let schema = &version["schema"]["openAPIV3Schema"];
    let text = |value: &'a Value| value.as_str().unwrap_or_default();
    let mut rows = Vec::new();
    field_rows(kind, "", schema, seen, &mut rows);
    let short = spec["names"]["shortNames"].as_array().into_iter().flatten();
    let short = code_list(short.map(text));
    format!(
        "\n## {kind}\n\n{}\n\n`{}/{}`, {}{}{short}.\n{}",
        prose(text(&schema["description"])),
        text(&spec["group"]),
        text(&version["name"]),
        if spec["scope"] == "Cluster" {
            "cluster-scoped"
        } else {
            "namespaced"
        },
        if short.is_empty() {
            ""
        } else {
            ", short name "
        },
        table(FIELD_COLUMNS, &rows),
    )
}

fn field_rows<'a>(
    kind: &str,
    prefix: &str,
    schema: &'a Value,
    seen: &mut Seen<'a>,
    rows: &mut Vec<Row>,
) {
    let required = schema["required"].as_array();
    for (name, field) in properties(schema).into_iter().flatten() {
        let (path, (inner, suffix)) = (format!("{prefix}{name}"), element(field));
        let mut notes = vec![prose(field["description"].as_str().unwrap_or_default())];
        if required.is_some_and(|required| required.contains(&json!(name))) {
            notes.push("Required.".into());
        }
        notes.extend(
            field
                .get("default")
                .map(|value| format!("Default: `{value}`.")),
        );
        let known = properties(inner).and_then(|fields| known_as(fields, seen));
        notes.extend(known.clone());
        notes.retain(|note| !note.is_empty());
        rows.push([format!("`{path}`"), type_name(field), notes.join(" ")]);
        if let (Some(fields), None) = (properties(inner), known) {
            field_rows(kind, &format!("{path}{suffix}."), inner, seen, rows);
            seen.push((fields, format!("[{kind}](#{})'s `{path}`", anchor(kind))));
        }
    }
}

/// Says where to look, in place of a list of fields that readers know or have just had.
fn known_as(fields: &Map<String, Value>, seen: &Seen) -> Option<String> {
    if fields.contains_key("matchExpressions") {
        return Some("A label selector.".into());
    }
    if fields.contains_key("lastTransitionTime") {
        return Some("Kubernetes conditions.".into());
    }
    let same = seen
        .iter()
        .find(|(other, _)| fields.len() > 2 && *other == fields);
    same.map(|(_, place)| format!("Its fields are those of {place}."))
}

fn cel_names() -> String {
    let mut variables = Vec::new();
    for (name, type_) in &tidegate_policy::declarations::gate().variables {
        variable_rows(name, type_, &mut variables);
    }
    let mut functions = BTreeMap::<_, Vec<_>>::new();
    for (name, signature) in tidegate_cel::signatures() {
        functions.entry(name).or_default().push(signature);
    }
    let functions = functions.iter().map(|(name, forms)| {
        [
            format!("`{name}`"),
            code_list(forms.iter().map(String::as_str)),
        ]
    });
    format!(
        "# CEL names\n\n\
         What a gate can read and call. [CEL](cel.md) has the meanings, the macros and examples.\n\n\
         ## Variables\n{}\n## Functions\n{}",
        table(["Name", "Type"], &variables),
        table(["Name", "Forms"], &Vec::from_iter(functions)),
    )
}

fn variable_rows(path: &str, type_: &Type, rows: &mut Vec<[String; 2]>) {
    match type_ {
        Type::Struct(fields) => {
            for (name, field) in fields.iter() {
                variable_rows(&format!("{path}.{name}"), field, rows);
            }
        }
        Type::List(item) if matches!(**item, Type::Struct(_)) => {
            variable_rows(&format!("{path}[i]"), item, rows);
        }
        Type::Map {
            value, predicates, ..
        } => {
            variable_rows(&format!("{path}[name]"), value, rows);
            for predicate in *predicates {
                variable_rows(&format!("{path}.{predicate}(name)"), &Type::BOOL, rows);
            }
        }
        _ => rows.push([format!("`{path}`"), cel_type(type_)]),
    }
}

fn cel_type(type_: &Type) -> String {
    match type_ {
        Type::Plain(kind) => kind.to_string(),
        Type::OneOf(choices) => {
            let quoted = Vec::from_iter(choices.iter().map(|choice| format!("'{choice}'")));
            code_list(quoted.iter().map(String::as_str))
        }
        Type::List(item) => format!("list of {}", cel_type(item)),
        Type::Optional(item) => format!("optional {}", cel_type(item)),
        Type::Map { .. } | Type::Struct(_) => "map".into(),
    }
}
