"""A script that the voice cannot speak, at each entry point."""

import pytest
from serving import audio_of, kinds
from support import run_cli

from kitten_speech.text.pronounce.foreign import LEFT_OUT

CHINESE = "今天天气很好，我们去公园。"
LIVE = {"seed": 1, "response_format": "pcm", "stream_audio": True, "split_granularity": "sentence"}


@pytest.mark.parametrize("fields", [{}, {"stream_format": "sse"}])
def test_http_refuses_it_and_names_a_voice(server, fields):
    reply = server.speak(input=CHINESE, **fields)
    assert reply.status_code == 400
    assert "voice Chinese of the model kitten-tts-2" in reply.text


def test_http_names_what_it_left_out(server, hi):
    reply = server.speak(input="Hi (你好).")
    assert (reply.content, reply.headers["x-ignored"]) == (hi, "foreign_words")
    assert "你好" not in server.log()


def test_a_websocket_judges_the_whole_reply(server, hi):
    with server.websocket(**LIVE) as connection:
        connection.say("你好。Hi.")
        messages = connection.until("session.done")
        assert (audio_of(messages), messages[0]["ignored"]) == (hi, ["foreign_words"])
        connection.say(CHINESE)
        assert kinds(connection.until("session.done")) == ["error", "session.done"]


@pytest.mark.parametrize("command", [["say", "-f", "a.txt"], ["book", "a.txt"], ["batch", ".", "-o", "out"]])
def test_a_command_refuses_it_before_a_download(command, tmp_path):
    (tmp_path / "a.txt").write_text(CHINESE)
    offline = {"XDG_CACHE_HOME": str(tmp_path / ".cache"), "HF_HUB_OFFLINE": "1"}
    done = run_cli(*command, "--model", "kokoro", cwd=tmp_path, env=offline)
    assert done.returncode == 2
    assert "Chinese script" in done.err


def test_a_book_is_judged_as_a_whole(small_models, tmp_path):
    (tmp_path / "a.md").write_text(f"# One\n\nIt was a dark and very stormy night.\n\n# 二\n\n{CHINESE}")
    done = run_cli("book", "a.md", "--model", "piper", "--weights", small_models, cwd=tmp_path)
    assert done.returncode == 0, done.err
    assert done.err.count(LEFT_OUT) == 1
    assert "2 spoken" in done.err
