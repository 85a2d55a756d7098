//! The text of a commit and a pull request.

use std::fmt::Write;

use jiff::Timestamp;
use kube::ResourceExt;

use super::reconciler::StepReconciler;
use crate::lineage::{self, ROLLBACK};
use tidegate_clients::program::one_line;
use tidegate_controller as controller;

impl StepReconciler<'_> {
    /// The environment, and the region if there is one.
    pub(super) fn target_name(&self) -> String {
        match self.step.spec.region.as_str() {
            "" => self.step.spec.environment.clone(),
            region => format!("{}-{region}", self.step.spec.environment),
        }
    }

    pub(super) fn title(&self) -> String {
        let (bundle, target_name) = (self.bundle.name_any(), self.target_name());
        if !lineage::has_condition(self.bundle, ROLLBACK) {
            return format!("[kardinal] Promote {bundle} to {target_name}");
        }
        let siblings = self.siblings();
        let named = [
            lineage::reverts(self.bundle),
            lineage::rollback_of(self.bundle),
        ];
        // Both are free text, so only the name of a real Bundle is repeated.
        let reverted = named
            .into_iter()
            .find(|name| lineage::Lineage(&siblings).named(name).is_some());
        format!(
            "[kardinal] Rollback {target_name} to {bundle} (reverts {})",
            reverted.unwrap_or("an earlier Bundle")
        )
    }

    pub(super) fn body(&self) -> String {
        let (spec, now) = (&self.bundle.spec, controller::now());
        let origin = spec.provenance.clone().unwrap_or_default();
        let time = |at: Option<Timestamp>| at.map(|at| format!("{at:.0}")).unwrap_or_default();
        let mut text = format!(
            "Promotes the Bundle {} of the Pipeline {} to {}.\n",
            code(&self.bundle.name_any()),
            code(&format!("{}/{}", self.namespace, spec.pipeline)),
            code(&self.target_name())
        );
        let images = lineage::images(spec)
            .iter()
            .map(|image| [&image.repository, &image.tag, &image.digest].map(|cell| code(cell)));
        table(&mut text, "Images", ["Image", "Tag", "Digest"], images);
        let config = lineage::config(spec)
            .map(|config| [&config.git_repo, &config.commit_sha].map(|cell| code(cell)));
        table(&mut text, "Configuration", ["Repository", "Commit"], config);
        let creator = self
            .bundle
            .annotations()
            .get(tidegate_api::keys::CREATED_BY)
            .map_or("", String::as_str);
        let provenance = [
            link(&origin.ci_run_url),
            code(&origin.commit_sha),
            code(&origin.author),
            code(creator),
        ];
        table(
            &mut text,
            "Provenance",
            ["CI run", "Commit", "Author", "Created by"],
            [provenance],
        );
        let gates = self.status.gate_results.iter().map(|result| {
            [
                code(&result.gate_name),
                code(&result.gate_namespace),
                result.result.clone(),
                code(&result.reason),
                time(result.evaluated_at),
            ]
        });
        table(
            &mut text,
            "Gates",
            ["Gate", "Namespace", "Result", "Reason", "Since"],
            gates,
        );
        if self.status.gate_results.iter().any(lineage::is_deferred) {
            text += "\nA deferred gate has not passed yet. Admission judges it when this change is applied, and may refuse it.\n";
        }
        let upstreams = lineage::entries(self.bundle).iter().filter_map(|entry| {
            let minutes = now
                .duration_since(entry.health_checked_at?)
                .as_mins()
                .max(0);
            Some([
                code(&entry.name),
                time(entry.health_checked_at),
                format!("{minutes} min"),
            ])
        });
        table(
            &mut text,
            "Upstream health",
            ["Environment", "Verified at", "Elapsed"],
            upstreams,
        );
        text + &format!("\n<!-- {} -->\n", self.marker())
    }
}

/// Appends a Markdown table, unless it has no rows.
fn table<const N: usize>(
    text: &mut String,
    title: &str,
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) {
    let rows: String = rows
        .into_iter()
        .map(|row| format!("| {} |\n", row.join(" | ")))
        .collect();
    if !rows.is_empty() {
        _ = write!(
            text,
            "\n### {title}\n\n| {} |\n|{}\n{rows}",
            header.join(" | "),
            "---|".repeat(N)
        );
    }
}

/// Puts `text` in a code span on one line, where it cannot mention, link, close an issue or run a
/// slash command.
fn code(text: &str) -> String {
    match one_line(text) {
        text if text.is_empty() => text,
        text => format!(
            "`{}`",
            text.replace('`', "'")
                .replace('\\', "\\\\")
                .replace('|', "\\|")
        ),
    }
}

fn link(text: &str) -> String {
    match url::Url::parse(text) {
        Ok(url)
            if matches!(url.scheme(), "http" | "https")
                && !url.as_str().contains(['|', '`', '\\']) =>
        {
            format!("<{url}>")
        }
        _ => code(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_in_its_cell() {
        assert_eq!(code("a` | @all\n/merge"), "`a' \\| @all /merge`");
        assert_eq!(link("https://ci.test/a b>"), "<https://ci.test/a%20b%3E>");
        assert_eq!(link("javascript:x"), "`javascript:x`");
    }
}
