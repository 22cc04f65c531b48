"""The manual's links lead somewhere, its commands exist, and those that can run here do."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import sample_books
import typer
from support import CLI, CLIP_TEXT, PROJECT

from kitten_speech.cli import app

PAGES = [PROJECT / "README.md", PROJECT / "KITTEN-TTS2.md", *sorted(PROJECT.glob("docs/*.md"))]
# Other tests run these kinds on smaller inputs, or on a mock hub.
NEEDS_MORE = re.compile(
    r"run\.sh (fetch|bench|standin|serve|mcp)\b|--(all|ray|play|weights)\b|de_DE-|FrenchTeacher|/srv/"
)
# Stands in for run.sh. It adds the tests' weights of the model that the command would choose.
RUN_SH = """#!/bin/sh
case "$*" in
  *--remove*) exec {cli} "$@" ;;
  *piper*) weights={small_models} ;;
  *kokoro*|*af_*) weights={kokoro_weights} ;;
  *pocket-tts*) weights={pocket_standin} ;;
  *kyutai-tts*) weights={kyutai_standin} ;;
  *breeze-tts*) weights={breeze_standin} ;;
  *) weights={standin} ;;
esac
exec {cli} "$@" --weights "$weights"
"""


def code_blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def shell_lines(page):
    return [line for block in code_blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines()]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_command_and_flag_exists():
    commands = typer.main.get_command(app).commands
    lines = [line.partition("./run.sh ")[2] for page in PAGES for line in shell_lines(page) if "./run.sh " in line]
    assert len(lines) > 40
    for line in lines:
        name, *arguments = shlex.split(line.partition(" | ")[0], comments=True)
        commands[name].make_context(name, arguments)  # which raises for what it does not take


@pytest.mark.parametrize("page", ["recipes.md", "agents.md"])
def test_the_voice_agents_examples_get_audio(server, page):
    [example] = code_blocks(PROJECT / "docs" / page, "python")
    example = example.replace("localhost:8190", server.url.removeprefix("http://"))
    printed = subprocess.check_output([sys.executable, "-c", example], text=True, env=os.environ | {"no_proxy": "*"})
    assert sum(float(line.split()[0]) for line in printed.splitlines()) > 1


def runnable_lines(page):
    lines = [line for line in shell_lines(page) if "./run.sh " in line or line.startswith("echo ")]
    return [line for line in lines if not NEEDS_MORE.search(line)]


@pytest.mark.thorough
@pytest.mark.parametrize("page", list(filter(runnable_lines, PAGES)), ids=lambda page: page.name)
def test_a_pages_commands_run_in_their_order(page, clip, request, tmp_path):
    folders = {name: request.getfixturevalue(name) for name in re.findall(r"weights=\{(\w+)\}", RUN_SH)}
    programs = {"run.sh": RUN_SH.format(cli=CLI, **folders), "some-chat-model": "#!/bin/sh\necho Hi there."}
    for name, script in (programs | {"aplay": "#!/bin/sh\ncat >/dev/null"}).items():
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    inputs = {"book.md": "# Hi", "notes.md": "Hi.", "words.txt": "SQL = sequel", "lines.csv": "id,input\na,Hi."}
    for name, text in inputs.items():
        (tmp_path / name).write_text(text)
    sample_books.epub(tmp_path / "book.epub")
    shutil.copy(clip, tmp_path / "ada.m4a")
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "XDG_DATA_HOME": str(tmp_path)}
    for line in runnable_lines(page):
        line = line.replace("run.sh say", "run.sh say --seed 1")  # with some seeds, a stand-in stops at once
        if "run.sh clone" in line:
            # Nobody is here to answer its question, and the stand-in is silent if the transcript is too short.
            line = shlex.join([*shlex.split(line, comments=True), "--consent", "--transcript", CLIP_TEXT])
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", line], cwd=tmp_path, env=environment, capture_output=True
        )
        is_a_report = "doctor" in line and b"To do" in done.stdout  # such as a disk that is nearly full
        assert done.returncode == 0 or is_a_report, f"{line}\n{done.stderr.decode()}"
