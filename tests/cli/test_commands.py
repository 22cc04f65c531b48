import json
import os
import re
import subprocess
import sys

import pytest
from support import run_cli


def test_text_is_printed_as_utf8_in_any_locale():
    done = run_cli("text", "-", stdin="Café.".encode(), env={"PYTHONIOENCODING": "ascii"})
    assert done.out == "Café.\n"


CASES = [
    (["--help"], 0, "voices"),
    (["say", "--help"], 0, "--voice"),
    (["voices"], 0, r"Bruno +en +\(default\)"),
    (["say"], 2, "give the text"),
    (["say", "Hi.", "-f", "a.txt"], 2, "give the text"),
    (["say", "-f", "missing.txt"], 2, "missing.txt"),
    (["say", "-"], 2, "empty"),
    (["say", "Hi.", "--model", "pipr"], 2, "Did you mean piper"),
    (["say", "Hi.", "--speed", "0.2"], 2, "0.25 to 4"),
    (["say", "Hi.", "--model", "piper", "--speed", "9"], 2, "0.25 to 4"),
    (["say", "Hi.", "--text", "reference", "--stream-policy", "sentence"], 1, "needs text clean"),
    (["serve", "--cors-origin", "http://localhost:3000/app"], 2, "not an origin"),
    (["serve", "--host", "0.0.0.0", "--api-key", "k", "--wyoming-port", "0"], 2, "--wyoming-no-key"),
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
    (["say", "Hi.", "--temperature", "3"], 2, "0.01 to 2"),
    (["say", "Hi.", "--model", "piper", "--top-k", "5"], 2, "no setting 'top_k'"),
    (["batch", "m.csv", "-o", "out", "--model", "piper", "--min-p", "0.1"], 2, "no setting 'min_p'"),
    (["serve", "--concurrency", "0"], 2, "concurrency"),
    (["bench", "--fixture", "F6"], 2, "F1, F2"),
]
# One new process runs all the cases, because starting one takes longer than any of them.
DRIVER = """
import contextlib, io, json, sys
from kitten_speech.cli import main
results = []
for arguments in json.load(sys.stdin):
    sys.argv[1:], output = arguments, io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
        try:
            main()
        except SystemExit as stop:
            results.append([stop.code, output.getvalue(), sorted({"torch", "typer"} & set(sys.modules))])
print(json.dumps(results))
"""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder, cases = tmp_path_factory.mktemp("empty"), json.dumps([arguments for arguments, _, _ in CASES])
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}
    output = subprocess.check_output(
        [sys.executable, "-c", DRIVER], input=cases, text=True, cwd=folder, env=environment
    )
    assert list(folder.iterdir()) == []
    return json.loads(output)


@pytest.mark.parametrize("index", range(len(CASES)), ids=[" ".join(arguments) for arguments, _, _ in CASES])
def test_help_and_errors_come_without_torch(outcomes, index):
    (_, expected_status, message), (status, output, imported) = CASES[index], outcomes[index]
    assert status == expected_status
    assert re.search(message, output)
    assert imported == ["typer"]
