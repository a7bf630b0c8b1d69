import pytest


@pytest.fixture
def served(repro, index):
    """The default index, with made-up releases of three packages, and the real ones of all others."""
    repro.env |= index.as_default()
    dates = {"1.0": 2016, "1.1.0": 2022, "1.1.1": 2022, "1.2": 2023, "1.3": 2023, "1.4": 2024, "2.0": 2025}
    for name in ("numpy", "alpha", "torch"):
        for version, year in dates.items():
            index.add(name, version, f"{year}-06-01")
        index.add(name, "2.1rc1", "2025-07-01")
        index.add(name, "0.9", "2015-06-01", yanked=True)
    return index
