"""Running the server as a service: its variables, the systemd unit and the container files."""

import re
import subprocess

import pytest
import yaml
from serving import serving
from support import CLI, PROJECT, program, run_cli


def test_serves_flags_may_come_from_variables(small_models, hi, monkeypatch):
    variables = {"MODEL": "piper", "WEIGHTS": small_models, "THREADS": 2, "STREAM_BY_DEFAULT": "true", "IDLE": ""}
    variables |= {"ALLOW_HOST": "one.example, two.example", "PORT": 1}  # the flag --port 0 overrides this
    for name, value in variables.items():
        monkeypatch.setenv(f"KITTEN_SPEECH_{name}", str(value))
    with serving() as server:
        reply = server.speak(response_format="wav", stream=None)
        assert ("content-length" in reply.headers, server.speak(stream=False).content) == (False, hi)
        statuses = [
            server.http.get("/health", headers={"Host": f"{n}.example"}).status_code for n in ("one", "two", "x")
        ]
        assert (statuses, server.url.endswith(":1")) == ([200, 200, 403], False)


def test_a_wrong_variable_is_named():
    done = run_cli("serve", env={"KITTEN_SPEECH_QUEUE": "many"})
    assert (done.returncode, "KITTEN_SPEECH_QUEUE" in done.err) == (2, True)


@pytest.mark.slow
def test_systemd_accepts_the_unit(tmp_path):
    unit = (PROJECT / "deploy/kitten-speech.service").read_text()
    (tmp_path / "kitten-speech.service").write_text(re.sub(r"(?<=ExecStart=)\S+", str(CLI), unit))
    command = [program("systemd-analyze"), "verify", "--man=no", tmp_path / "kitten-speech.service"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "kitten-speech" in done.stderr) == (0, False), done.stderr


def test_each_compose_service_builds_a_stage_of_the_dockerfile():
    stages = re.findall(r"(?m)^FROM \S+ AS (\S+)", (PROJECT / "Dockerfile").read_text())
    services = yaml.safe_load((PROJECT / "compose.yaml").read_text())["services"].values()
    assert {service["build"]["target"] for service in services} <= set(stages)
