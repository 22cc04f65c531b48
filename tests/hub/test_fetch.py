import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from huggingface_hub import constants
from mock_hub import Hub, write_hub_cache, write_pins
from support import PROJECT, run_cli

from kitten_speech.core.job import Watcher
from kitten_speech.errors import FetchError, LoadError
from kitten_speech.hub import download
from kitten_speech.hub.fetch import fetch
from kitten_speech.hub.pins import Pins
from kitten_speech.models.kitten2.published import INFO, PINS

BIG = random.Random(0).randbytes(400_000)
FILES = {"lm/big.bin": BIG, "config.json": b"{}", "full": b"optional"}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with Hub(write_pins(tmp_path / "pins.json", "org/model", "model", FILES, extras=["full"])) as hub:
        template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
        monkeypatch.setattr(download, "RETRY_PAUSE_S", 0)
        hub.root, hub.pins = tmp_path / "root", tmp_path / "pins.json"
        hub.big = hub.root / "model/lm/big.bin"
        hub.fetch = lambda *extras: fetch(hub.root, INFO, Pins.read(hub.pins), extras, Watcher())
        yield hub


def test_fetches_the_default_set_once_and_extras_on_request(hub):
    assert hub.fetch() == 2
    assert hub.big.read_bytes() == BIG
    assert not (hub.root / "model/full").exists()
    assert hub.fetch() == 0
    assert hub.fetch("full") == 1
    assert len(hub.requests) == 3
    with pytest.raises(LoadError, match="no file for emb4"):
        hub.fetch("emb4")


def test_a_cut_connection_resumes_where_it_stopped(hub):
    hub.faults = ["cut", "cut", 503]
    hub.fetch()
    assert hub.big.read_bytes() == BIG
    assert [start for path, start in hub.requests if "big" in path] == [0, 200_000, 300_000, 300_000]


def test_a_request_that_gets_no_reply_is_sent_again(hub):
    hub.faults = ["cut", *["no reply"] * download.RETRIES]
    hub.fetch()
    assert hub.big.read_bytes() == BIG


def test_a_later_fetch_resumes_one_that_gave_up(hub):
    hub.faults = ["cut", *[500] * (1 + download.RETRIES)]
    with pytest.raises(FetchError, match="fetch again to resume"):
        hub.fetch()
    assert not hub.big.exists()
    hub.fetch()
    assert hub.requests[-2][1] == 200_000
    assert hub.big.read_bytes() == BIG


def test_a_server_that_ignores_ranges_still_gives_the_file(hub):
    hub.faults = ["cut", "no range"]
    hub.fetch()
    assert hub.big.read_bytes() == BIG
    assert len(hub.requests) == 3


def test_a_corrupt_download_never_gets_the_final_name(hub):
    hub.faults = ["corrupt", "corrupt"]
    with pytest.raises(FetchError, match="pinned sha256"):
        hub.fetch()
    assert list(hub.big.parent.iterdir()) == []


def test_a_corrupt_file_on_disk_is_set_aside_and_replaced(hub):
    hub.fetch()
    hub.big.write_bytes(BIG[::-1])
    assert hub.fetch() == 1
    assert hub.big.read_bytes() == BIG
    assert hub.big.with_name("big.bin.bad").read_bytes() == BIG[::-1]


def test_each_repair_keeps_its_own_wrong_file(hub):
    hub.fetch()
    for text in "123":
        hub.big.write_text(text)
        hub.fetch()
    assert [hub.big.with_name(f"big.bin{each}.bad").read_text() for each in ("", ".2", ".3")] == ["1", "2", "3"]


def test_a_403_is_explained_and_not_retried(hub):
    hub.faults = [403]
    with pytest.raises(FetchError, match=r"HTTP 403.*HF_TOKEN"):
        hub.fetch()
    assert len(hub.requests) == 1
    assert not hub.big.exists()


@pytest.mark.parametrize("headers", [{"RateLimit": '"resolvers";r=0;t=1'}, {"Retry-After": "1"}])
def test_a_429_is_waited_out_as_the_hub_asks(hub, headers):
    hub.faults, hub.rate_limit = ["cut", 429], headers
    hub.fetch()
    assert hub.big.read_bytes() == BIG
    assert [start for path, start in hub.requests if "big" in path] == [0, 200_000, 200_000]
    assert hub.times[2] - hub.times[1] >= 2  # the client adds a second


