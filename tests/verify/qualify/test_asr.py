"""asr_check.py on real speech from Piper."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from support import CLIP_TEXT, PROJECT

from kitten_speech.audio.wav import wav
from kitten_speech.verify.qualify import asr

FIXTURE = {"input": f"[joyful] {CLIP_TEXT}"}


def failures(whisper, reference, ours):
    return [name for name, passed, _ in asr.compare(whisper.transcribe, FIXTURE, {}, [(reference, ours)]) if not passed]


def test_a_text_of_fillers_has_no_words_to_get_wrong(tmp_path):
    take = tmp_path / "take.wav"
    take.write_bytes(wav(np.full(8000, 0.1, np.float32), 8000))
    verdicts = asr.compare(lambda path, language: "Hmm.", {"input": "Hmm."}, {}, [(take, take)])
    assert [passed for _, passed, _ in verdicts] == [True] * 4


@pytest.mark.parametrize(("misheard", "passes"), [(2, True), (3, False)])
def test_the_medians_of_several_takes_decide(tmp_path, misheard, passes):
    good, bad = tmp_path / "good.wav", tmp_path / "bad.wav"
    good.write_bytes(wav(np.full(8000, 0.1, np.float32), 8000))
    bad.write_bytes(wav(np.zeros(4000, np.float32), 8000))
    takes = [(good, bad)] * misheard + [(good, good)] * (5 - misheard)
    verdicts = asr.compare(lambda path, language: CLIP_TEXT if path == good else "", FIXTURE, {}, takes)
    assert [passed for _, passed, _ in verdicts] == [True, passes, passes, passes]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CLIP_TEXT, []),
        (CLIP_TEXT.replace("old ", "").replace(" slowly", "").replace("the ships", "ships"), ["words"]),
        (CLIP_TEXT + " [pause:4s]", ["duration", "silence"]),
    ],
    ids=["another take", "words missing", "a long silence"],
)
def test_what_passes_and_what_fails(piper, whisper, clip, tmp_path, text, expected):
    piper.speak(text, seed=2).save(tmp_path / "ours.wav")
    assert failures(whisper, clip, tmp_path / "ours.wav") == expected


@pytest.mark.slow
@pytest.mark.parametrize(("heard", "status"), [(CLIP_TEXT, 0), ("noise", 1)])
def test_the_script_through_a_daemon(clip, tmp_path, heard, status):
    class Daemon(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200 if self.path == "/v1/audio/transcriptions" and clip.read_bytes() in body else 400)
            self.end_headers()
            self.wfile.write(json.dumps({"text": heard}).encode())

    for side in ("reference", "worker"):
        (tmp_path / side).mkdir()
        (tmp_path / side / "A.wav").symlink_to(clip)
    (tmp_path / "texts.json").write_text(json.dumps({"A": FIXTURE}))
    with HTTPServer(("127.0.0.1", 0), Daemon) as daemon:
        threading.Thread(target=daemon.serve_forever, args=(0.01,), daemon=True).start()
        flags = ["--fixtures", tmp_path / "texts.json", "--url", f"http://127.0.0.1:{daemon.server_port}"]
        done = subprocess.run(
            [sys.executable, PROJECT / "asr_check.py", tmp_path, *flags], capture_output=True, text=True
        )
        daemon.shutdown()
    assert done.returncode == status, done.stderr
    assert ("First failure: A asr: the reference's words" in done.stdout) is bool(status)
