"""The `pytest` program. An environment has none of its own where pytest is installed only for the checks."""

import sys

import pytest


def main(*arguments: str) -> None:
    sys.argv = ["pytest", *arguments]
    sys.exit(pytest.main())
