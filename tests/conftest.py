import warnings

import pytest
from huggingface_hub import constants
from hypothesis import settings
from support import FAST, run_cli, start_worker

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
        patch.setenv("HF_HOME", constants.HF_HOME)  # Whisper is downloaded once, not once a run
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
    """The CPU tool, as `say` runs it."""
    with start_worker(standin, **FAST) as worker:
        yield worker


@pytest.fixture(scope="session")
def eager_engine(standin):
    from support import load_engine

    return load_engine(standin, lm_decode="eager")


@pytest.fixture(scope="session")
def fast_engine(standin):
    from support import load_engine

    return load_engine(standin, **FAST, text="clean", stream=True)


@pytest.fixture(scope="session")
def small_models(pytestconfig):
    """A weights folder with the real Piper. It is kept between runs."""
    root = pytestconfig.cache.mkdir("weights")
    done = run_cli("fetch", root, "--model", "piper")
    assert done.returncode == 0, done.err
    return root


@pytest.fixture(scope="session")
def piper(small_models):
    from kitten_speech import Speaker

    return Speaker("piper", weights=small_models, threads=2)


@pytest.fixture(scope="session")
def whisper():
    from kitten_speech.engines.whisper import Whisper

    return Whisper("openai/whisper-base")


@pytest.fixture(scope="session")
def clip(piper, tmp_path_factory):
    """About seven seconds of real speech."""
    from support import CLIP_TEXT

    path = tmp_path_factory.mktemp("clip") / "clip.wav"
    piper.speak(CLIP_TEXT, seed=1).save(path)
    return path
