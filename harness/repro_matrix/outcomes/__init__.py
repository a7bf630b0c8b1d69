"""Observations, signatures and verdicts. Pure: nothing here touches a file or a process."""