def test_a_rate_limit_that_never_lifts_is_explained(hub, monkeypatch):
    monkeypatch.setattr(download, "RETRIES", 1)
    hub.faults, hub.rate_limit = [429] * 10, {"Retry-After": "0"}
    with pytest.raises(FetchError, match=r"HTTP 429.*Fetch again later"):
        hub.fetch()
    assert len(hub.requests) == 2


@pytest.mark.parametrize(("disabled", "sent"), [("0", "Bearer made-up"), ("1", None)])
def test_the_token_is_sent_unless_the_user_has_switched_that_off(hub, disabled, sent):
    env = hub.env | {"HF_TOKEN": "made-up", "HF_HUB_DISABLE_IMPLICIT_TOKEN": disabled}
    assert run_cli("fetch", hub.root, "--pins", hub.pins, env=env).returncode == 0
    assert hub.tokens == {sent}


@pytest.mark.parametrize("revision", ["r1", "another"])
def test_a_matching_file_in_the_hubs_cache_is_not_downloaded(hub, tmp_path, revision):
    write_hub_cache(tmp_path / "hub-cache", "org/model", revision, {"lm/big.bin": BIG, "config.json": b"[]"})
    assert hub.fetch() == 1
    assert [path for path, _ in hub.requests] == ["/org/model/resolve/r1/config.json"]
    shutil.rmtree(tmp_path / "hub-cache")
    assert (hub.big.read_bytes(), (hub.root / "model/config.json").read_bytes()) == (BIG, b"{}")


def test_a_full_hub_cache_needs_no_network(hub, tmp_path):
    write_hub_cache(tmp_path / "hub-cache", "org/model", "r1", FILES)
    env = hub.env | {"HF_HUB_CACHE": str(tmp_path / "hub-cache"), "HF_HUB_OFFLINE": "1"}
    done = run_cli("fetch", hub.root, "--pins", hub.pins, env=env)
    assert (done.returncode, "cache: 2." in done.err, "Downloaded: 0." in done.err) == (0, True, True)


def test_localrouters_layout_is_checked_and_completed_where_it_is(hub):
    big = hub.root / "model/r1/lm/big.bin"
    big.parent.mkdir(parents=True)
    big.write_bytes(BIG)
    (hub.root / "model/config.json").write_bytes(b"{}")  # from a fetch that was given up
    assert (hub.fetch(), hub.fetch(), hub.fetch("full")) == (1, 0, 1)
    big.write_bytes(BIG[::-1])
    assert hub.fetch() == 1
    assert {name: (hub.root / "model/r1" / name).read_bytes() for name in FILES} == FILES
    assert not hub.big.exists()


def test_a_whole_folder_of_ours_wins_over_a_partial_one_of_localrouters(hub):
    hub.fetch()
    (hub.root / "model/r1").mkdir()
    (hub.root / "model/r1/config.json").write_bytes(b"{}")
    assert hub.fetch() == 0


def test_a_disk_that_fills_up_is_named(hub):
    hub.big.parent.mkdir(parents=True)
    hub.big.with_name("big.bin.part").symlink_to("/dev/full")
    with pytest.raises(FetchError, match="is full"):
        hub.fetch()
    assert not hub.big.exists()


def test_too_little_space_is_refused_before_any_download(hub, monkeypatch):
    usage = shutil.disk_usage(hub.pins)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(FetchError, match="MB are needed"):
        hub.fetch()
    assert hub.requests == []


def test_two_fetches_at_once_download_each_file_once(hub):
    hub.faults = ["slow"]
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: run_cli("fetch", hub.root, "--pins", hub.pins, env=hub.env), range(2)))
    assert [run.returncode for run in runs] == [0, 0]
    assert len(hub.requests) == 2
    assert hub.big.read_bytes() == BIG
    assert "Stellon Labs Community License" in runs[0].err


def test_fetch_sh_passes_its_arguments_on(hub, monkeypatch):
    for name, value in hub.env.items():
        monkeypatch.setenv(name, value)
    subprocess.run([PROJECT / "fetch.sh", hub.root, "--pins", hub.pins, "--with", "full"], check=True)
    assert (hub.root / "model/full").read_bytes() == b"optional"


def test_pins_cannot_point_outside_the_folder(tmp_path):
    write_pins(tmp_path / "pins.json", "org/model", "model", {"../../escape": b""})
    with pytest.raises(LoadError, match="not a path inside"):
        Pins.read(tmp_path / "pins.json")


def test_the_default_set_is_2_08_gb(tmp_path):
    assert (PROJECT / "pins.json").read_bytes() == PINS.read_bytes()
    assert round(sum(file.bytes for _, file, _ in Pins.read(PINS).select(tmp_path)) / 1e9, 2) == 2.08
