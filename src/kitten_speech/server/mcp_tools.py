"""The MCP tools."""

import asyncio
import base64
import json
import logging
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, TypeVar

import anyio
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import AudioContent, CallToolResult, TextContent
from pydantic import Field

from kitten_speech.audio.encode import MEDIA_TYPES, encode_pcm
from kitten_speech.engines import catalog
from kitten_speech.errors import SpeechError
from kitten_speech.fields import describe, replace_parameter, value_type
from kitten_speech.request import CHOICES
from kitten_speech.server.jobs import POLL_S, WorkerJob
from kitten_speech.server.service import Service

WAIT_S = 50  # many clients give up on a call after 60
KEPT_JOBS, KEPT_S = 32, 900
Tool = TypeVar("Tool", bound=Callable[..., Any])


@contextmanager
def _as_tool_errors() -> Iterator[None]:
    try:
        yield
    except SpeechError as error:
        raise ToolError(str(error)) from None


def _with_request_fields(tool: Tool) -> Tool:
    """Show the SDK a request's fields, each as an optional argument, in the place of the tool's **fields."""
    arguments = {
        name: Annotated[value_type(field) | None, Field(description=describe(field))]
        for name, field in (CHOICES | catalog.sampling_fields()).items()
    }
    replace_parameter(tool, "fields", arguments)
    return tool


class _Results:
    """Keeps the latest jobs, and their audio, for get_job."""

    def __init__(self, *, over_http: bool) -> None:
        self._over_http = over_http
        self.kept: OrderedDict[str, tuple[WorkerJob, str]] = OrderedDict()

    def keep(self, job: WorkerJob, name: str) -> None:
        self.kept[job.id] = job, name
        for old in [each for each, _ in self.kept.values() if each.done][:-KEPT_JOBS]:
            self._forget(old.id)
        self._expire(job.id)

    def _expire(self, name: str, *, due: bool = False) -> None:
        if name in self.kept and not due:
            done = self.kept[name][0].done
            asyncio.get_running_loop().call_later(KEPT_S if done else 60, lambda: self._expire(name, due=done))
        elif name in self.kept:
            self._forget(name)

    def _forget(self, name: str) -> None:
        self.kept.pop(name)[0].close()

    async def describe(self, job: WorkerJob, *, inline: bool) -> CallToolResult:
        facts: dict[str, Any] = {
            "job_id": job.id,
            "status": job.status,
            "model": job.model,
            "seed": job.speech.get("seed"),
        }
        if job.ignored:
            facts["ignored"] = job.ignored
        audio = []
        if job.error:
            facts["error"] = str(job.error)
        elif not job.done:
            facts["progress"] = job.progress
        elif job.id in self.kept:
            name, pcm = self.kept[job.id][1], job.pcm()
            path = job.folder / f"result.{name}"
            if not path.exists():
                path.write_bytes(await anyio.to_thread.run_sync(encode_pcm, pcm, name, job.sample_rate))
            facts |= {"duration_s": len(pcm) / 2 / job.sample_rate, "finish_reason": job.reply["finish_reason"]}
            facts |= {"url": f"/v1/jobs/{job.id}/audio"} if self._over_http else {"path": str(path)}
            if inline:
                audio = [AudioContent(data=base64.b64encode(path.read_bytes()).decode(), mime_type=MEDIA_TYPES[name])]
        content: list[Any] = [TextContent(text=json.dumps(facts)), *audio]
        return CallToolResult(content=content, structured_content=facts, is_error=facts["status"] == "failed")


def create_mcp(service: Service, *, over_http: bool) -> MCPServer[Any]:
    logging.getLogger("mcp").setLevel(logging.CRITICAL)  # its warnings quote the arguments
    server: MCPServer[Any] = MCPServer("kitten-speech", log_level=None)
    results = _Results(over_http=over_http)

    def find(job_id: str) -> WorkerJob:
        if job := service.jobs.get(job_id):
            return job
        raise ToolError(f"no such job. The last {KEPT_JOBS} are kept, for {KEPT_S // 60} minutes.")

    @server.tool()
    @_with_request_fields
    async def synthesize_speech(
        *,
        input: str,
        model: str | None = None,
        format: Literal["wav", "mp3", "flac", "opus", "aac", "pcm"] = "wav",
        inline_audio: bool = True,
        wait: bool = True,
        **fields: Any,
    ) -> CallToolResult:
        """Speak up to 4096 characters. If the status is queued or running, ask get_job for the audio later."""
        with _as_tool_errors():
            job = service.speak({"input": input, "model": model, **fields})
        results.keep(job, format)
        try:
            with anyio.move_on_after(WAIT_S if wait else 0):
                while not job.done:
                    await anyio.sleep(POLL_S)
        except anyio.get_cancelled_exc_class():
            job.cancel()
            raise
        return await results.describe(job, inline=inline_audio)

    @server.tool()
    async def get_job(job_id: str, inline_audio: bool = True) -> CallToolResult:
        """A job's status, and its audio once it has succeeded."""
        return await results.describe(find(job_id), inline=inline_audio)

    @server.tool()
    async def cancel_job(job_id: str) -> CallToolResult:
        """Stop a job that is queued or running."""
        (job := find(job_id)).cancel()
        return await results.describe(job, inline=False)

    @server.tool()
    def list_models() -> dict[str, Any]:
        """The models, with their voices, presets and limits."""
        return {"models": service.models()}

    @server.tool()
    def list_voices(model: str | None = None) -> dict[str, Any]:
        """A model's voices and their languages."""
        with _as_tool_errors():
            return {"voices": service.voices(model)}

    return server
