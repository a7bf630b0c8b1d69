"""The search over commits, on made-up histories whose probes are looked up and not run."""

import random
from dataclasses import dataclass, field
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from repro_matrix.monitor import Monitor
from repro_matrix.projects.git import Commit
from repro_matrix.results.observation import Failure, Observation
from repro_matrix.search.ancestry import Ancestry
from repro_matrix.search.commits import CommitAxis, commit_bisector, find_commit, seek_good
from repro_matrix.search.criterion import Criterion
from repro_matrix.search.probes import Probe, Trial
from repro_matrix.search.tags import tag_of
from repro_matrix.spec.case import Case, CaseModel

CASE = Case("c", None, None, (), ("bug.py",), (), CaseModel(), {})
PASS, FAIL = (
    Observation("c", "bug.py"),
    Observation("c", "bug.py", failure=Failure("exception", "the bug", "KeyError")),
)


@dataclass
class LookedUp:
    """Stands in for the prober. A request is a commit's position."""

    bad: set
    unbuildable: set = field(default_factory=set)
    jobs = 1
    session = SimpleNamespace(monitor=Monitor())

    def probe(self, position, **_):
        runs = [] if position in self.unbuildable else [[FAIL if position in self.bad else PASS]]
        return Trial(SimpleNamespace(as_of="now"), Probe(runs, trouble="does not build"))


def bisector_for(parents, bad, unbuildable=()):
    commits = [Commit(str(n), datetime(2023, 1, 1, tzinfo=UTC)) for n in range(len(parents))]
    axis = CommitAxis("app", commits, Ancestry(parents), lambda commit: int(commit.hash))
    return commit_bisector(axis, LookedUp(set(bad), set(unbuildable)), Criterion.like(CASE, FAIL))


def search(parents, bad, unbuildable=(), ends=None):
    bisector, ends = bisector_for(parents, bad, unbuildable), ends or (0, len(parents) - 1)
    bisector.visit(ends)
    return find_commit(bisector, *ends), len(bisector.trials)


def history(rng, size):
    """Up to four branches are open at once. Each forks from and merges into any other."""
    parents, tips = [()], [0]
    while len(parents) + len(tips) <= size:
        own, other, roll = rng.choice([0, rng.randrange(len(tips))]), rng.randrange(len(tips)), rng.random()
        if roll < 0.12 and len(tips) < 5:
            parents.append((tips[own],))
            tips.append(len(parents) - 1)
            continue
        merges = roll > 0.8 and own != other
        parents.append((tips[own], tips[other]) if merges else (tips[own],))
        tips[own] = len(parents) - 1
        if merges and other:
            del tips[other]
    for tip in tips[1:]:
        parents.append((tips[0], tip))
        tips[0] = len(parents) - 1
    return parents


def descendants(parents, commit):
    found = {commit}
    for each in range(commit, len(parents)):
        if found.intersection(parents[each]):
            found.add(each)
    return found


def trial(seed, size=500, longest_stretch=40):
    """A history, the commit that broke it, and the commits between a broken build and its repair."""
    rng = random.Random(seed)
    parents = history(rng, size)
    main = Ancestry(parents).first_parents(len(parents) - 1)
    start = rng.randrange(1, len(main) - 1)
    repair = next((c for c in main if c >= main[start] + rng.randint(5, longest_stretch)), main[-1])
    unbuildable = descendants(parents, main[start]) - descendants(parents, repair)
    return parents, rng.randrange(1, len(parents)), unbuildable


def test_in_500_commits_it_names_the_right_one_in_few_probes_or_a_range_that_holds_it():
    counts = []
    for seed in range(60):
        parents, culprit, unbuildable = trial(seed)
        bad = descendants(parents, culprit)
        found, probes = search(parents, bad, unbuildable)

        assert found.after in bad - unbuildable, seed
        assert found.before not in bad | unbuildable, seed
        assert culprit in (found.after, *found.untested), seed
        if not unbuildable.intersection([culprit, *parents[culprit]]):
            assert (found.after, found.untested) == (culprit, []), seed
            assert found.before in parents[culprit], seed
            counts.append(probes)
    assert sum(count <= 14 for count in counts) >= 0.9 * len(counts) > 45


