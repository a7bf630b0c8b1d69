version: 1
title: IMPALA's Reduce strategy with global-norm clipping fails on more than one device
source: https://github.com/PaddlePaddle/PARL/issues/151
notes: |
  That this is the reporter's bug is an inference: their traceback is a screenshot, and the thread says only that
  elementwise_mul fails on several GPUs and not on one. This is the pair of settings that PARL's IMPALA combines,
  without PARL, on CPU places in place of GPUs, and on 1.8.5 in place of 1.5.2, which has left the index.
  It is a race between operators: most runs fail in elementwise_mul, as reported, and some in sum.
needs: {packages: {paddlepaddle: "<2"}, device: {kind: [cpu, cuda], count: ">=1"}}
values: ignored # the losses are fetched, but only counted
checks:
  test_impala.py::test_as_reported:
    expect:
      - when: {device: {count: ">=2"}}
        fails: {type: EnforceNotMet, pattern: 'operator < (elementwise_mul|sum) > error'}
