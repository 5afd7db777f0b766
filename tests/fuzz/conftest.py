"""Parametrizes the `seed` of each property test. FUZZ_SEEDS=START:STOP selects the range."""

import os


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        start, stop = map(int, os.environ.get("FUZZ_SEEDS", "0:8").split(":"))
        metafunc.parametrize("seed", range(start, stop), ids="seed{}".format)
