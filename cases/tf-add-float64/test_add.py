"""A Q-learning target: a NumPy reward plus a discounted value from a float32 network."""

import numpy as np
import pytest
import tensorflow as tf

REWARD = np.float64(-0.25)  # a Python float would not trigger it


@pytest.fixture
def discounted_value():
    return tf.multiply(0.5, tf.reduce_max(np.array([[1, 2]], np.float32)))


def test_as_reported(discounted_value):
    assert tf.add(REWARD, discounted_value).numpy() == 0.75


def test_suggested_cast(discounted_value):
    assert tf.add(tf.cast(REWARD, tf.float64), discounted_value).numpy() == 0.75


def test_fixed(discounted_value):
    assert tf.add(tf.cast(REWARD, tf.float32), tf.cast(discounted_value, tf.float32)).numpy() == 0.75