@pytest.mark.parametrize("is_fix", [False, True])
def test_scattered_commits_that_do_not_build_never_lead_to_a_wrong_one(is_fix):
    for seed in range(80):
        rng = random.Random(seed)
        parents = history(rng, rng.randint(3, 40))
        inner, last = range(1, len(parents) - 1), len(parents) - 1
        unbuildable = {commit for commit in inner if rng.random() < seed % 4 / 5}
        changed = descendants(parents, culprit := rng.randint(1, last))
        bad, ends = (set(range(last)) - changed, (last, 0)) if is_fix else (changed, (0, last))

        found, _ = search(parents, bad, unbuildable, ends)

        assert found.broke is not is_fix
        assert culprit in (found.after, *found.untested), seed
        assert unbuildable or not found.untested, seed


DIAMOND = [(), (0,), (0,), (2,), (1, 3), (4,)]
"""Main is 0, 1, 4, 5. The branch is 2, 3."""


def test_a_merge_whose_parents_both_pass_is_itself_the_cause():
    found, _ = search(DIAMOND, {4, 5})
    assert (found.before, found.after, found.untested) == (1, 4, [])


def test_a_branch_is_searched_although_its_merge_does_not_build():
    found, _ = search(DIAMOND, {3, 4, 5}, unbuildable={1, 4})
    assert (found.before, found.after, found.untested) == (2, 3, [])


def test_a_branch_that_fails_from_its_start_leaves_a_range():
    found, _ = search(DIAMOND, {0, 2, 3, 4, 5}, ends=(1, 5))
    assert (found.after, found.untested) == (4, [2, 3])
    cut_off = [(), (0,), (), (2,), (1, 3)]  # as in a shallow clone
    assert search(cut_off, {2, 3, 4})[0].untested == [2, 3]


def test_ends_on_two_branches_give_the_break_on_one_or_the_fix_on_the_other():
    parents = [(), (0,), (1,), (0,), (3,)]
    broke, fixed = (search(parents, bad, ends=(2, 4))[0] for bad in ({3, 4}, {0, 1, 3, 4}))
    assert (broke.before, broke.after, broke.broke) == (0, 3, True)
    assert (fixed.before, fixed.after, fixed.broke) == (1, 2, False)


def test_with_no_good_end_it_looks_back_in_growing_steps():
    bisector = bisector_for([(), *((n,) for n in range(999))], range(990, 1000))
    bisector.visit([999])
    assert find_commit(bisector, *seek_good(bisector, 999)).after == 990
    assert len(bisector.trials) <= 9


@pytest.mark.parametrize(
    ("package", "release", "tag", "others"),
    [
        ("numpy", "1.20.0", "v1.20.0", ["v1.20.0rc1", "v1.2.0", "v11.20.0", "v0.1.20.0"]),
        ("packaging", "22.0", "22.0", ["22.0.1", "1.22.0"]),
        ("attrs", "21.1", "21.1.0", ["21.10"]),
        ("sqlalchemy", "2.0.0b1", "rel_2_0_0b1", ["rel_2_0_0"]),
        ("lxml", "4.9.1", "lxml-4.9.1", ["cssselect-4.9.1"]),
        ("boto3", "1.2", "boto3/v1.2", ["v1.2"]),
        ("langchain", "0.2.1", "langchain==0.2.1", ["langchain-core==0.2.1"]),
        ("certifi", "2023.7.22", "2023.07.22", []),
        ("torch", "2.1.0+cpu", "v2.1.0", ["v2.1.0-rc2", "ciflow/trunk/2"]),
        ("tensorflow-cpu", "2.9.0rc1", "v2.9.0-rc1", ["v2.9.0"]),
        ("pytz", "2022.1", "release_2022.1", []),
        ("pillow", "9.0.post1", "9.0.post1", ["9.0"]),
        ("msgpack-python", "0.5", "msgpack-0.5", []),
        ("app", "1.0", None, ["one-1.0", "two-1.0", "v2.1.0"]),
    ],
)
def test_a_release_finds_its_tag(package, release, tag, others):
    assert tag_of([*others, *filter(None, [tag])], package, release) == tag
