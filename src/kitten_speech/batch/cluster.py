"""The rows on Ray actors. Ray places the actors, hands out the rows, and restarts what dies."""

import contextlib
import logging
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from kitten_speech.batch import local_ray
from kitten_speech.batch.manifest import Row
from kitten_speech.batch.render import Renderer, Result, Settings
from kitten_speech.errors import SpeechError
from kitten_speech.files import atomic

RETRIES = 2  # of a row whose actor died


class SpeechActor:
    """Holds one loaded model. Its node need not see the output folder, so the files travel back."""

    def __init__(self, settings: Settings) -> None:
        local_ray.restore_user_home()
        self._renderer = Renderer(settings)

    def load(self) -> None:
        _ = self._renderer.engine

    def speak(self, row: Row) -> tuple[str, Result, dict[str, bytes]]:
        with tempfile.TemporaryDirectory() as folder:
            result = self._renderer.render(row, Path(folder))
            return row.id, result, {name: Path(folder, name).read_bytes() for name in result.get("files", ())}


def on_ray(
    rows: Sequence[Row], out: Path, settings: Settings, workers: int | None, address: str
) -> Iterator[tuple[Row, Result]]:
    with local_ray.private_environment() if address == "local" else contextlib.nullcontext():
        yield from _on_cluster(rows, out, settings, workers, address)


def _on_cluster(
    rows: Sequence[Row], out: Path, settings: Settings, workers: int | None, address: str
) -> Iterator[tuple[Row, Result]]:
    try:
        import ray
    except ImportError:
        raise SpeechError("--ray needs Ray. In the checkout, run: pip install '.[ray]'") from None
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, include_dashboard=False)
    except (ConnectionError, ValueError) as error:
        raise SpeechError(f"cannot join the Ray cluster at {address}: {str(error).splitlines()[0]}") from None
    try:
        needs = {"CPU": settings.options["threads"], "GPU": int(settings.options.get("device") == "cuda")}
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
        room = sum(min(int(node.get(kind, 0)) // count for kind, count in needs.items() if count) for node in nodes)
        if not room:
            raise SpeechError(f"no node of the cluster has {needs}. Lower --threads, or set --device cpu.")
        actor: Any = ray.remote(SpeechActor)
        actor = actor.options(num_cpus=needs["CPU"], num_gpus=needs["GPU"], max_restarts=-1, max_task_retries=RETRIES)
        yield from _run([actor.remote(settings) for _ in range(min(workers or room, room, len(rows)))], rows, out)
    finally:
        ray.shutdown()


def _run(actors: list[Any], rows: Sequence[Row], out: Path) -> Iterator[tuple[Row, Result]]:
    """An actor joins the pool once it has loaded. One that cannot would fail rows faster than the others speak them."""
    import ray
    from ray.exceptions import RayError
    from ray.util import ActorPool

    pool: Any = ActorPool([])
    loading, waiting, cause = {actor.load.remote(): actor for actor in actors}, {row.id: row for row in rows}, ""
    for row in rows:
        pool.submit(lambda actor, row: actor.speak.remote(row), row)
    while waiting and (loading or pool.has_next()):
        try:
            for loaded in ray.wait(list(loading), timeout=0 if pool.has_next() else None)[0] if loading else ():
                actor = loading.pop(loaded)
                ray.get(loaded)
                pool.push(actor)
            while idle := pool.pop_idle():  # its cores may be what a restarted actor is waiting for
                ray.kill(idle)
            if pool.has_next():
                name, result, files = pool.get_next_unordered(timeout=1)
                yield waiting.pop(name), _store(out, files) or result
        except TimeoutError:
            continue
        except RayError as error:  # which does not say whose row it was
            cause = str(error).strip().splitlines()[-1]
    for row in waiting.values():
        yield row, {"error": f"Ray could not finish this row: {cause}"}


def _store(out: Path, files: dict[str, bytes]) -> Result | None:
    """Returns the failure, if there is one."""
    try:
        for name, content in files.items():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            with atomic(out / name) as scratch:
                scratch.write_bytes(content)
    except OSError as error:
        return {"error": f"cannot write to {out}: {error.strerror}."}
    return None
