"""The package as users install it. Its dependencies are borrowed from this environment."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import sample_books
from serving import serving
from support import PROJECT, read_pcm, run_cli

from kitten_speech.models import catalog

pytestmark = pytest.mark.slow
UV = Path(sys.executable).with_name("uv")
OTHER_FAMILIES = {  # than Kitten TTS 2, and the fixtures of their weights
    "kitten-nano": "kitten08_folder",
    "kokoro": "kokoro_weights",
    "piper": "small_models",
    "pocket-tts": "pocket_standin",
    "kyutai-tts": "kyutai_standin",
    "breeze-tts-2": "breeze_standin",
}
SPEAK_WITH_EACH = """
import json, os, sys
import kitten_speech

assert kitten_speech.__file__.startswith(os.getcwd()), kitten_speech.__file__
for model, weights in json.loads(sys.argv[1]).items():
    with kitten_speech.Speaker(model, weights=weights, device="cpu") as speaker:
        assert speaker.speak("Hi there.", seed=1).samples.any(), model
"""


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
    for path in (PROJECT / "src").glob("kitten_speech/**/*.*"):
        if path.suffix not in (".pyc", ".so"):
            assert (packages / path.relative_to(PROJECT / "src")).is_file()
    say = [folder / "venv/bin/kitten-speech", "say", "Hi.", "--device", "cpu", "--weights"]
    return lambda *arguments: subprocess.run([*say, *arguments], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("kind", ["wheel", pytest.param("git", marks=pytest.mark.thorough)])
def test_an_installed_copy_runs_every_family(standin, clone, tmp_path, kind, request):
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

    folders = {model: str(request.getfixturevalue(fixture)) for model, fixture in OTHER_FAMILIES.items()}
    assert len(folders) + 1 == len(catalog.FAMILIES)
    subprocess.run([tmp_path / "venv/bin/python", "-c", SPEAK_WITH_EACH, json.dumps(folders)], cwd=tmp_path, check=True)


def test_the_light_install_is_small_and_runs_the_onnx_models(clone, request, hi, tmp_path):
    venv = clone / ".venv"
    subprocess.run([clone / "setup.sh", "--light", venv], check=True, env=os.environ | {"PYTHON": sys.executable})
    megabytes = int(subprocess.check_output(["du", "-s", "--block-size=MB", venv], text=True).partition("MB")[0])
    print(f"The light install has {megabytes} MB.")
    assert megabytes < 700

    def run(*arguments):
        done = subprocess.run([clone / "run.sh", *map(str, arguments)], cwd=tmp_path, capture_output=True, text=True)
        assert "Traceback" not in done.stderr
        return done

    folders = {
        model: str(request.getfixturevalue(OTHER_FAMILIES[model])) for model in ("piper", "kokoro", "kitten-nano")
    }
    subprocess.run([venv / "bin/python", "-c", SPEAK_WITH_EACH, json.dumps(folders)], cwd=tmp_path, check=True)
    piper = ["--model", "piper", "--weights", folders["piper"], "--threads", 2]
    assert run("say", "Hi.", "--seed", 1, "--timestamps", "a.json", "--subtitles", "vtt", *piper).returncode == 0
    assert read_pcm(tmp_path / "speech.wav").tobytes() == hi
    assert run("book", sample_books.pdf(tmp_path / "b.pdf"), *piper).returncode == 0
    assert run("text", "-f", sample_books.word(tmp_path / "b.docx"), "--text", "reference").returncode == 0
    with serving(*piper, command=venv / "bin/kitten-speech") as server:
        assert server.speak().content == hi

    remedy = f"{clone / 'setup.sh'} {venv}"
    for model in ("kitten-tts-2", "pocket-tts", "kyutai-tts", "breeze-tts-2"):
        assert run("say", "Hi.", "--model", model).stderr.strip().endswith(f"Run: {remedy}")
    assert remedy in run("bench").stderr
    assert remedy in run("doctor").stdout
    assert not list(venv.glob("lib/*/site-packages/torch"))  # run.sh has kept it light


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
