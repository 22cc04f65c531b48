"""Plays audio through a program that the system already has."""

import shutil
import subprocess
import tempfile

from kitten_speech.audio.wav import Samples, wav
from kitten_speech.errors import SpeechError

PLAYERS = ("paplay", "pw-play", "afplay", "aplay -q", "ffplay -nodisp -autoexit -loglevel error", "play -q")


def find() -> list[str]:
    commands = [player.split() for player in PLAYERS]
    for command in commands:
        if shutil.which(command[0]):
            return command
    raise SpeechError(f"--play needs one of these programs: {', '.join(command[0] for command in commands)}.")


def play(command: list[str], samples: Samples, rate: int) -> None:
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        file.write(wav(samples, rate))
        file.flush()
        done = subprocess.run([*command, file.name], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise SpeechError(f"{command[0]} could not play the audio: {done.stderr.strip()[-300:]}")
