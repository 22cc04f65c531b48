"""A local server that acts as the Hugging Face hub, and fails on request."""

import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Hub(ThreadingHTTPServer):
    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = files  # URL path -> bytes
        self.faults = []  # one is used up per request: "cut", "corrupt", "slow", "no range", "no reply" or a status
        self.rate_limit = {}  # the headers of a 429
        self.missing = 403  # the status for a path that it lacks
        self.git_hashes = False  # announce git's hash in the place of the sha256, as the hub does for small files
        self.tokens = set()  # the Authorization headers that came, None for a request without one
        self.times = []  # of the requests
        self.requests = []  # (path, first byte)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.env = {"HF_ENDPOINT": self.url, "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if "/resolve/" not in self.path:  # the client's own errands
            self.send_error(404)
            return
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        self.server.requests.append((self.path, start))
        self.server.tokens.add(self.headers.get("Authorization"))
        self.server.times.append(time.monotonic())
        fault = self.server.faults.pop(0) if self.server.faults else None
        if fault == "no reply":
            return
        if fault == 429:
            self.send_response(429)
            for name, value in (self.server.rate_limit | {"Content-Length": "0"}).items():
                self.send_header(name, value)
            self.end_headers()
            return
        if isinstance(fault, int) or self.path not in self.server.files:
            self.send_error(fault if isinstance(fault, int) else self.server.missing)
            return
        start = 0 if fault == "no range" else start
        body = self.server.files[self.path][start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Repo-Commit", "c" * 40)
        self.send_header("ETag", self.etag(self.server.files[self.path]))
        self.end_headers()
        time.sleep(2 if fault == "slow" else 0)
        if self.command == "GET":
            self.wfile.write({"cut": body[: len(body) // 2], "corrupt": body[::-1]}.get(fault, body))

    do_HEAD = do_GET

    def etag(self, data):
        if self.server.git_hashes and len(data) < 1000:
            return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
        return hashlib.sha256(data).hexdigest()

    def log_message(self, *arguments):
        pass


def write_pins(path, repo, folder, files, extras=()):
    """Pins for `files` (name -> bytes) at revision r1. Returns what a Hub must serve."""
    pinned = [
        {"path": name, "bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        | ({"extra": name} if name in extras else {})
        for name, data in files.items()
    ]
    repos = [{"repo": repo, "revision": "r1", "folder": folder, "files": pinned}]
    path.write_text(json.dumps({"format": 1, "repos": repos}))
    return {f"/{repo}/resolve/r1/{name}": data for name, data in files.items()}


def write_hub_cache(cache, repo, revision, files):
    """A snapshot as `hf_hub_download` leaves it, which is also the one that main names."""
    folder = cache / f"models--{repo.replace('/', '--')}"
    for name, data in files.items():
        blob, link = folder / "blobs" / hashlib.sha256(data).hexdigest(), folder / "snapshots" / revision / name
        for path in (blob, link, folder / "refs/main"):
            path.parent.mkdir(parents=True, exist_ok=True)
        blob.write_bytes(data)
        link.symlink_to(blob)
    (folder / "refs/main").write_text(revision)
