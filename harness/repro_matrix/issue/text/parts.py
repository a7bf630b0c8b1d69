"""A report's lines sorted into tracebacks, warnings, files, code, commands and prose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from repro_matrix.issue.text.blocks import find_blocks
from repro_matrix.issue.text.commands import Typed, find_commands
from repro_matrix.issue.text.evidence import Evidence
from repro_matrix.issue.text.files import IN_COMMENT, Listing, find_listings
from repro_matrix.issue.text.labels import headings
from repro_matrix.issue.text.program import Program, imported_listings
from repro_matrix.issue.text.report import Line, Report
from repro_matrix.issue.text.sessions import PROMPT
from repro_matrix.issue.text.snippets import Snippet, find_snippets
from repro_matrix.issue.text.syntax import parse
from repro_matrix.issue.text.tracebacks import Tracebacks, find_tracebacks
from repro_matrix.issue.text.version_lines import version_lines
from repro_matrix.issue.text.warned import ShownWarning, find_warnings

MAX_SENTENCES = 200
"""Lines of prose that are searched for values."""
LISTS_PACKAGES = ("requirements", "constraints", "environment", "pyproject", "setup")
"""A file whose name starts so gives versions."""


@dataclass(frozen=True)
class Parts:
    report: Report
    lines: Sequence[Line]
    """The report's, with those that only state versions made blank."""
    tracebacks: Tracebacks
    warnings: Sequence[ShownWarning]
    taken: set[int]
    """The positions of the tracebacks and the warnings."""
    listings: Mapping[str, Listing]
    modules: set[str]
    """The listings that other code imports."""
    data: set[int]
    """The positions of the listings that are not Python."""
    snippets: Sequence[Snippet]
    """The Python that may belong to the script."""
    code: set[int]
    """The positions of all the Python."""
    commands: Sequence[Typed]

    def evidence(self, program: Program) -> Evidence:
        lines, titles = self.lines, headings(self.lines)
        listed = {at for listing in self.listings.values() for at in listing.positions}
        runnable = [s for s in self.snippets if s.form == "prompts" or not _is_output(s, program)]
        code = {at for snippet in runnable for at in snippet.positions} | listed
        typed = next((each for each in self.commands if each.at == program.shown_at), None)
        commands = {at for each in self.commands for at in each.positions}
        blocks = list(find_blocks(lines, titles, code, self.taken | commands, typed))
        used = code | self.taken | commands | {at for block in blocks for at in block.positions}
        own = program.script.snippets if program.script else ()
        prose = [at for at, line in enumerate(lines) if line.text and line.by_reporter and not line.fence]
        return Evidence(
            lines, titles, [at for at in prose if at not in used][:MAX_SENTENCES], runnable, blocks, own
        )


def _is_output(snippet: Snippet, program: Program) -> bool:
    """`array([1, 2])` is valid Python too."""
    is_used = program.script is not None and snippet.code in program.script.code
    return not is_used and not snippet.outputs and (snippet.is_only_values or snippet.is_called_output)


def _blanked(lines: Sequence[Line], positions: set[int]) -> list[Line]:
    return [replace(line, text="") if at in positions else line for at, line in enumerate(lines)]


def find_parts(report: Report) -> Parts:
    tracebacks = find_tracebacks(report.lines)
    warnings = list(find_warnings(report.lines, tracebacks.taken))
    shown = {at for warning in warnings for at in warning.positions}
    taken = tracebacks.taken | shown
    found = find_listings(report.lines, taken)
    listings = {
        n: each for n, each in found.items() if not (n.endswith(".py") and isinstance(parse(each.text), str))
    }
    modules = imported_listings(listings, "\n".join(line.text[:400] for line in report.lines))
    modules |= {"conftest.py"} & set(listings)
    others = [each for name, each in listings.items() if not name.endswith(".py")]
    data = {at for each in others if not each.name.startswith(LISTS_PACKAGES) for at in each.positions}
    imported = {at for name in modules for at in listings[name].positions}
    apart = {at for each in others for at in each.positions} | imported
    lines = _blanked(report.lines, version_lines(report.lines) - tracebacks.taken)
    commented = {at for at in shown if lines[at].text.lstrip().startswith("#")}
    headers = {at - 1 for at in apart if IN_COMMENT.match(lines[at - 1].text[:400])}
    snippets = find_snippets(_blanked(lines, apart | headers), taken - commented)
    code = {at for snippet in snippets for at in snippet.positions if lines[at].text} | imported
    code |= {at for at, line in enumerate(report.lines) if not lines[at].text and PROMPT.match(line.text)}
    one_liners = {snippet.positions[0] for snippet in snippets if snippet.form == "a command"}
    commands = find_commands(lines, taken | apart | (code - one_liners))
    return Parts(
        report, lines, tracebacks, warnings, taken, listings, modules, data, snippets, code, commands
    )
