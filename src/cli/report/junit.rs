//! JUnit XML, which CI systems show as tests.

use quick_junit::{NonSuccessKind, Report, SerializeError, TestCase, TestCaseStatus, TestSuite};

use super::summary::{finding, not_judged};
use tidegate_offline::Verdict;

/// A suite for each file, and a test for each object.
pub(crate) fn report(verdicts: &[Verdict]) -> Result<String, SerializeError> {
    let cases = verdicts.iter().map(|verdict| {
        let mut case = case(&verdict.identity.to_string(), verdict.decision.denial());
        let waived = verdict
            .decision
            .results
            .iter()
            .filter(|result| !result.denies());
        let warnings: Vec<_> = waived
            .filter_map(|result| finding(result).or_else(|| not_judged(result)))
            .collect();
        if !warnings.is_empty() {
            case.set_system_out(warnings.join("\n"));
        }
        (&*verdict.origin.source, case)
    });
    document("tidegate check", cases)
}

pub(crate) fn case(name: &str, failure: Option<String>) -> TestCase {
    let Some(failure) = failure else {
        return TestCase::new(name, TestCaseStatus::success());
    };
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
    status.set_message(failure.lines().map(str::trim).collect::<Vec<_>>().join(" "));
    status.set_description(failure);
    TestCase::new(name, status)
}

/// `cases` come with their file, those of one file together.
pub(crate) fn document<'a>(
    name: &str,
    cases: impl Iterator<Item = (&'a str, TestCase)>,
) -> Result<String, SerializeError> {
    let mut report = Report::new(name);
    let mut cases = cases.peekable();
    while let Some(&(file, _)) = cases.peek() {
        let mut suite = TestSuite::new(file);
        while let Some((_, mut case)) = cases.next_if(|(source, _)| *source == file) {
            case.set_classname(file);
            suite.add_test_case(case);
        }
        report.add_test_suite(suite);
    }
    report.to_string()
}
