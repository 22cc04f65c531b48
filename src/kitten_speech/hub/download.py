"""One file from the Hugging Face hub, or from the mirror that HF_ENDPOINT names.

`hf_hub_download` throws a partial file away when it is interrupted, and names a file before anyone has checked it.
So this takes the address, the token, the cache and the rate limit from the hub's client, and keeps the `.part` file
itself.
"""

import shutil
import time
from collections.abc import Callable
from pathlib import Path

import httpx2
from huggingface_hub import constants, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import get_token_to_send, http_stream_backoff

from kitten_speech.errors import FetchError
from kitten_speech.hub.pins import PinnedFile, PinnedRepo

ATTEMPTS = 4  # in a row without a new byte
RATE_LIMIT_WAITS = 5  # in a row, each as long as the hub asks
RETRY_PAUSE_S = 0.5
TIMEOUT_S = 30

OnBytes = Callable[[int], None]  # takes the number of the file's bytes that are on disk


def part_of(path: Path) -> Path:
    """Where a file's bytes are until they have been checked."""
    return path.with_name(path.name + ".part")


def size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def copy_from_hub_cache(repo: PinnedRepo, file: PinnedFile, part: Path) -> bool:
    """Copy the file to `part` if the hub's cache has it with the pinned hash. Returns whether it did.

    It is not a link, so that nothing done to one folder can damage the other.
    """
    for revision in (repo.revision, "main"):  # the makers' own code downloads main
        if cached := _in_hub_cache(repo.repo, revision, file):
            part.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(cached, part)
            return True
    return False


def _in_hub_cache(repo_id: str, revision: str, file: PinnedFile) -> Path | None:
    try:
        cached = try_to_load_from_cache(repo_id, file.path, revision=revision)
        if isinstance(cached, str) and file.problem(Path(cached), "sha256") is None:
            return Path(cached)
    except (OSError, ValueError):  # such as another user's cache
        pass
    return None


def download(repo: PinnedRepo, file: PinnedFile, part: Path, on_bytes: OnBytes) -> None:
    """Complete `part`, resuming after what it holds. The caller checks the result."""
    if constants.HF_HUB_OFFLINE:
        raise FetchError(f"cannot download {repo.repo} while HF_HUB_OFFLINE is set. Unset it.")
    url = hf_hub_url(repo.repo, file.path, revision=repo.revision)
    part.parent.mkdir(parents=True, exist_ok=True)
    part.touch()
    failures = 0
    most_bytes = size_of(part)
    while size_of(part) < file.bytes:
        try:
            _request_rest(url, part, file.bytes, on_bytes)
            return
        except (httpx2.HTTPStatusError, HfHubHTTPError) as error:
            _raise_if_final(error.response.status_code, f"{file.path} of {repo.repo}")
            cause = f"HTTP {error.response.status_code}"
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            cause = str(error) or type(error).__name__

        if size_of(part) > most_bytes:
            most_bytes = size_of(part)
            failures = 0
        else:
            failures += 1
        if failures == ATTEMPTS:
            raise FetchError(f"cannot download {url} ({cause}). Check the network and fetch again to resume.")
        time.sleep(RETRY_PAUSE_S * failures)


def _raise_if_final(status: int, name: str) -> None:
    """Return only for a status after which another attempt may succeed."""
    if status >= httpx2.codes.INTERNAL_SERVER_ERROR or status == httpx2.codes.REQUEST_TIMEOUT:
        return
    if status == httpx2.codes.TOO_MANY_REQUESTS:
        remedy = "Its rate limit has not lifted. Fetch again later to resume; with HF_TOKEN set, the limit is higher."
    elif status in (httpx2.codes.UNAUTHORIZED, httpx2.codes.FORBIDDEN):
        remedy = "If the repository is gated, accept its terms and set HF_TOKEN; else check your proxy."
    else:
        remedy = "Check the pins and HF_ENDPOINT."
    raise FetchError(f"the hub refused {name} (HTTP {status}). {remedy}") from None


def _request_rest(url: str, part: Path, size: int, on_bytes: OnBytes) -> None:
    """One attempt at the bytes that `part` lacks. The hub's client waits out a 429, and says so on stderr."""
    written = size_of(part)
    with http_stream_backoff(
        "GET",
        url,
        headers=_headers(first_byte=written),
        timeout=TIMEOUT_S,
        follow_redirects=True,
        max_retries=RATE_LIMIT_WAITS,
        retry_on_status_codes=httpx2.codes.TOO_MANY_REQUESTS,
        retry_on_exceptions=(),  # `download` retries these, from the byte that was reached
    ) as response:
        response.raise_for_status()
        if response.status_code != httpx2.codes.PARTIAL_CONTENT:
            written = 0  # the server ignored the range
        with part.open("ab" if written else "wb") as out:
            for block in response.iter_bytes():
                written += out.write(block)
                if written > size:
                    return  # already wrong, and perhaps endless
                on_bytes(written)


def _headers(first_byte: int) -> dict[str, str]:
    # Offsets count the file's own bytes, so it must not be compressed on the way.
    headers = {"Accept-Encoding": "identity", "User-Agent": "kitten-speech"}
    if token := get_token_to_send(None):  # the saved one, unless HF_HUB_DISABLE_IMPLICIT_TOKEN is set
        headers["Authorization"] = f"Bearer {token}"
    if first_byte:
        headers["Range"] = f"bytes={first_byte}-"
    return headers
