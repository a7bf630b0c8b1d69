"""Notes the warnings that a process shows, and says which of them its case forbids."""

import warnings
from typing import Any, Dict, List, Sequence, Set, Tuple

from .record import note

LIMIT = 200
"""Different warnings that are kept: so many that are forbidden, and so many that are not."""
MESSAGE_LIMIT = 4000
SHOWN = ("UserWarning", "FutureWarning", "RuntimeWarning", "SyntaxWarning", "UnicodeWarning")
"""Python hides none of these by default."""
Rule = Dict[str, Any]


def _forbids(rule: Rule, category: type, message: str) -> bool:
    """A rule's class covers its subclasses, as in Python's own filters."""
    name = (rule["type"] or "").rpartition(".")[2]
    has_type = not name or any(each.__name__ == name for each in category.__mro__)
    return has_type and " ".join((rule["message"] or "").split()) in " ".join(message.split())


def filters_for(rules: Sequence[Rule]) -> List[str]:
    """Entries of PYTHONWARNINGS. A warning that a rule asks for must not be hidden by Python's defaults."""
    named = [rule for rule in rules if (rule["type"] or rule["message"]) and rule["type"] not in SHOWN]
    hidden = ["DeprecationWarning", "PendingDeprecationWarning"] if named else []
    hidden += [rule["type"] for rule in named if rule["type"] in ("ImportWarning", "ResourceWarning")]
    return ["default::" + category for category in hidden]


class WarningLog:
    def __init__(self, record: str, rules: Sequence[Rule]) -> None:
        self._record, self._rules = record, rules
        self._seen: Dict[bool, Set[Tuple[type, str]]] = {False: set(), True: set()}

    def add(self, shown: Any) -> None:
        """Takes a `warnings.WarningMessage`."""
        category, message = shown.category, str(shown.message)
        is_forbidden = any(_forbids(rule, category, message) for rule in self._rules)
        seen, message = self._seen[is_forbidden], message[:MESSAGE_LIMIT]
        if len(seen) >= LIMIT:
            category, message = Warning, "more than {} different warnings were given".format(LIMIT)
        if (category, message) not in seen:
            seen.add((category, message))
            about = {"category": category.__name__, "module": category.__module__, "message": message}
            note(self._record, "warned", is_forbidden=is_forbidden, **about)

    def watch(self) -> None:
        """Python calls `_showwarnmsg` for each warning that passes the filters, whoever then displays it."""
        module: Any = warnings
        show, display = module._showwarnmsg, module._showwarnmsg_impl

        def note_and_show(shown: Any) -> None:
            if module._showwarnmsg_impl is display:  # otherwise `catch_warnings(record=True)` takes it
                self.add(shown)
            show(shown)

        module._showwarnmsg = note_and_show
