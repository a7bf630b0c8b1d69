import math
from functools import partial

from hypothesis import given
from hypothesis import strategies as st

from repro_matrix.search.steps import Boundary, Outcome, boundaries, narrow, scan_order, seek

GOOD, BAD, UNKNOWN = Outcome.GOOD, Outcome.BAD, Outcome.UNKNOWN
histories = st.lists(st.sampled_from(Outcome), min_size=2, max_size=60)


def follow(choose, truth, known):
    while (position := choose(known)) is not None:
        assert position in range(len(truth))
        assert position not in known
        known[position] = truth[position]
    return known


def from_both_ends(truth):
    return follow(narrow, truth, {0: truth[0], len(truth) - 1: truth[-1]})


@given(st.integers(1, 200), st.integers(1, 200), st.booleans())
def test_with_no_unknowns_it_is_a_binary_search(older, newer, broke):
    truth = [GOOD if broke else BAD] * older + [BAD if broke else GOOD] * newer
    known = from_both_ends(truth)
    assert boundaries(known) == [Boundary(older - 1, older, broke)]
    assert len(known) <= math.ceil(math.log2(len(truth))) + 2


@given(histories)
def test_it_never_guesses(middle):
    truth = [GOOD, *middle, BAD]
    (found,) = boundaries(from_both_ends(truth))
    assert (truth[found.before], truth[found.after]) == (GOOD, BAD)
    assert set(truth[found.before + 1 : found.after]) <= {UNKNOWN}


@given(st.integers(1, 200), st.integers(1, 200))
def test_galloping_finds_a_missing_end_near_the_known_one(older, newer):
    truth, start = [GOOD] * older + [BAD] * newer, older + newer - 1
    known = follow(partial(seek, start=start, limit=0), truth, {start: BAD})
    assert len(known) <= math.ceil(math.log2(newer)) + 2
    assert boundaries(follow(narrow, truth, known)) == [Boundary(older - 1, older, True)]


@given(st.integers(1, 60), st.integers(1, 5), st.integers(1, 60))
def test_galloping_finds_the_good_releases_just_after_those_too_old_to_tell(ancient, good, bad):
    truth = [UNKNOWN] * ancient + [GOOD] * good + [BAD] * bad
    known = follow(partial(seek, start=len(truth) - 1, limit=0), truth, {len(truth) - 1: BAD})
    assert boundaries(follow(narrow, truth, known)) == [Boundary(ancient + good - 1, ancient + good, True)]


@given(histories, st.data())
def test_seeking_ends_and_stays_within_its_limit(truth, data):
    start, limit = (data.draw(st.integers(0, len(truth) - 1)) for _ in range(2))
    known = follow(partial(seek, start=start, limit=limit), truth, {start: truth[start]})
    assert min(start, limit) <= min(known) <= max(known) <= max(start, limit)


@given(st.integers(0, 200))
def test_a_scan_leaves_nothing_out(count):
    assert sorted(scan_order(count)) == list(range(count))
