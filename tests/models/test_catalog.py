"""Options that no family has."""

import pytest
from support import SHORT, start_worker

from kitten_speech import Speaker, SpeechError
from kitten_speech.errors import LoadError
from kitten_speech.models.catalog import parse_options

SLIPS = {
    "thread": "threads",
    "devcie": "device",
    "Device": "device",
    "txet": "text",
    "voice": "voices",
    "lm-decode": "lm_decode",
    "lm_decoder": "lm_decode",
    "audio_decoed": "audio_decode",
    "maxInputChars": "max_input_chars",
    "stream_policies": "stream_policy",
    "defualt_preset": "default_preset",
    "instruction": "instructions",
    "normalise": "normalize",
    "cleantext": "clean_text",
}
# Keys that LocalRouter has for other tools, and some that it might gain.
OTHERS = (
    "languages max_audio_s voices_dir reference_working_bytes ready_timeout_s assets resident_mb steps default_size"
)
OTHERS += " default_language default_speed stream_format max_output_chars max_input_bytes sample_rate model_id"


@pytest.mark.parametrize("key", SLIPS)
def test_a_misspelt_option_is_refused(key):
    with pytest.raises(LoadError, match=f"Did you mean {SLIPS[key]}\\?"):
        parse_options({key: 1})


@pytest.mark.parametrize("key", OTHERS.split())
def test_any_other_key_is_logged_and_changes_nothing(key, caplog):
    assert parse_options({key: {"any": ["value"]}}) == parse_options({})
    assert [key in message for message in caplog.messages] == [True]


def test_a_worker_loads_with_the_daemons_keys_and_logs_the_unknown_one(small_models, tmp_path):
    options = {"instructions": "[{s}] ", "default_preset": "", "clone_working_bytes": 1, "languages": ["en"]}
    with start_worker(small_models, model="piper", **options) as worker:
        assert worker.generate(SHORT, tmp_path)["ok"]
        assert worker.log().splitlines() == ["kitten-speech has no option 'languages', and ignores it."]


def test_the_python_api_refuses_any_unknown_option(small_models):
    with pytest.raises(SpeechError, match="unknown option 'languages'"):
        Speaker("piper", weights=small_models, languages=["en"])
