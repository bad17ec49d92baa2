import os

import pytest
from hypothesis import settings

from pokecoord_rl.sim.worker import Worker

os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def worker():
    with Worker() as worker:
        yield worker
