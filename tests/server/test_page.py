"""The page, in Chromium."""

import os
import subprocess
from pathlib import Path

import av
import pytest
from playwright.sync_api import expect, sync_playwright
from serving import serving
from support import decode_audio, program, read_pcm

from kitten_speech.audio.wav import pcm16

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("page")]
LONG = "The road went on over the hills, and nobody knew where it would end. " * 200
# Counts the sources of sound: the audio elements that play, and the open audio contexts.
SPY = """
    const contexts = [];
    window.AudioContext = class extends AudioContext { constructor(...all) { super(...all); contexts.push(this); } };
    window.sounding = () => contexts.filter((each) => each.state !== "closed").length
        + [...document.querySelectorAll("audio")].filter((each) => !each.paused).length;
"""
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser(clip):
    microphone = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    arguments = [*microphone, f"--use-file-for-fake-audio-capture={clip}"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=arguments)


@pytest.fixture
def page(browser):
    """No test may raise an error in a script, or load anything from elsewhere."""
    with browser.new_context() as context:
        page, errors, asked = context.new_page(), [], []
        page.add_init_script(SPY)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: asked.append(request.url))
        yield page
    assert not errors
    assert all(url.startswith(("http://127.0.0.1:", "blob:", "data:")) for url in asked)


def visit(page, server):
    page.goto(server.url)
    expect(page.locator("#voice option").first).to_be_attached()


def speak(page, text, until="RTF"):
    page.get_by_label("Text").fill(text)
    page.get_by_role("button", name="Speak", exact=True).click()
    expect(page.locator("#status")).to_contain_text(until)


def download(page, kind="WAV"):
    with page.expect_download() as started:
        page.get_by_text(f"Download {kind}").click()
    return started.value.suggested_filename, Path(started.value.path())


def wait_until_sounding(page, count):
    for _ in range(100):
        if page.evaluate("sounding()") == count:
            return
        page.wait_for_timeout(50)
    pytest.fail(f"{page.evaluate('sounding()')} sources of sound")


def test_it_gives_the_servers_audio_in_the_chosen_format(page, server, piper):
    visit(page, server)
    page.get_by_label("Seed").fill(str(2**64 - 1))
    page.get_by_label("Speed").fill("1.33")
    speak(page, "[pause:1s] Hi, Zoë!")
    name, path = download(page)
    expected = pcm16(piper.speak("[pause:1s] Hi, Zoë!", seed=2**64 - 1, speed=1.33).samples)
    assert (name, read_pcm(path).tobytes()) == ("hi-zoë.wav", expected)
    page.get_by_label("Format").select_option("flac")
    assert decode_audio(download(page, "FLAC")[1].read_bytes()).tobytes() == expected
    page.get_by_label("Format").select_option("mp3")
    with av.open(download(page, "MP3")[1]) as file:
        assert file.format.name == "mp3"


def test_after_a_stop_or_an_error_the_download_is_never_an_earlier_texts(page, server):
    visit(page, server)
    speak(page, "Hi.")
    speak(page, LONG, until="% of the text")
    expect(page.get_by_role("progressbar")).to_be_visible()
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#status")).to_contain_text("Stopped after")
    name, path = download(page)
    assert (name, len(read_pcm(path)) > 24000) == ("the-road-went-on-over-the.wav", True)
    speak(page, "Hi. [pause:61s]", until="too long")
    expect(page.locator("#download")).to_be_hidden()


def test_a_long_text_is_spoken_whole_and_its_words_are_marked(page, server):
    visit(page, server)
    text = f"[sad] 😀 First **bold** $5 word.\n\n{'-' * 3000}\n\n<!-- Middle --> 😀 ﬁne.\n\n{'-' * 3000}\n\nAt the very [last](http://last.example)."
    page.evaluate("""() => {
        window.marked = [];
        const note = () => marked.push(document.querySelector("mark")?.textContent);
        new MutationObserver(note).observe(document.getElementById("reading"), { childList: true });
    }""")
    page.get_by_label("Speed").fill("0.6")
    speak(page, text)
    expect(page.get_by_role("button", name="Stop")).to_be_disabled()
    marked = list(filter(None, page.evaluate("marked")))
    words = iter(["First", "bold", "$5", "word.", "ﬁne.", "At", "the", "very", "last"])
    assert all(word in words for word in marked)  # in order. A busy machine may miss a short one
    assert {"$5", "ﬁne.", "last"} <= set(marked)
    speak(page, "a" * 100_001, until="kitten-speech book")


def test_a_long_text_is_one_job_and_sounds_as_it_does_in_python(page, server, piper):
    visit(page, server)
    text = f"<think>{LONG}</think>\n\n[The end](http://a.example)."
    page.get_by_label("Seed").fill("1")
    with page.expect_request("**/speech") as sent:
        speak(page, text)
    assert sent.value.post_data_json["input"] == text
    assert read_pcm(download(page)[1]).tobytes() == pcm16(piper.speak(text, seed=1).samples)


