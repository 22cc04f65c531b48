"""One file from the Hugging Face hub, or from the mirror that HF_ENDPOINT names.

`hf_hub_download` throws a partial file away when it is interrupted, and names a file before anyone has checked it.
So this uses the hub's client for the address, the token and the connection, and keeps the `.part` file itself.
"""

import time
from collections.abc import Callable
from pathlib import Path

import httpx2
from huggingface_hub import constants, get_session, get_token, hf_hub_url

from kitten_speech.errors import FetchError
from kitten_speech.models.pins import PinnedFile, PinnedRepo

ATTEMPTS = 4  # in a row without a new byte
RETRY_PAUSE_S = 0.5
TIMEOUT_S = 30


def download(repo: PinnedRepo, file: PinnedFile, part: Path, progress: Callable[[int], None]) -> None:
    if constants.HF_HUB_OFFLINE:
        raise FetchError(f"cannot download {repo.repo} while HF_HUB_OFFLINE is set. Unset it.")
    url = hf_hub_url(repo.repo, file.path, revision=repo.revision)
    part.parent.mkdir(parents=True, exist_ok=True)
    part.touch()
    failures, furthest = 0, size_of(part)
    while size_of(part) < file.bytes:
        try:
            _resume(url, part, file.bytes, progress)
            return
        except httpx2.HTTPStatusError as error:
            status = error.response.status_code
            cause = f"HTTP {status}"
            if status < 500 and status not in (408, 429):
                remedy = "Check the pins and HF_ENDPOINT."
                if status in (401, 403):
                    remedy = "If the repository is gated, accept its terms and set HF_TOKEN; else check your proxy."
                raise FetchError(f"the hub refused {file.path} of {repo.repo} ({cause}). {remedy}") from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            cause = str(error) or type(error).__name__
        failures = 0 if size_of(part) > furthest else failures + 1
        furthest = max(furthest, size_of(part))
        if failures == ATTEMPTS:
            raise FetchError(f"cannot download {url} ({cause}). Check the network and fetch again to resume.")
        time.sleep(RETRY_PAUSE_S * failures)


def _resume(url: str, part: Path, size: int, progress: Callable[[int], None]) -> None:
    have = size_of(part)
    # Offsets count the file's own bytes, so it must not be compressed on the way.
    headers = {"Accept-Encoding": "identity", "User-Agent": "kitten-speech"}
    if token := get_token():
        headers["Authorization"] = f"Bearer {token}"
    if have:
        headers["Range"] = f"bytes={have}-"
    with get_session().stream("GET", url, headers=headers, timeout=TIMEOUT_S, follow_redirects=True) as response:
        response.raise_for_status()
        if response.status_code != 206:
            have = 0  # the server ignored the range
        with part.open("ab" if have else "wb") as out:
            for block in response.iter_bytes():
                have += out.write(block)
                if have > size:
                    return  # already wrong, and perhaps endless
                progress(have)


def part_of(path: Path) -> Path:
    return path.with_name(path.name + ".part")


def size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
