version: 1
title: tf.add rejects a float64 reward beside a float32 value
source: https://github.com/exalearn/EXARL/issues/230
notes: |
  Faithful: the reporter's call, operand types and error, without their agent around it. Their traceback's
  line numbers are those of TensorFlow 2.9. Up to 2.5.3 the call passes.
  The cast that the thread suggested fails on every release. The fix casts both operands to float32.
  In graph mode the error is a TypeError instead, which this case does not cover.
needs: {packages: {tensorflow: ">=2"}}
checks:
  test_add.py::test_as_reported:
    expect:
      - when: {packages: {tensorflow: ">=2.6"}}
        fails: &mismatch
          type: InvalidArgumentError
          message: was expected to be a double tensor but is a float tensor
  test_add.py::test_suggested_cast:
    expect:
      - fails: *mismatch
  test_add.py::test_fixed:
    needs: {device: {emulated: false}} # it needs the real sum
