"""Plays audio through a program that the system already has.

Of the libraries, PyAV's Linux wheels reach only ALSA and OSS, and sounddevice needs the system's PortAudio there.
"""

import shutil
import subprocess
import tempfile
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

from kitten_speech.audio.wav import Samples, wav
from kitten_speech.errors import SpeechError

PLAYERS = ("paplay", "pw-play", "afplay", "aplay -q", "ffplay -nodisp -autoexit -loglevel error", "play -q")
AHEAD = 3  # pieces that may wait, so that a book does not pile up in memory


class Player:
    """Plays each piece while the next is made. A failure is kept for `finish`, so that it costs no file."""

    def __init__(self) -> None:
        commands = [player.split() for player in PLAYERS]
        found = [command for command in commands if shutil.which(command[0])]
        if not found:
            raise SpeechError(f"--play needs one of these programs: {', '.join(each[0] for each in commands)}.")
        self._command = found[0]
        self._thread = ThreadPoolExecutor(1)
        self._failure = ""
        self._waiting: deque[Future[None]] = deque()

    def play(self, samples: Samples, rate: int) -> None:
        self._waiting.append(self._thread.submit(self._run, wav(samples, rate)))
        if len(self._waiting) > AHEAD:
            self._waiting.popleft().result()

    def finish(self) -> None:
        while self._waiting:
            self._waiting.popleft().result()
        if self._failure:
            raise SpeechError(self._failure)

    def _run(self, data: bytes) -> None:
        if self._failure:
            return
        with tempfile.NamedTemporaryFile(suffix=".wav") as file:
            file.write(data)
            file.flush()
            done = subprocess.run([*self._command, file.name], stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip()[-300:] or f"status {done.returncode}"
            self._failure = f"{self._command[0]} could not play the audio: {cause}"
