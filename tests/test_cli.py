import json
import re

import pytest
from hub import Hub
from support import SHORT, THREADS, run_cli

import kitten_speech
from kitten_speech.errors import RequestError
from kitten_speech.text.decode import decode, decode_arriving


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--help"], 0, "voices"),
        (["say", "--help"], 0, "--voice"),
        (["voices"], 0, r"Bruno +en +\(default\)"),
        (["say"], 2, "give the text"),
        (["say", "Hi.", "-f", "a.txt"], 2, "give the text"),
        (["say", "-f", "missing.txt"], 2, "missing.txt"),
        (["say", "-"], 2, "empty"),
        (["say", "Hi.", "--model", "pipr"], 2, "Did you mean piper"),
        (["say", "Hi.", "--speed", "2"], 2, "1 only"),
        (["say", "Hi.", "--model", "piper", "--speed", "9"], 2, "0.5 to 2"),
        (["say", "Hi.", "--voice", "Bruno"], 1, "HF_HUB_OFFLINE"),
        (["models"], 0, r"piper +64 MB +no .* MIT"),
        (["text", "It is **5**.", "--json"], 0, r'\["It is five."\]'),
        (["text", "..."], 2, "nothing to speak"),
        (["serve", "--host", "0.0.0.0"], 2, "--api-key"),
        (["say", "Hi.", "--voice", "rosy"], 2, "Did you mean Rosie"),
        (["say", "Hi.", "--preset", "wild"], 2, "stable, expressive"),
        (["say", "Hi.", "--seed", "-1"], 2, "seed"),
        (["say", "Hi.", "--seed", "x"], 2, "seed"),
        (["say", "Hi.", "-o", "no/such/a.wav"], 2, "folder is missing"),
        (["say", "Hi.", "-o", "a.txt"], 2, r"\.wav, \.mp3"),
        (["say", "Hi.", "--weights", "missing"], 1, "not a folder"),
        (["say", "Hi.", "--weights", "."], 1, "kitten-speech fetch"),
        (["standin", ".."], 2, "holds other files"),
        (["standin", "x", "--size", "huge"], 2, "tiny"),
    ],
)
def test_help_and_errors_come_without_torch(tmp_path, arguments, status, message):
    done = run_cli(*arguments, cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1", "HF_HUB_OFFLINE": "1"})
    assert done.returncode == status
    assert re.search(message, done.out + re.sub("import time:.*", "", done.err))
    assert re.search(r"\| +typer$", done.err, re.MULTILINE)
    assert not re.search(r"\| +torch$", done.err, re.MULTILINE)
    assert list(tmp_path.iterdir()) == []


def test_text_is_printed_as_utf8_in_any_locale():
    done = run_cli("text", "-", stdin="Café.".encode(), env={"PYTHONIOENCODING": "ascii"})
    assert done.out == "Café.\n"


@pytest.mark.slow
def test_say_fetches_on_first_use_and_then_speaks_as_the_worker_does(standin, ternary_worker, tmp_path):
    pins = json.loads((standin / "pins.json").read_bytes()) | {"standin": False}
    (tmp_path / "pins.json").write_text(json.dumps(pins))
    files = {
        f"/{repo['repo']}/resolve/standin/{file['path']}": (standin / repo["folder"] / file["path"]).read_bytes()
        for repo in pins["repos"]
        for file in repo["files"]
        if "extra" not in file
    }
    arguments = ["say", "-", "--seed", 1, "--voice", "bruno", "--pins", "pins.json", "--threads", THREADS]
    with Hub(files) as hub:
        env = hub.env | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "CUDA_VISIBLE_DEVICES": ""}
        done = run_cli(*arguments, "-o", "a.wav", cwd=tmp_path, stdin="Hi.\r\n".encode("utf-16"), env=env)
    assert (done.returncode, done.out) == (0, "")
    assert "Stellon Labs Community License" in done.err
    assert "Fetching: 50%" in done.err
    assert re.search(r"load .* text .* prompt .* tokens .* audio \d", done.err.splitlines()[-1])
    ternary_worker.generate(SHORT, tmp_path)
    assert (tmp_path / "a.wav").read_bytes() == (tmp_path / "speech.wav").read_bytes()


def test_say_speaks_as_the_worker_does(standin, ternary_worker, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"Hi.\r\n")
    done = run_cli(
        "say",
        "-f",
        "a.txt",
        "--seed",
        1,
        "--weights",
        standin,
        "--threads",
        THREADS,
        "--device",
        "cpu",
        cwd=tmp_path,
        env={"PYTHONPROFILEIMPORTTIME": "1"},
    )
    assert "the audio will be noise" in done.err
    assert re.findall(r"\| +(torch|transformers|librosa|diffusers)$", done.err, re.MULTILINE) == ["torch"]
    spoken = (tmp_path / "speech.wav").read_bytes()
    ternary_worker.generate(SHORT, tmp_path)
    assert spoken == (tmp_path / "speech.wav").read_bytes()


def test_the_python_api_speaks_as_the_worker_does(standin, ternary_worker, tmp_path):
    speaker = kitten_speech.Speaker(weights=standin, device="cpu", threads=THREADS)
    assert len(speaker.voices) == 47
    speech = speaker.speak("Hi.", seed=1)
    assert isinstance(speech, kitten_speech.Speech)
    speech.save(tmp_path / "a.wav")
    ternary_worker.generate(SHORT, tmp_path)
    assert (tmp_path / "a.wav").read_bytes() == (tmp_path / "speech.wav").read_bytes()
    with pytest.raises(kitten_speech.SpeechError, match="unknown voice"):
        speaker.speak("Hi.", voice="Nobody")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_text_files_as_people_save_them(encoding):
    data = "Café “au”\r\nlait".encode(encoding)
    assert decode(data, "a") == "Café “au”\nlait"
    assert "".join(decode_arriving((bytes([byte]) for byte in data), "a")) == "Café “au”\r\nlait"


def test_a_binary_file_is_not_text():
    with pytest.raises(RequestError, match="not text"):
        decode(b"RIFF\0\0\0\0WAVE", "a")