def test_one_voice_plays_at_a_time_and_stop_keeps_the_seed(page, server):
    visit(page, server)
    speak(page, "Hi. [pause:30s] There.")
    status = page.locator("#status").inner_text()
    page.evaluate("document.getElementById('replay').play()")
    wait_until_sounding(page, 1)
    page.get_by_role("button", name="Stop").click()
    wait_until_sounding(page, 0)
    assert page.locator("#status").inner_text() == status
    page.get_by_role("button", name="Keep the last seed").click()
    assert f"Seed {page.get_by_label('Seed').input_value()}." in status
    page.evaluate("document.getElementById('replay').play()")
    speak(page, "Again. [pause:30s] There.")
    wait_until_sounding(page, 1)


def test_a_reload_keeps_the_text_and_the_settings(page, server):
    visit(page, server)
    values = {"Text": "Kept <b>.", "Speed": "1.33", "Seed": "7"}
    for label, value in values.items():
        page.get_by_label(label).fill(value)
    page.get_by_label("Format").select_option("opus")
    visit(page, server)
    for label, value in (values | {"Format": "opus"}).items():
        expect(page.get_by_label(label)).to_have_value(value)


def test_keys_crashes_and_a_stopped_server_are_explained(page, small_models, tmp_path):
    status = page.locator("#status")
    with serving("--model", "piper", "--weights", small_models, "--api-key", "secret") as server:
        page.goto(server.url)
        expect(status).to_contain_text("needs its API key")
        for key, line in (("wrong", "refused this API key"), ("ключ", "refused this API key"), ("secret", "")):
            page.get_by_label("API key").fill(key)
            page.get_by_label("API key").press("Enter")
            expect(status).to_contain_text(line)
        expect(page.get_by_label("Model")).to_have_value("piper")
        expect(status).to_be_empty()
        assert " speech_" not in server.log()  # Enter has not started to speak

        page.get_by_label("Text").fill("It's $(touch x) `here`!")
        page.get_by_text("as a curl command").click()
        expect(page.locator("#curl")).to_contain_text("touch x")
        command = page.locator("#curl").inner_text()
        environment = os.environ | {"KITTEN_SPEECH_API_KEY": "secret", "no_proxy": "*"}
        subprocess.run(["sh", "-c", command], cwd=tmp_path, env=environment, check=True, capture_output=True)
        [written] = tmp_path.iterdir()
        assert ("secret" in command, written.name, len(read_pcm(written)) > 0) == (False, "it-s-touch-x-here.wav", True)

        speak(page, LONG, until="% of the text")
        server.workers()[0].kill()
        expect(status).to_contain_text("send the request again")
        expect(page.get_by_role("alert")).to_contain_text("not whole")
        assert download(page)[0].startswith("the-road")

        speak(page, LONG, until="% of the text")
        server.process.kill()
        expect(status).to_contain_text("broke off")
        speak(page, "Hi.", until="does not answer")


def test_emotions_go_before_their_sentence_and_undo_takes_them_back(page, standin):
    with serving("--weights", standin, "--device", "cpu") as server:
        visit(page, server)
        text = page.get_by_label("Text")
        text.fill("Hello. Dr. Lee won!")
        for tag in ("[sad]", "[joyful]", "<laugh>"):
            page.get_by_role("button", name=tag).click()
        expect(text).to_have_value("Hello. [joyful] Dr. Lee won! <laugh> ")
        text.press("Control+z")
        text.press("Control+z")
        expect(text).to_have_value("Hello. [sad] Dr. Lee won!")

        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_cloning_instructions_and_sampling(page, breeze_standin, clip, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    with serving("--model", "breeze-tts-2", "--weights", breeze_standin, "--device", "cpu") as server:
        visit(page, server)
        for name in ("Filed", "Heard"):
            page.get_by_role("button", name="Clone a voice").click()
            if name == "Filed":
                page.get_by_label("Recording", exact=True).set_input_files(clip)
            else:
                page.get_by_role("button", name="Use the microphone").click()
                page.wait_for_timeout(7000)
                page.get_by_role("button", name="End the recording").click()
            page.get_by_label("Name").fill(name)
            page.get_by_label("Transcript").fill("Some words.")
            page.get_by_role("button", name="Save").click()
            expect(page.locator("#clone-status")).to_be_empty()  # nothing is sent without consent
            page.get_by_label("has agreed").check()
            page.get_by_role("button", name="Save").click()
            expect(page.locator("#voice")).to_have_value(name)

        page.get_by_label("Instructions").fill("Slowly.")
        page.get_by_text("Sampling").click()
        page.get_by_label("Max tokens").fill("1")
        page.get_by_label("Temperature").fill("2")
        page.get_by_label("Seed").fill("1")
        with page.expect_request("**/speech") as sent:
            speak(page, "Hi there.")
        assert (
            sent.value.post_data_json.items() >= {"voice": "Heard", "instructions": "Slowly.", "max_tokens": 1}.items()
        )
        expect(page.get_by_role("alert")).to_contain_text("cut short")

        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Remove this voice").click()
        expect(page.locator("#voice option")).to_have_text(["new", "Filed"])


def test_the_api_reference_needs_no_internet(page, server):
    page.goto(f"{server.url}/docs")
    expect(page.get_by_text("Create Speech")).to_be_visible()
