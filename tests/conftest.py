import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.data import SMALL_MODEL

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    """No test may read or fill the user's cache."""
    os.environ["ANYORDER_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public data sets in ../shared/data, which are not part of the project")
    return folder


@pytest.fixture(scope="session")
def small_model():
    import anyorder as ao

    return ao.load_model(SMALL_MODEL, dtype="float32", device="cpu", cache=False)
