"""Which files `standin` replaces."""

import pytest
from commands import contents, run_here

from kitten_speech.hub.pins import Pins
from kitten_speech.verify import catalog
from kitten_speech.verify.standin_pins import write_standin_pins


def write_standin(folder, model, size):
    (folder / model).mkdir(exist_ok=True)
    (folder / model / "weights").write_text(size)
    write_standin_pins(folder, [model])


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.setattr(catalog, "write_standin", lambda family, *arguments: write_standin(*arguments))
    return lambda *flags: run_here("standin", ".", *flags, cwd=tmp_path)


@pytest.mark.parametrize("has_a_ledger", [True, False])
def test_an_earlier_standin_is_replaced_but_not_weights_that_were_put_there(build, tmp_path, has_a_ledger):
    def build_the_first():
        if has_a_ledger:
            assert build().status == 0
        else:
            (tmp_path / ".standin").touch()
            (tmp_path / ".standin.written").unlink(missing_ok=True)
            write_standin(tmp_path, "kitten-tts-2", "tiny")

    weights = tmp_path / "kitten-tts-2/weights"
    build_the_first()
    assert (build("--size", "full").status, weights.read_text()) == (0, "full")
    assert not Pins.read(tmp_path / "pins.json").problems(tmp_path, verify="sha256")

    build_the_first()
    weights.write_text("real")
    before = contents(tmp_path)
    assert (build().status, contents(tmp_path)) == (2, before)
