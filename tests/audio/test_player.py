"""--play, with stubs in the place of the programs."""

import numpy as np
import pytest
from support import wait_for

from kitten_speech.audio.player import PIPE_PLAYERS, Player, find_player
from kitten_speech.audio.wav import header, pcm16, wav
from kitten_speech.errors import SpeechError

pytestmark = pytest.mark.unit

PIECES = [np.full(size, size / 1e6, "f4") for size in (10, 100_000, 7, 50_000, 3)]  # more than a pipe holds


@pytest.fixture
def stub(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)

    def write(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return write


def play_all():
    with Player(find_player(), 16000) as player:
        for piece in PIECES:
            player.play(piece)
        player.finish()


@pytest.mark.parametrize("name", PIPE_PLAYERS)
def test_one_process_gets_each_piece_as_it_comes(stub, tmp_path, name):
    stub("afplay", "exit 1")
    stub(name, 'echo "$@" >> runs; exec cat > played')
    start, played = header(16000) if name == "pw-play" else b"", tmp_path / "played"
    with Player(find_player(), 16000) as player:
        player.play(PIECES[0])
        wait_for(lambda: played.exists() and played.read_bytes() == start + pcm16(PIECES[0]), 60)
        for piece in PIECES[1:]:
            player.play(piece)
        player.finish()
    assert played.read_bytes() == start + pcm16(np.concatenate(PIECES))
    [arguments] = (tmp_path / "runs").read_text().splitlines()
    assert start or "16000" in arguments


def test_afplay_gets_one_whole_file(stub, tmp_path):
    stub("afplay", 'cat "$1" >> played')
    play_all()
    assert (tmp_path / "played").read_bytes() == wav(np.concatenate(PIECES), 16000)


@pytest.mark.parametrize("name", ["aplay", "afplay"])
def test_a_players_failure_is_reported_with_its_own_words(stub, name):
    stub(name, "echo no sound card >&2; exit 1")
    with pytest.raises(SpeechError, match=f"{name} could not play the audio: no sound card"):
        play_all()


def test_leaving_early_stops_a_player_that_reads_nothing(stub):
    stub("aplay", "exec sleep 600")
    with Player(find_player(), 16000) as player:
        player.play(PIECES[1])
    assert player._process.returncode == -9


def test_without_a_player_the_programs_are_named(stub):
    with pytest.raises(SpeechError, match=r"paplay, .*afplay"):
        find_player()
