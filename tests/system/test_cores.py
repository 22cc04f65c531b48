"""The default thread count and the wait policy, on machines made of files."""

import math
import os
import subprocess
import sys

import psutil
import pytest

from kitten_speech.batch.settings import threads_per_worker
from kitten_speech.core.job import Watcher
from kitten_speech.models.resolve import configure, resolve
from kitten_speech.system import cores
from kitten_speech.system.cgroup import cpu_quota
from kitten_speech.worker.config import ToolEntry, model_of

pytestmark = pytest.mark.unit
PASSIVE = {"OMP_WAIT_POLICY": "passive"}


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{content}\n")


def version_1(group, quota):
    return {f"v1/{group}/cpu.cfs_quota_us": quota, f"v1/{group}/cpu.cfs_period_us": 50000}


@pytest.mark.parametrize(
    ("groups", "top", "files", "expected"),
    [
        ("0::/", "/", {"v2/cpu.max": "150000 100000"}, 1.5),
        ("0::/a/b", "/", {"v2/a/cpu.max": "200000 100000", "v2/a/b/cpu.max": "max 100000"}, 2),
        ("0::/a/b", "/", {"v2/a/cpu.max": "400000 100000", "v2/a/b/cpu.max": "300000 100000"}, 3),
        ("0::/a", "/", {"v2/a/cpu.max": "max 100000", "v2/other/cpu.max": "100000 100000"}, math.inf),
        ("3:cpuset:/x\n2:cpu,cpuacct:/a/b\n0::/", "/", version_1("a", 100000) | version_1("a/b", -1), 2),
        ("2:cpu:/a\n1:cpuset:/x", "/", version_1("a", -1) | version_1("x", 50000), math.inf),
        ("2:cpu:/docker/1f/job", "/docker/1f", version_1(".", 200000) | version_1("job", 25000), 0.5),
        ("0::/", "/", {"v2/cpu.max": "nonsense"}, math.inf),
    ],
)
def test_the_quota_is_the_tightest_of_a_group_and_those_above_it(tmp_path, groups, top, files, expected):
    mounts = [
        "20 1 8:1 / / rw - ext4 /dev/sda1 rw",
        f"21 20 0:30 {top} {tmp_path}/v1 rw shared:9 - cgroup cgroup rw,cpu,cpuacct",
        f"22 20 0:31 {top} {tmp_path}/v2 rw - cgroup2 cgroup2 rw",
    ]
    write(tmp_path, files | {"self/cgroup": groups, "self/mountinfo": "\n".join(mounts)})
    assert cpu_quota(tmp_path / "self") == expected


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Describes a machine of 8 cores, where CPUs n and n + 8 are one core's hyperthreads."""
    write(tmp_path, {f"cpu{cpu}/topology/thread_siblings_list": f"{cpu % 8},{cpu % 8 + 8}" for cpu in range(16)})
    write(tmp_path, {f"self/task/{id}/stat": f"{id} (a) b) {state} 1" for id, state in enumerate("RRS")})
    monkeypatch.setattr(cores, "CPUS", tmp_path)
    monkeypatch.setattr(cores, "PROC", tmp_path)
    monkeypatch.setattr(psutil, "cpu_count", lambda logical: 8)
    monkeypatch.setattr(os, "cpu_count", lambda: 16)
    monkeypatch.setattr("torch.get_num_threads", lambda: 8)
    monkeypatch.setattr(os, "environ", {key: value for key, value in os.environ.items() if key[:4] not in "OMP_MKL_"})

    def describe(cpus=range(16), quota=math.inf, others_running=0, **variables):
        monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(cpus))
        monkeypatch.setattr(cores, "cpu_quota", lambda: quota)
        write(tmp_path, {"loadavg": f"99.0 99.0 99.0 {others_running + 2}/500 1234"})
        os.environ.update(variables)

    return describe


@pytest.mark.parametrize(
    ("facts", "threads"),
    [
        ({}, None),
        ({"quota": 12}, None),
        ({"cpus": [0, 1, 2]}, 3),
        ({"cpus": [0, 1, 8, 9]}, 2),
        ({"quota": 2.5}, 3),
        ({"quota": 0.2}, 1),
        ({"quota": 2, "OMP_NUM_THREADS": "5,1"}, 5),
        ({"quota": 2, "OMP_NUM_THREADS": ""}, 2),
    ],
)
def test_the_default_thread_count(machine, facts, threads):
    machine(**facts)
    assert cores.default_threads() == threads


@pytest.mark.parametrize(
    ("facts", "threads", "policy"),
    [
        ({}, None, {}),
        ({}, 8, {}),
        ({}, 9, PASSIVE),
        ({"cpus": [0, 8]}, 2, PASSIVE),
        ({"quota": 2}, 2, {}),
        ({"quota": 2}, None, PASSIVE),
        ({"quota": 1.5}, 2, PASSIVE),
        ({"others_running": 12}, 4, {}),
        ({"others_running": 13}, 4, PASSIVE),
        ({"OMP_WAIT_POLICY": "active"}, 99, {}),
    ],
)
def test_idle_threads_sleep_where_they_would_share_cores(machine, facts, threads, policy):
    machine(**facts)
    assert cores.wait_policy(threads) == policy


def resolved(options):
    return resolve(configure(None, options), Watcher())[0].options


@pytest.mark.parametrize(
    ("options", "threads", "in_a_batch"),
    [({"lm_decode": "ternary"}, 2, 2), ({"model": "piper"}, 2, 2), ({"lm_decode": "eager"}, None, 4)],
)
def test_a_quota_sets_the_threads_except_for_eager_and_the_worker(machine, options, threads, in_a_batch):
    machine(quota=2)
    local = resolved(options)
    assert (local.threads, threads_per_worker(local)) == (threads, in_a_batch)
    assert resolved(options | {"threads": 7}).threads == 7
    assert model_of(ToolEntry(weights="any", options=options)).options.threads is None


def test_a_programs_own_lower_count_stays(machine, monkeypatch):
    machine(quota=4)
    monkeypatch.setattr("torch.get_num_threads", lambda: 1)
    assert resolved({"lm_decode": "ternary"}).threads == 1


def test_the_policy_is_set_before_torch_is_imported(tmp_path):
    """The load stops at its first use of the model, which is where a family would import torch."""
    script = """
from kitten_speech.models import resolve
resolve.fetch_if_missing = lambda model, watcher: None
resolve.ModelConfig.checked = lambda model: model
resolve.LoadedModel = lambda model: __import__("torch")
resolve.load(resolve.resolve(resolve.configure(None, {"threads": 1000}), None), None)
"""
    environment = {key: value for key, value in os.environ.items() if "OMP_" not in key}
    environment["OMP_DISPLAY_ENV"] = "verbose"
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    assert "GOMP_SPINCOUNT = '0'" in done.stderr
