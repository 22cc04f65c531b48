"""A recognizer listens to Piper and Kokoro, with their real weights."""

import pytest
from support import (
    FIXTURES,
    start_worker,
)

from kitten_speech.qualify.asr import word_errors

NUMBERS = "We sold 25 tickets on March 3 for $12.50 each, about 40% more than in 2019."
THREE_CHUNKS = FIXTURES["F5"]["input"] + (
    " The next morning the sun rose over a quiet town, and the baker opened his doors early. Children walked to school"
    " along the river, while their parents waited for the bus. By noon the market was full of people buying apples,"
    " bread and fresh fish."
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "voices"), [("piper", ["", ""]), pytest.param("kokoro", ["bf_emma", ""], marks=pytest.mark.thorough)]
)
def test_whisper_understands_what_the_worker_wrote(request, small_models, whisper, tmp_path, model, voices):
    if model == "kokoro":
        request.getfixturevalue("kokoro_weights")
    errors = words = 0
    with start_worker(small_models, model=model) as worker:
        for text, voice, segments in zip((NUMBERS, THREE_CHUNKS), voices, "13", strict=True):
            assert worker.generate({"input": text, "voice": voice, "seed": 1}, tmp_path)["segments"][0] == segments
            heard = whisper.transcribe(tmp_path / "speech.wav", "en")
            wrong, count = word_errors(text, heard)
            errors, words = errors + wrong, words + count
            print(f"{model}: {wrong} errors in {count} words: {heard}")
            assert wrong <= 0.2 * count
            assert heard.rstrip(".").endswith(text.rstrip(".").split()[-1])  # the final word is whole
    assert errors / words < 0.1
