# For `repro compare benchmarks/hardware --with torch --with numpy`. Each test records numbers, or ends in an error.
# None says what is right, because the real hardware does.
needs: {packages: {torch: "*"}}
timeout: 300
checks:
  test_two_gpus.py:
    needs: {device: {count: ">=2"}}
tolerances:
  "half*": {rtol: 2e-2, atol: 2e-2}
  "*": {rtol: 1e-3, atol: 1e-4}
