"""An exported image's script, with shell commands for its checks."""

import subprocess

import pytest

from repro_matrix.exports.check_script import END, START


@pytest.mark.parametrize(
    ("cases", "status"),
    [([[0]], 0), ([[5], [5, 0]], 0), ([[1, 0], [0]], 1), ([[0], [1], [5]], 1), ([[5], [5]], 1)],
)
def test_it_succeeds_only_if_something_passed_and_nothing_failed(cases, status):
    checks = ("".join(f"check name 60 sh -c 'exit {end}'; " for end in ends) for ends in cases)
    lines = [START, "chosen=yes", *(f"({each}exit $status); note $?" for each in checks), END]
    assert subprocess.run(["sh", "-c", "\n".join(lines)], capture_output=True).returncode == status
