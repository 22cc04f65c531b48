"""The order of qualify.sh's last acts. Small commands stand for the four steps."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from kitten_speech.errors import SpeechError
from kitten_speech.verify.qualify import run
from kitten_speech.verify.qualify.entry import tool_entry
from kitten_speech.verify.qualify.run import Step, qualify

FIXTURES = ["F1", "F2"]
TOOL = {"weights": "weights", "cmd": ["worker"]}
OLD = "the earlier marker"


def steps(out, report=None, missing=(), bench=None):
    report = {"passed": True, "fixtures": list(FIXTURES)} | (report or {})
    report |= dict.fromkeys(("scope", "standin", "bits_version", "runtime", "exceptions", "baseline"))

    def writing(name, content):
        return ["sh", "-c", 'mkdir -p "$(dirname "$0")" && printf %s "$1" > "$0"', str(out / name), json.dumps(content)]

    return [
        Step("tests", ["echo", "fine"], 10),
        Step("hashes", ["true"], 10),
        Step("gate", writing("gate/report.json", report), 10),
        bench or Step("bench", writing("bench/bench.json", {"missing": missing}), 10),
    ]


@pytest.fixture
def places(tmp_path):
    (tmp_path / "marker").write_text(OLD)
    return tmp_path / "out", tmp_path / "marker"


def status(out):
    return json.loads((out / "status.json").read_bytes())


def test_a_pass_leaves_a_marker_inside_a_true_manifest(places):
    out, marker = places
    for _ in range(2):  # the second run moves the first aside
        assert qualify(out, steps(out), marker, FIXTURES, TOOL)
    assert json.loads(marker.read_bytes())["qualified"] is status(out)["qualified"] is True
    listed = subprocess.run(["sha256sum", "--check", "SHA256SUMS"], cwd=out, check=True, capture_output=True, text=True)
    assert {"marker.json: OK", "memory.log: OK", "status.json: OK", "tests.log: OK"} <= set(listed.stdout.splitlines())
    assert len(list(out.glob("earlier-*/status.json"))) == 1


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"bench": Step("bench", ["sleep", "60"], 0.2)}, run.TIMED_OUT),
        ({"bench": Step("bench", ["false"], 10)}, 1),
        ({"missing": ["peak_rss_bytes"]}, 0),
        ({"report": {"fixtures": ["F1"]}}, 0),
        ({"report": {"passed": False}}, 0),
    ],
)
def test_a_failure_leaves_the_old_marker(places, changes, code):
    out, marker = places
    assert not qualify(out, steps(out, **changes), marker, FIXTURES, TOOL)
    assert (status(out)["steps"]["bench"], status(out)["qualified"]) == (code, False)
    assert marker.read_text() == OLD
    assert not (out / "marker.json").exists()


def test_a_failing_second_manifest_takes_the_new_marker_back(places, monkeypatch):
    out, marker = places
    write = run.write_manifest

    def failing(folder):
        if (folder / "marker.json").exists():
            raise OSError("the disk is full")
        write(folder)

    monkeypatch.setattr(run, "write_manifest", failing)
    with pytest.raises(OSError, match="full"):
        qualify(out, steps(out), marker, FIXTURES, TOOL)
    assert (marker.read_text(), (out / "marker.json").exists(), status(out)["qualified"]) == (OLD, False, False)


@pytest.mark.slow
def test_a_kill_at_each_point_before_the_marker_leaves_the_old_one(places):
    """The points: after each step, and between writing and renaming each file, the marker included."""
    out, marker = places
    code = f"""
import itertools, os, pathlib, sys
sys.path.insert(0, {str(Path(__file__).parent)!r})
from test_run import FIXTURES, TOOL, run, steps
count = itertools.count()
def deadly(function):
    def call(*arguments):
        result = function(*arguments)
        if next(count) == int(sys.argv[1]):
            os.kill(os.getpid(), 9)
        return result
    return call
run._run, os.fsync = deadly(run._run), deadly(os.fsync)
out = pathlib.Path({str(out)!r}, sys.argv[1])
run.qualify(out, steps(out), pathlib.Path({str(marker)!r}), FIXTURES, TOOL)
"""
    point = 0
    while subprocess.run([sys.executable, "-c", code, str(point)], capture_output=True).returncode == -9:
        assert marker.read_text() == OLD, point
        point += 1
    assert point == 4 + 5
    assert json.loads(marker.read_bytes())["qualified"] is True


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.txt").touch()
    with pytest.raises(SpeechError, match="other files"):
        qualify(tmp_path, steps(tmp_path), None, FIXTURES, TOOL)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"bench": Step("bench", ["sleep", "60"], 0.2)}, "ran out of time after 0.2 s"),
        ({"bench": Step("bench", ["sh", "-c", "kill -9 $$"], 10)}, "was killed, perhaps for lack of memory"),
        ({"bench": Step("bench", ["sh", "-c", "echo Error: no disk.; echo Bye; false"], 10)}, "Error: no disk."),
        ({"bench": Step("bench", [sys.executable, "-c", "1 / 0"], 10)}, "ZeroDivisionError"),
        ({"missing": ["peak_rss_bytes"]}, "could not measure peak_rss_bytes"),
        ({"report": {"fixtures": ["F1"]}}, "a marker needs F1, F2"),
    ],
)
def test_every_failure_says_why(places, capsys, changes, reason):
    out, marker = places
    assert not qualify(out, steps(out, **changes), marker, FIXTURES, TOOL)
    assert reason in status(out)["failure"] and reason in capsys.readouterr().err
    with pytest.raises(SpeechError, match="did not qualify"):
        tool_entry(out)
