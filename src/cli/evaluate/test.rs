//! `tidegate test`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use serde_json::Value as Json;

use super::inputs::{DEFAULT_NAMESPACE, blank_dry_run, display_paths};
use super::suite::{Case, Suite};
use crate::cli::report::junit;
use crate::cli::settings::SettingsArgs;
use crate::cli::translate;
use tidegate_api::documents::Document;
use tidegate_cli::terminal::{self, BAD, GOOD, count, paint, plain, warn};
use tidegate_offline::{Manifest, Scopes};
use tidegate_policy::Settings;
use tidegate_policy::User;
use tidegate_runtime::facts;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Test files, or folders to search for them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,

    /// The format to print in
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    settings: SettingsArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Junit,
}

struct CaseResult {
    file: Arc<str>,
    name: String,
    /// Why the case failed. Empty when it passed.
    mismatches: Vec<String>,
}

impl Args {
    /// Whether every case passed.
    pub(crate) fn run(self) -> anyhow::Result<bool> {
        let settings = self.settings.settings();
        let mut results = Vec::new();
        for file in facts::documents(&self.paths)? {
            if Suite::is_test_file(&file.source, &file.object) {
                results.extend(
                    TestFile(&file)
                        .run(&settings)
                        .with_context(|| file.source.clone())?,
                );
            }
        }
        ensure!(
            !results.is_empty(),
            "found no test case in {}",
            display_paths(&self.paths)
        );
        match self.output {
            Format::Text => terminal::print(&text(&results))?,
            Format::Junit => {
                let cases = results.iter().map(|case| {
                    let failure = (!case.mismatches.is_empty()).then(|| case.mismatches.join("\n"));
                    (&*case.file, junit::case(&case.name, failure))
                });
                terminal::print_raw(junit::document("tidegate test", cases)?.as_bytes())?;
            }
        }
        Ok(results.iter().all(|case| case.mismatches.is_empty()))
    }
}

fn text(results: &[CaseResult]) -> String {
    let mut text = String::new();
    for CaseResult {
        file,
        name,
        mismatches,
    } in results
    {
        let mark = if mismatches.is_empty() {
            paint(GOOD, "ok  ")
        } else {
            paint(BAD, "FAIL")
        };
        _ = writeln!(text, "{mark} {}: {}", plain(file), plain(name));
        for line in mismatches.iter().flat_map(|mismatch| mismatch.lines()) {
            _ = writeln!(text, "     {}", plain(line));
        }
    }
    let failed = results
        .iter()
        .filter(|case| !case.mismatches.is_empty())
        .count();
    _ = writeln!(
        text,
        "{}: {} passed, {failed} failed",
        count(results.len(), "case"),
        results.len() - failed
    );
    text
}

struct TestFile<'a>(&'a Document);

impl TestFile<'_> {
    fn run(&self, settings: &Settings) -> anyhow::Result<Vec<CaseResult>> {
        let suite = Suite::parse(&self.0.object)?;
        let paths: Vec<_> = suite
            .policies
            .iter()
            .map(|path| self.resolve(path))
            .collect();
        let policies = translate::policies(&paths, settings)?;
        let scopes = Scopes::of_policies(&policies);
        let loaded = facts::load_documents(
            policies.clone(),
            blank_dry_run(settings, &policies).snapshot,
            DEFAULT_NAMESPACE,
        )?;
        loaded.warnings.iter().for_each(warn);
        let run = |case: &Case| {
            let mismatches = self.case(case, &suite.cases, &policies, scopes.clone(), settings);
            Ok(CaseResult {
                mismatches: mismatches.with_context(|| format!("case {:?}", case.name))?,
                file: self.0.source.clone(),
                name: case.name.clone(),
            })
        };
        suite.cases.iter().map(run).collect()
    }

    fn case(
        &self,
        case: &Case,
        suite: &[Case],
        policies: &[Document],
        mut scopes: Scopes,
        settings: &Settings,
    ) -> anyhow::Result<Vec<String>> {
        let namespace = case.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE);
        let known = [policies, &self.documents("facts", &case.facts)?].concat();
        scopes.learn(known.iter().map(|document| &document.object));
        let Some(manifest) = self.manifest("object", &case.object, namespace, &scopes)? else {
            bail!("object: holds no object");
        };
        let old = self.manifest("old", &case.old, namespace, &scopes)?;
        if let Some(old) = old.as_ref().filter(|old| old.identity != manifest.identity) {
            bail!(
                "old: is {}, but the object is {}",
                old.identity,
                manifest.identity
            );
        }
        let mut dry_run = blank_dry_run(settings, &known);
        let own_namespace =
            Some(manifest.identity.namespace.as_str()).filter(|namespace| !namespace.is_empty());
        dry_run.snapshot =
            facts::load_documents(known, dry_run.snapshot, own_namespace.unwrap_or(namespace))?
                .snapshot;
        ensure!(
            dry_run.snapshot.gates().next().is_some(),
            "found no PolicyGate under policies"
        );
        dry_run.now = case.at.unwrap_or(dry_run.now);
        dry_run.user = User::new(case.user.clone(), case.groups.clone());
        dry_run.environment = case.environment.clone();

        let verdict = dry_run.decide(&dry_run.prepare(manifest, old)?)?;
        let decision = verdict.decision;
        let mut mismatches = case.expect.mismatches(&decision);
        let listed = dry_run.snapshot.gates().flat_map(|gate| gate.listed());
        let environment = case.environment.as_ref().unwrap_or(&verdict.environment);
        mismatches.extend(case.why_vacuous(&decision, environment, &listed.collect(), suite));
        if !mismatches.is_empty() {
            mismatches.extend(decision.denial().into_iter().chain(decision.warnings()));
        }
        Ok(mismatches)
    }

    fn manifest(
        &self,
        key: &str,
        given: &Json,
        namespace: &str,
        scopes: &Scopes,
    ) -> anyhow::Result<Option<Manifest>> {
        let mut documents = self.documents(key, given)?;
        ensure!(
            documents.len() < 2,
            "{key}: holds {} objects, but a case is about one",
            documents.len()
        );
        ensure!(
            given.is_null() || !documents.is_empty(),
            "{key}: holds no object"
        );
        Ok(documents
            .pop()
            .map(|document| Manifest::new(document, namespace, scopes))
            .transpose()?)
    }

    fn documents(&self, key: &str, given: &Json) -> anyhow::Result<Vec<Document>> {
        Ok(match given {
            Json::Null => Vec::new(),
            Json::String(path) => facts::documents(&[self.resolve(path.as_ref())])?,
            Json::Object(_) => vec![Document {
                source: self.0.source.clone(),
                line: self.0.line,
                object: given.clone(),
            }],
            Json::Array(items) => {
                let each = items.iter().map(|item| self.documents(key, item));
                each.collect::<anyhow::Result<Vec<_>>>()?.concat()
            }
            _ => bail!("{key}: must be a path, an object, or a list of them"),
        })
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        let folder = Path::new(&*self.0.source).parent();
        folder.unwrap_or(Path::new("")).join(path)
    }
}
