"""A module a command, and named for it: flags in, a workflow, its report out, and the exit status back.

Only the one that was typed is imported. `--json` is declared for its help; Output has already read it.
"""
