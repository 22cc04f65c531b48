"""What a worker prepares before its first request."""

import json

import pytest
from support import PIPER, tool

from kitten_speech.text.pronounce import data_files, homographs, names
from kitten_speech.worker import commands

PRONUNCIATION_DATA = (data_files.word_classes, homographs.trained_weights, names._lines)


@pytest.mark.parametrize("keep_loaded", [False, True])
def test_a_tool_that_is_kept_reads_the_pronunciation_data_as_it_loads(small_models, keep_loaded):
    for read in PRONUNCIATION_DATA:
        read.cache_clear()
    commands.load(json.dumps(tool(small_models, **PIPER, text="clean") | {"keep_loaded": keep_loaded}))
    assert [read.cache_info().currsize for read in PRONUNCIATION_DATA] == [keep_loaded] * 3
