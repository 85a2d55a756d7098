//! Reads the release that Helm stores in a Secret, within limits.
//!
//! Only its manifests are read. No error quotes them, since they may hold Secrets.

use std::io::{BufReader, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;
use serde_saphyr::Error as YamlError;
use serde_saphyr::options::DuplicateKeyPolicy;

use tidegate_api::documents::{self, Document};
use tidegate_api::json::text;
use tidegate_api::text::one_line;
use tidegate_policy::release::WorkloadKind;
use tidegate_policy::{Settings, is_own_group};

use crate::kinds::group_of;

const MAX_UNPACKED_MIB: u64 = 16;
const MAX_OBJECTS: usize = 1_000;
/// About what the judged objects may take in memory, by [`weight`].
pub const MAX_WEIGHT: usize = 48 << 20;
/// One document, with its aliases expanded. The API server stores no object of that size.
const MAX_DOCUMENT_NODES: usize = 100_000;
const MAX_DOCUMENT_BYTES: usize = 4 << 20;
/// Bounds how many documents are parsed, however little each holds.
const LEAST_DOCUMENT_WEIGHT: usize = 4 << 10;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Each completes "its release ...".
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ReleaseError {
    #[error("is not in base64")]
    Encoding,
    #[error("is not valid gzip")]
    Compression,
    #[error("is not the JSON of a Helm release")]
    Json,
    #[error("unpacks to more than the limit of {MAX_UNPACKED_MIB} MiB")]
    TooLarge,
    #[error("has more than the limit of {MAX_OBJECTS} hooks, or objects for gates to judge")]
    TooManyObjects,
    #[error("has manifests that expand past the limit")]
    TooManyValues,
}

/// When Helm applies an object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Manifest,
    /// A hook of this install or upgrade.
    Hook,
    /// A hook of a later rollback or uninstall.
    LaterHook,
}

/// The objects of a release that gates may judge.
#[derive(Default)]
pub(super) struct Contents {
    pub name: String,
    pub objects: Vec<(Part, Document)>,
    /// The templates whose output is not YAML to us, though it was to Helm.
    pub unread: Vec<String>,
    weight: usize,
}

#[derive(Deserialize)]
struct Release {
    name: String,
    #[serde(default)]
    manifest: String,
    hooks: Option<Hooks>,
}

/// Stops collecting once there are too many, since a hook can take more room than its JSON.
struct Hooks(Vec<Hook>);

impl<'de> Deserialize<'de> for Hooks {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_seq(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Hooks {
    type Value = Self;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("a list of hooks")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut hooks: A) -> Result<Self, A::Error> {
        while let Some(hook) = hooks.next_element()? {
            self.0.extend((self.0.len() <= MAX_OBJECTS).then_some(hook));
        }
        Ok(self)
    }
}

#[derive(Deserialize)]
struct Hook {
    #[serde(default)]
    path: String,
    manifest: String,
    events: Option<Vec<Event>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Event {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
    PreRollback,
    PostRollback,
    PreDelete,
    PostDelete,
    #[serde(other)]
    Other,
}

impl Contents {
    /// `packed` is the Secret's key `release`, as the API server sends it. `events` are those whose
    /// hooks run now. With none, no manifest is wanted either.
    pub(super) fn read(
        packed: &str,
        events: &[Event],
        settings: &Settings,
    ) -> Result<Self, ReleaseError> {
        use Event::{PostDelete, PostRollback, PreDelete, PreRollback};
        let release = unpack(packed)?;
        let mut contents = Self {
            name: one_line(&release.name, 63, "..."),
            ..Self::default()
        };
        if !events.is_empty() {
            contents.add(Part::Manifest, "", &release.manifest, settings)?;
        }
        let later = [PreRollback, PostRollback, PreDelete, PostDelete];
        let hooks = release.hooks.map(|hooks| hooks.0).unwrap_or_default();
        if hooks.len() > MAX_OBJECTS {
            return Err(ReleaseError::TooManyObjects);
        }
        for hook in &hooks {
            for (part, events) in [(Part::Hook, events), (Part::LaterHook, &later[..])] {
                if hook
                    .events
                    .iter()
                    .flatten()
                    .any(|event| events.contains(event))
                {
                    contents.add(part, &hook.path, &hook.manifest, settings)?;
                }
            }
        }
        Ok(contents)
    }

