from dataclasses import replace

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from repro_matrix.spec.device import find_device
from repro_matrix.spec.selector import Facts, Selector, any_matches

FACTS = Facts(
    "ml",
    "3.8.20",
    {"tensorflow-cpu": "2.9.1", "torch": "1.7.1+rocm3.8", "numpy": None},
    find_device("emulated-x2", {}),
    "linux-x86_64",
    frozenset({"tensorflow-cpu"}),
)


def selector(text):
    return Selector.model_validate(yaml.load(f"{{{text}}}", yaml.BaseLoader))


ANSWERS = {
    "environment: [other, m*]": True,
    "environment: other": False,
    "python: 3.8": True,
    "python: '<=3.8'": True,
    "python: '>3.8'": False,
    "python: '>=3.8.21'": False,
    "packages: {TensorFlow: '>=2.6'}": True,
    "packages: {tensorflow: [2.9, '2.9.*']}": True,
    "packages: {tensorflow: 2.9}": False,
    "packages: {tensorflow: latest}": True,
    "packages: {tensorflow-gpu: '*'}": False,
    "packages: {torch: ==1.7.1}": True,
    "packages: {numpy: '*'}": True,
    "packages: {numpy: '<2'}": None,
    "packages: {numpy: '<2', jax: '*'}": False,
    "device: cuda": False,
    "device: [cpu, emulated-x2]": True,
    "device: {kind: cuda, count: '>=2', emulated: true}": True,
    "device: {count: 1}": False,
    "platform: linux-aarch64": False,
}


@pytest.mark.parametrize(("text", "answer"), ANSWERS.items())
def test_selectors(text, answer):
    assert selector(text).matches(FACTS) is answer


@given(st.lists(st.sampled_from(list(ANSWERS)), min_size=1, unique_by=lambda text: text.split(":")[0]))
def test_keys_are_anded_and_lists_are_ored(texts):
    answers = [ANSWERS[text] for text in texts]
    order = [False, None, True].index
    assert selector(", ".join(texts)).matches(FACTS) is min(answers, key=order)
    assert any_matches(list(map(selector, texts)), FACTS) is max(answers, key=order)


@given(st.sampled_from(list(ANSWERS)), st.sampled_from(["1.26.4", "2.0.0"]))
def test_locking_never_overturns_an_answer_given_before_it(text, numpy):
    before = selector(text).matches(
        replace(FACTS, python=None, packages={"tensorflow-cpu": None}, partial=True)
    )
    after = selector(text).matches(replace(FACTS, packages=FACTS.packages | {"numpy": numpy}))
    assert after is not None
    assert before in (None, after)
