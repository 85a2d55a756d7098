//! What a release stored and printed keeps working under today's code.
//!
//! Each test runs for every release under `tests/stored`, whose README says how to add one.

mod cluster;
mod compare;
mod etcd;
mod help;
mod objects;
mod record;
mod release;
mod samples;
mod servers;

use compare::Differences;
use release::Release;

#[test]
fn every_released_command_and_flag_remains() {
    let today = help::commands();
    for release in Release::all() {
        let mut differences = Differences::default();
        help::compare(&release.read(release::COMMANDS), &today, &mut differences);
        differences.assert_none(&release, "the command line");
    }
}

#[test]
fn released_files_give_the_same_output_and_exit_status() {
    for release in Release::all() {
        let stored = release.read(release::OFFLINE_SAMPLES);
        let shell = samples::Shell::offline(&release.files());
        shell
            .replay(&stored)
            .assert_none(&release, "commands on files");
    }
}
