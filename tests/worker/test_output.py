"""A streamed job writes in place, and must still leave its folder as it was if it fails."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from support import PIPER, start_worker

from kitten_speech.core.job import Cancelled, Job
from kitten_speech.errors import SpeechError
from kitten_speech.worker.output import write_speech
from kitten_speech.worker.protocol import within_daemons_limits


class Stream:
    request = SimpleNamespace(stream=True, word_timestamps=False)
    sample_rate = 24000
    words = None

    def __init__(self, at_the_end):
        self.at_the_end = at_the_end

    def __iter__(self):
        yield from np.ones((2, 10), "f4")
        self.at_the_end()


def test_each_piece_is_reported_and_the_older_file_goes(tmp_path):
    (tmp_path / "speech.wav").write_bytes(b"older")
    sizes = []
    write_speech(Stream(lambda: None), tmp_path, Job(), keep_float=False, on_audio=sizes.append)
    assert (sizes, [path.stat().st_size for path in tmp_path.iterdir()]) == ([20, 40], [84])


def test_a_cancel_puts_the_older_file_back(tmp_path):
    (tmp_path / "speech.wav").write_bytes(b"older")
    job = Job()
    with pytest.raises(Cancelled):
        write_speech(Stream(job.cancel), tmp_path, job, keep_float=False, on_audio=int)
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("speech.wav", b"older")]


def test_a_folder_that_vanishes_fails_the_job(tmp_path):
    with pytest.raises(SpeechError, match="cannot write"):
        write_speech(Stream(lambda: shutil.rmtree(tmp_path)), tmp_path, Job(), keep_float=False, on_audio=int)


@pytest.mark.parametrize(("first", "kept"), [("123", 73), ("1234", 73), ("12345", 72)])
def test_segments_of_over_512_bytes_lose_whole_offsets(first, kept):
    offsets = [first, *["100000"] * 98]
    assert (
        within_daemons_limits({"segments": f"100;{','.join(offsets)}"})["segments"] == f"100;{','.join(offsets[:kept])}"
    )


@pytest.mark.thorough
def test_segments_keep_their_count_and_the_offsets_that_fit_the_daemon(small_models, tmp_path):
    request = {"input": " [pause:0.1s] ".join(["Oh."] * 90), "seed": 1}
    replies = []
    for concurrency in (1, 2):  # the second multiplexes, as for our own server
        with start_worker(small_models, **PIPER, text="clean", concurrency=concurrency) as worker:
            replies.append(worker.generate(request, tmp_path)["segments"])
    cut, whole = replies
    assert whole.startswith("90;") and whole.count(",") == 88
    assert 500 < len(cut) <= 512 and whole.startswith(f"{cut},")
