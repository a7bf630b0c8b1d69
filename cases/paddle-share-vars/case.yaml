version: 1
title: A parallel executor borrows variables from one that has fewer devices
source: https://github.com/PaddlePaddle/PARL/issues/160
notes: |
  The report holds two faults. Its traceback's: the owner of the variables has one place and the borrower two.
  Its title's: the owner has not run yet. That one needs only one device, but is run where the reporter met it.
  The errors are Paddle's own, on CPU places and on GPUs alike. Not as reported: the mismatch is set up on purpose
  and without PARL, and 1.8.5 stands in for 1.5, which has left the index.
needs: {packages: {paddlepaddle: "<2"}, device: {kind: [cpu, cuda], count: ">=1"}}
values: ignored # the means are fetched, but only counted
checks:
  test_share.py::test_as_reported:
    expect:
      - when: {device: {count: ">=2"}}
        fails:
          type: EnforceNotMet
          pattern: 'member_->places_\.size\(\):\d+ != local_scopes\.size\(\):1'
  test_share.py::test_owner_has_not_run:
    needs: {device: {count: ">=2"}}
    expect:
      - fails: {type: ValueError, pattern: "compiled and (run|executed)"}
