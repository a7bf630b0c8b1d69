"""The one way in which a time is written down."""

from datetime import UTC, datetime


def timestamp(moment: datetime) -> str:
    """Write a time in UTC, with its zone: uv reads a bare date in the local one."""
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
