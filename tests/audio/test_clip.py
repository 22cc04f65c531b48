"""A recording to clone."""

import av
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


def test_an_mp3_of_varying_bit_rate_without_a_length_header_is_read_to_its_end(tmp_path):
    loud = np.random.default_rng(0).normal(0, 0.3, 24000)
    quiet = 0.05 * np.sin(np.arange(20 * 24000) / 10)
    with av.open(tmp_path / "clip.mp3", "w", container_options={"write_xing": "0"}) as container:
        stream = container.add_stream("mp3", 24000, {"abr": "1"}, layout="mono", bit_rate=64000)
        frame = av.AudioFrame.from_ndarray(np.concatenate([loud, quiet]).astype("f4")[None], "flt", "mono")
        frame.rate = 24000
        container.mux([*stream.encode(frame), *stream.encode()])
    with usable_clip(tmp_path / "clip.mp3", "clip") as usable:
        assert soundfile.info(usable).duration == pytest.approx(21, abs=0.2)


@pytest.mark.parametrize("name", ["aac", "mp3", "flac", "opus", "wav"])
def test_a_clip_that_was_cut_off_gives_the_audio_that_it_has(tmp_path, name):
    data = encode_pcm(noise(12)[44:], name, 24000)
    (tmp_path / "clip").write_bytes(data[: len(data) * 3 // 4 + 1])
    with usable_clip(tmp_path / "clip", "clip") as usable:
        assert soundfile.info(usable).duration == pytest.approx(9, abs=1.1)


def test_a_wav_gives_the_samples_that_kittenml_reads(tmp_path):
    stereo = np.random.default_rng(0).normal(0, 0.1, (6 * 44100, 2))
    soundfile.write(tmp_path / "clip.wav", stereo, 44100, "PCM_24")
    with usable_clip(tmp_path / "clip.wav", "clip") as usable:
        wanted = soundfile.read(tmp_path / "clip.wav", dtype="float32")[0].mean(1)
        assert np.array_equal(soundfile.read(usable, dtype="float32")[0], wanted)
