"""Notes the modules that a check loads from elsewhere on the machine, on which its result then depends."""

import os
from importlib import machinery
from typing import Any, Dict, Set

from .record import note


def watch(settings: Dict[str, Any]) -> None:
    """`settings` has the record to write to, and the folders whose files are accounted for."""
    known = tuple(folder.rstrip(os.sep) + os.sep for folder in settings["known"])
    absolute = os.path.abspath
    noted: Set[str] = set()

    def note_files_of(loader: Any) -> None:
        """Every way to import a file makes a loader for it, even one that leaves `sys.modules` alone."""
        create = loader.__init__

        def create_and_note(self: Any, *arguments: Any, **options: Any) -> None:
            create(self, *arguments, **options)
            try:
                path = absolute(os.fsdecode(self.path))
            except (OSError, TypeError):
                return  # it names no file
            if not path.startswith(known) and path not in noted:
                noted.add(path)
                note(settings["record"], "loaded", path=path)

        loader.__init__ = create_and_note

    for loader in (machinery.SourceFileLoader, machinery.SourcelessFileLoader, machinery.ExtensionFileLoader):
        note_files_of(loader)
