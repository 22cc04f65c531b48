"""Plays audio through one run of a program that the system already has.

Of the libraries, PyAV's Linux wheels reach only ALSA and OSS, and sounddevice needs the system's PortAudio there.
"""

import shutil
import subprocess
import tempfile
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import IO

from kitten_speech.audio.wav import HEADER_BYTES, Samples, header, pcm16
from kitten_speech.errors import SpeechError

# Each reads standard input, with a buffer so small that it starts on a stream's first piece.
PIPE_PLAYERS = {
    "paplay": "--raw --format=s16le --rate={rate} --channels=1 --latency-msec=200",
    "pw-play": "/dev/stdin",  # as WAV, since its versions differ in what they take - for
    "aplay": "-q -t raw -f S16_LE -r {rate} -c 1 --buffer-time=200000",
    "ffplay": "-nodisp -autoexit -loglevel error -probesize 32 -f s16le -sample_rate {rate} -i pipe:0",
    "play": "-q -t raw -e signed-integer -b 16 -L -r {rate} -c 1 -",
}
FILE_PLAYER = "afplay"  # macOS's, which cannot read a pipe, and so starts when the audio is whole
AHEAD = 3  # pieces that may wait, so that a book does not pile up in memory


def find_player() -> str:
    programs = [*PIPE_PLAYERS, FILE_PLAYER]
    for program in filter(shutil.which, programs):
        return program
    raise SpeechError(f"--play needs one of these programs: {', '.join(programs)}.")


class Player(ExitStack):
    """Plays each piece while the next is made. A failure is kept for `finish`, so that it costs no file.

    Leaving the `with` block stops the sound.
    """

    def __init__(self, program: str, rate: int) -> None:
        super().__init__()
        self._program, self._rate = program, rate
        self._messages = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._thread = self.enter_context(ThreadPoolExecutor(1))
        self._waiting: deque[Future[None]] = deque()
        self._sink: IO[bytes]
        if program == FILE_PLAYER:
            self._sink = self.enter_context(tempfile.NamedTemporaryFile(suffix=".wav"))  # noqa: SIM115
        else:
            self._start(PIPE_PLAYERS[program].format(rate=rate).split())
            assert self._process.stdin is not None
            self._sink = self._process.stdin
        if program in ("pw-play", FILE_PLAYER):
            self._write(header(rate))

    def play(self, samples: Samples) -> None:
        self._waiting.append(self._thread.submit(self._write, pcm16(samples)))
        if len(self._waiting) > AHEAD:
            self._waiting.popleft().result()

    def finish(self) -> None:
        """Wait until all has been played."""
        while self._waiting:
            self._waiting.popleft().result()
        if self._program == FILE_PLAYER:
            size = self._sink.tell() - HEADER_BYTES
            self._sink.seek(0)
            self._write(header(self._rate, size))
            self._start([self._sink.name])
        else:
            self._close_pipe()
        if self._process.wait():
            self._messages.seek(0)
            message = self._messages.read().decode(errors="replace").strip()[-300:]
            cause = message or f"status {self._process.returncode}"
            raise SpeechError(f"{self._program} could not play the audio: {cause}")

    def _start(self, arguments: list[str]) -> None:
        command = [self._program, *arguments]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=self._messages, stderr=self._messages)
        self.callback(self._stop)

    def _stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._thread.shutdown(cancel_futures=True)
        self._close_pipe()

    def _close_pipe(self) -> None:
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.close()

    def _write(self, data: bytes) -> None:
        with suppress(BrokenPipeError):  # the program has ended, and its status tells why
            self._sink.write(data)
            self._sink.flush()
