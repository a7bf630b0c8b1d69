"""Observations, verdicts and results, and their JSON form. Nothing here touches a file or a process."""
