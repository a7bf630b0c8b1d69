"""`repro bisect --repo`: the commit that broke a check, or fixed it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from repro_matrix.errors import ConfigError
from repro_matrix.projects.git import Commit, Repository, open_repository
from repro_matrix.search import ends
from repro_matrix.search.at_commit import AsPackage, without_code_of
from repro_matrix.search.bisector import Bisector
from repro_matrix.search.commits import UNSHALLOW, CommitAxis, commit_bisector, find_commit
from repro_matrix.search.confirm import Finding, Side, confirm_commit
from repro_matrix.search.criterion import Learner
from repro_matrix.search.ends import Refusal
from repro_matrix.search.outcome import Bisection
from repro_matrix.search.output import OutputSearch, learn_output
from repro_matrix.search.probes import Prober, ProbeRequest
from repro_matrix.search.tags import tag_of
from repro_matrix.spec.case import Case
from repro_matrix.spec.git_source import GitSource
from repro_matrix.spec.request import Request, python_request
from repro_matrix.store.store import Store


def open_repo(address: str, store: Store) -> Repository:
    if not address.strip() or address.startswith("-"):
        raise ConfigError("--repo: give a git repository's path or URL.")
    return open_repository(GitSource(address, place="--repo"), store)


def commit_named(repository: Repository, rev: str, flag: str) -> Commit:
    return replace(repository, source=replace(repository.source, place=f"{flag} {rev}")).commit(rev)


def held_cases(cases: Sequence[Case], repository: Repository) -> list[Case]:
    """The cases as they are now, less what they take from the repository's working tree."""
    top, newest = repository.source.path, repository.find("HEAD")
    if not (top and newest):
        return list(cases)
    tracked = repository.entries(newest.hash)
    return [without_code_of(case, top, tracked) for case in cases]


@dataclass(frozen=True)
class CommitBisect:
    name: str
    target: str
    repository: Repository
    prober: Prober
    replay: Callable[[Side], str]

    def between(
        self,
        good: Commit | None,
        bad: Commit,
        request_of: Callable[[Commit], ProbeRequest],
        learner: Learner | None,
    ) -> Bisection:
        """With no learner, it compares what the check prints."""
        if good == bad:
            raise ConfigError(f"--good and --bad both name {bad.hash[:10]}. Change one, or leave --good out.")
        axis = self._axis(good, bad, request_of)
        positions = (axis.commits.index(good) if good else None), axis.commits.index(bad)
        if learner:
            return self._search(commit_bisector(axis, self.prober, learner), *positions, None)
        output = learn_output(axis, self.prober, *positions, scan=False)
        return self._search(output.bisector, *positions, output)

    def within(self, releases: Bisection, finding: Finding, subject: Request) -> Bisection | Refusal:
        """Go on between the tags of two releases, with the same judge and on the same Python."""
        if finding.blame and finding.blame.package not in (None, self.name):
            return Refusal(
                f"The cause is in {finding.blame.package}, so {self.name} has no commit to blame.", 0
            )
        if finding.contradicted:
            return Refusal("The releases did not give the same results twice, so no commit was tried.", 3)
        tags, commits = self.repository.tags(), []
        for release in (finding.good.release.version, finding.bad.release.version):
            tag = tag_of(tags, self.name, release)
            if not (commit := tag and self.repository.find(f"refs/tags/{tag}")):
                advice = "Fetch its tags, or leave out --package and give two commits as --good and --bad."
                return Refusal(
                    f"{self.repository.source.public_address} has no tag for {release}. {advice}", 3
                )
            commits.append(commit)
        good, bad = commits
        if good == bad:
            return Refusal(
                "Both releases are tagged on one commit, so they differ in how they were built.", 3
            )
        environment = finding.bad.trial.environment
        if finding.confirmed:
            environment = replace(environment, python=python_request(f"3.{finding.bad.lock.minor}", "--repo"))
        package = AsPackage(self.repository.source, environment, self.name, subject.extras)
        try:
            axis = self._axis(good, bad, package.request)
            assert releases.bisector.criterion
            bisector = commit_bisector(axis, self.prober, releases.bisector.criterion)
            output = releases.output and replace(releases.output, bisector=bisector, good=None)
            found = self._search(bisector, axis.commits.index(good), axis.commits.index(bad), output)
        except ConfigError as error:  # the releases are an answer, which must not be lost
            return Refusal(str(error), 3)
        return Refusal(found.refusal.text, 3) if found.refusal else found

    def _axis(
        self, good: Commit | None, bad: Commit, request_of: Callable[[Commit], ProbeRequest]
    ) -> CommitAxis:
        axis = CommitAxis.of(self.name, self.repository, [good, bad] if good else [bad], request_of)
        if good and axis.ancestry.fork(*map(axis.commits.index, (good, bad))) is None:
            why = (
                f"as {UNSHALLOW}" if self.repository.is_shallow else "so nothing lies between. Choose others"
            )
            raise ConfigError(f"--repo: {good.hash[:10]} and {bad.hash[:10]} share no history, {why}.")
        return axis

    def _search(
        self, bisector: Bisector[CommitAxis], good: int | None, bad: int, output: OutputSearch | None
    ) -> Bisection:
        found = (output and output.refusal) or ends.commit_ends(
            bisector, good, bad, is_shallow=self.repository.is_shallow
        )
        example = bisector.criterion.example if bisector.criterion else None
        answer = Bisection(
            self.name, self.target, example, [], None, bisector, self.replay, output, self.repository.source
        )
        if isinstance(found, Refusal):
            return replace(answer, refusal=found)
        finding = confirm_commit(bisector, find_commit(bisector, *found))
        return replace(
            answer,
            example=example if output else finding.bad.judgement.seen,
            findings=[finding],
            subject=self.repository.subject(finding.after.release.version),
        )
