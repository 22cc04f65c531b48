import warnings

import pytest
from hypothesis import settings
from support import start_worker

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that need minutes or gigabytes")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[item for item in items if "slow" in item.keywords])
        items[:] = [item for item in items if "slow" not in item.keywords]


@pytest.fixture(scope="session", autouse=True)
def own_folders(tmp_path_factory):
    """No test reads or fills the user's cache or saved voices."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(scope="session")
def standin(tmp_path_factory):
    """The tiny stand-in, with the optional files. Tests must not change it: see `linked_copy`."""
    from kitten_speech.standin.build import EXTRAS, build

    root = tmp_path_factory.mktemp("standin")
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        build(root, "tiny", EXTRAS)
    return root


@pytest.fixture(scope="session")
def eager_worker(standin):
    with start_worker(standin, lm_decode="eager", keep_float=True) as worker:
        yield worker


@pytest.fixture(scope="session")
def ternary_worker(standin):
    with start_worker(standin, lm_decode="ternary") as worker:
        yield worker


@pytest.fixture(scope="session")
def eager_engine(standin):
    from support import load_engine

    return load_engine(standin, lm_decode="eager")