    fn add(
        &mut self,
        part: Part,
        path: &str,
        manifest: &str,
        settings: &Settings,
    ) -> Result<(), ReleaseError> {
        for yaml in manifest
            .split("\n---")
            .filter(|yaml| may_be_judged(yaml, settings))
        {
            // The first document still has its marker.
            let yaml = yaml.trim_start_matches('-');
            let named = yaml
                .lines()
                .find_map(|line| line.strip_prefix("# Source: "));
            let source = one_line(named.unwrap_or(path), 120, "...");
            let Some(object) = parse(yaml)? else {
                self.unread.push(source);
                self.check_limits()?;
                continue;
            };
            self.weight += weight(&object).max(LEAST_DOCUMENT_WEIGHT);
            let document = Document {
                source: source.into(),
                line: 0,
                object,
            };
            let judged = documents::items(vec![document]).into_iter().filter(|item| {
                let group = group_of(text(&item.object["apiVersion"]));
                is_judged(group, text(&item.object["kind"]), settings)
            });
            self.objects.extend(judged.map(|item| (part, item)));
            self.check_limits()?;
        }
        Ok(())
    }

    fn check_limits(&self) -> Result<(), ReleaseError> {
        if self.objects.len() + self.unread.len() > MAX_OBJECTS {
            Err(ReleaseError::TooManyObjects)
        } else if self.weight > MAX_WEIGHT {
            Err(ReleaseError::TooManyValues)
        } else {
            Ok(())
        }
    }
}

/// The chart and the values are skipped as they stream past.
fn unpack(packed: &str) -> Result<Release, ReleaseError> {
    // Helm encodes it, and the API server encodes that.
    let decode = |text: &[u8]| (BASE64_STANDARD.decode(text)).map_err(|_| ReleaseError::Encoding);
    let bytes = decode(&decode(packed.as_bytes())?)?;
    let source: Box<dyn Read> = match bytes.starts_with(&GZIP_MAGIC) {
        true => Box::new(GzDecoder::new(bytes.as_slice())),
        false => Box::new(bytes.as_slice()),
    };
    let mut limited = source.take((MAX_UNPACKED_MIB << 20) + 1);
    match serde_json::from_reader(BufReader::new(&mut limited)) {
        _ if limited.limit() == 0 => Err(ReleaseError::TooLarge),
        Ok(release) => Ok(release),
        Err(error) if error.is_io() => Err(ReleaseError::Compression),
        Err(_) => Err(ReleaseError::Json),
    }
}

/// Whether the evaluator may get objects of this kind, and admission will judge them.
fn is_judged(group: &str, kind: &str, settings: &Settings) -> bool {
    match (group, kind) {
        ("", "Secret") => false,
        ("", "ConfigMap") => true,
        _ if is_own_group(group) || group == tidegate_api::fleet::GROUP => false,
        _ => settings.registers_kind(group, kind),
    }
}

/// False if a plain `kind:` line rules the document out. That spares parsing most of a large chart.
fn may_be_judged(yaml: &str, settings: &Settings) -> bool {
    let is_of_interest = |kind: &str| {
        !kind.bytes().all(|byte| byte.is_ascii_alphanumeric())
            || kind.is_empty()
            || kind.ends_with("List")
            || kind == "ConfigMap"
            || WorkloadKind::ALL.iter().any(|known| known.name() == kind)
            || (settings.extra_kinds.iter()).any(|extra| extra.split('.').next() == Some(kind))
    };
    let mut kinds = yaml.lines().filter_map(|line| line.strip_prefix("kind: "));
    let last = kinds.next_back();
    yaml.contains("kind") && last.is_none_or(|kind| is_of_interest(kind.trim()))
}

/// `None` if it is not YAML.
fn parse(yaml: &str) -> Result<Option<Json>, ReleaseError> {
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        with_snippet: false,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        budget: serde_saphyr::budget! {
            max_nodes: MAX_DOCUMENT_NODES,
            max_total_scalar_bytes: MAX_DOCUMENT_BYTES,
            enforce_alias_anchor_ratio: false,
        },
    };
    match serde_saphyr::from_slice_multiple_with_options::<Json>(yaml.as_bytes(), options) {
        Ok(mut objects) => Ok(Some(objects.pop().unwrap_or_default())),
        Err(
            YamlError::Budget { .. }
            | YamlError::AliasError { .. }
            | YamlError::AliasReplayLimitExceeded { .. },
        ) => Err(ReleaseError::TooManyValues),
        Err(_) => Ok(None),
    }
}

/// About how many bytes a value takes in memory.
pub fn weight(value: &Json) -> usize {
    const VALUE: usize = 64;
    const MAP: usize = 512;
    match value {
        Json::String(text) => VALUE + text.len(),
        Json::Array(items) => VALUE + items.iter().map(weight).sum::<usize>(),
        Json::Object(fields) => {
            let field = |(key, value): (&String, _)| key.len() + weight(value);
            MAP + fields.iter().map(field).sum::<usize>()
        }
        _ => VALUE,
    }
}
