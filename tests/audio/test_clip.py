"""A recording to clone."""

import numpy as np
import pytest
import soundfile
from support import read_pcm

from kitten_speech.audio.clip import usable_clip
from kitten_speech.audio.encode import encode_pcm
from kitten_speech.audio.wav import wav
from kitten_speech.errors import RequestError


@pytest.mark.parametrize("name", ["mp3", "opus", "aac", "flac", "stereo"])
def test_a_clip_in_any_common_form(clip, tmp_path, name):
    samples = read_pcm(clip)
    if name == "stereo":
        soundfile.write(tmp_path / "clip", np.stack([samples.repeat(2)] * 2, 1), 48000, "PCM_24", format="WAV")
    else:
        (tmp_path / "clip").write_bytes(encode_pcm(samples.tobytes(), name, 24000))
    with usable_clip(tmp_path / "clip", "clip") as usable:
        assert abs(soundfile.info(usable).duration - len(samples) / 24000) < 0.2


def noise(seconds):
    return wav(np.random.default_rng(0).normal(0, 0.1, seconds * 24000).astype("f4"), 24000)


BAD_CLIPS = {"silent": wav(np.full(240_000, 0.2, "f4"), 24000), "too short": noise(4), "longer than 30": noise(31)}


@pytest.mark.parametrize("message", [*BAD_CLIPS, "no audio", "cannot read"])
def test_a_bad_clip_is_refused(tmp_path, message):
    if message != "cannot read":
        (tmp_path / "clip").write_bytes(BAD_CLIPS.get(message, b"#EXTM3U\n#EXTINF:9,\nother.wav\n"))
    with pytest.raises(RequestError, match=message), usable_clip(tmp_path / "clip", "clip"):
        pass
