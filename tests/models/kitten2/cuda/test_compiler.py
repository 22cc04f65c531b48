import os
import tempfile

import pytest

from kitten_speech.errors import LoadError
from kitten_speech.models.kitten2.cuda import compiler
from kitten_speech.models.kitten2.cuda.compiler import INDUCTOR_CACHE, TRITON_CACHE, prepare_compiler


@pytest.fixture
def environment(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"PATH": os.environ["PATH"], "XDG_CACHE_HOME": str(tmp_path)})
    (tmp_path / "Python.h").touch()
    monkeypatch.setattr(compiler, "_python_headers", lambda: tmp_path)
    return os.environ


def test_missing_headers_and_a_missing_compiler_name_their_packages(environment, tmp_path):
    (tmp_path / "Python.h").unlink()
    with pytest.raises(LoadError, match=r"need Python\.h .* apt install python3\.\d+-dev\. .*python3-dev"):
        prepare_compiler()
    environment["CC"] = "/no/compiler"
    with pytest.raises(LoadError, match=r"apt install build-essential python3\.\d+-dev"):
        prepare_compiler()


def test_the_caches_go_in_our_folder_unless_the_user_has_named_others(environment, tmp_path):
    environment[INDUCTOR_CACHE] = f"{tempfile.gettempdir()}/torchinductor_someone"  # as importing torch may set it
    prepare_compiler()
    assert environment[TRITON_CACHE] == str(tmp_path / "kitten-speech/triton")
    assert environment[INDUCTOR_CACHE] == str(tmp_path / "kitten-speech/inductor")
    environment |= {TRITON_CACHE: "/mine", INDUCTOR_CACHE: "/mine/too"}
    prepare_compiler()
    assert (environment[TRITON_CACHE], environment[INDUCTOR_CACHE]) == ("/mine", "/mine/too")


def test_a_cache_folder_that_cannot_be_written_gives_way_to_a_temporary_one(environment):
    environment["XDG_CACHE_HOME"] = "/dev/null/cache"
    prepare_compiler()
    assert os.access(environment[TRITON_CACHE], os.W_OK)
