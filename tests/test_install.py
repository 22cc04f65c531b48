"""The package as users install it. Its dependencies are borrowed from this environment."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from support import PROJECT, read_pcm, run_cli

pytestmark = pytest.mark.slow
UV = Path(sys.executable).with_name("uv")


@pytest.fixture
def clone(tmp_path):
    """A repository of the files that git would commit."""
    names = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=PROJECT, text=True)
    for name in filter(lambda name: (PROJECT / name).exists(), names.splitlines()):
        (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(PROJECT / name, tmp_path / "clone" / name, follow_symlinks=False)
    for step in ("init -q", "add -A", "-c user.name=test -c user.email=test@example.invalid commit -qm test"):
        subprocess.run(["git", *step.split()], cwd=tmp_path / "clone", check=True)
    return tmp_path / "clone"


def install(source, folder, **env):
    """Returns a function that runs `say` from a new environment."""
    subprocess.run([UV, "venv", "-q", "--python", sys.executable, folder / "venv"], check=True)
    [packages] = folder.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))  # its own .pth files are not read
    pip = [UV, "pip", "install", "-q", "--no-deps", "--no-build-isolation", "--no-cache", "--python", folder / "venv"]
    subprocess.run([*pip, source], check=True, env=os.environ | env)
    for name in ("engines/kitten2/pins.json", "engines/kitten2/gate/fixtures.json", "server/page/page.js"):
        assert (packages / "kitten_speech" / name).is_file()
    say = [folder / "venv/bin/kitten-speech", "say", "Hi.", "--device", "cpu", "--weights"]
    return lambda *arguments: subprocess.run([*say, *arguments], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("kind", ["wheel", pytest.param("git", marks=pytest.mark.thorough)])
def test_an_installed_copy_speaks_with_its_kernel(standin, clone, tmp_path, kind):
    source = f"git+file://{clone}"
    if kind == "wheel":
        build = [UV, "build", "-q", "--no-build-isolation", "--python", sys.executable, "-o", tmp_path, clone]
        subprocess.run(build, check=True)
        [source] = tmp_path.glob("*.whl")
    say = install(source, tmp_path)
    shutil.rmtree(clone)
    done = say(standin, "--lm-decode", "ternary")
    assert done.returncode == 0, done.stderr
    assert read_pcm(tmp_path / "speech.wav").any()


@pytest.mark.thorough
def test_without_a_compiler_it_installs_and_says_what_ternary_needs(standin, clone, tmp_path):
    say = install(clone, tmp_path, CC="/no/compiler")
    refused, spoken = say(standin, "--lm-decode", "ternary"), say(standin)
    assert (refused.returncode, spoken.returncode) == (1, 0)
    assert "Install a C compiler" in refused.stderr
    assert "Using eager" in spoken.stderr


@pytest.mark.thorough
def test_the_full_stand_in_has_the_published_sizes(tmp_path):
    assert run_cli("standin", tmp_path, "--size", "full").returncode == 0
    assert (tmp_path / "kitten-tts-2/lm/model-ternary.safetensors").stat().st_size == 954_467_780
    assert (tmp_path / "chatterbox-turbo/s3gen_meanflow.safetensors").stat().st_size == 1_064_875_036
