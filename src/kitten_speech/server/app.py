"""The HTTP routes."""

import json
from pathlib import Path
from typing import Any

import anyio
from fastapi import FastAPI, Request
from mcp.server.transport_security import TransportSecuritySettings
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import FileResponse, Response

from kitten_speech.audio.encode import MEDIA_TYPES
from kitten_speech.engines import catalog
from kitten_speech.errors import LoadError, RequestError, SpeechError
from kitten_speech.models import saved
from kitten_speech.models.voice import Voice
from kitten_speech.server.guard import MAX_BODY_BYTES, Access, Guard, error_response
from kitten_speech.server.jobs import POLL_S, Busy, JobCancelled, NotFound
from kitten_speech.server.mcp_tools import create_mcp
from kitten_speech.server.service import Service
from kitten_speech.server.speech import speech, wait

PAGE = Path(__file__).parent / "page"
POLICY = "default-src 'self'; style-src 'unsafe-inline'; media-src blob:; img-src data:; frame-ancestors 'none'"
STATUSES: dict[type, int] = {RequestError: 400, NotFound: 404, JobCancelled: 409, Busy: 429, LoadError: 503}


def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return error_response(error.status_code, error.detail)
    if isinstance(error, ClientDisconnect):
        return error_response(409, "the client left.")
    message = str(error) if isinstance(error, SpeechError) else f"the server failed ({type(error).__name__})."
    return error_response(STATUSES.get(type(error), 500), message)


def create_app(service: Service, access: Access) -> FastAPI:
    mcp = create_mcp(service, over_http=True)
    unguarded = TransportSecuritySettings(enable_dns_rebinding_protection=False)  # Guard does that for every route
    mcp_app = mcp.streamable_http_app(transport_security=unguarded, max_request_body_size=MAX_BODY_BYTES)
    app = FastAPI(openapi_url=None, lifespan=lambda app: mcp.session_manager.run())
    app.router.routes += mcp_app.routes
    app.add_middleware(Guard, access=access)
    for kind in (SpeechError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _failure)

    @app.post("/v1/audio/speech")
    async def create_speech(request: Request) -> Response:
        return await speech(service, request)

    @app.get("/v1/models")
    def models() -> dict[str, Any]:
        return {"object": "list", "data": service.models()}

    @app.get("/v1/models/{model}")
    def model(model: str) -> dict[str, Any]:
        return next(each for each in service.models() if each["id"] == service.runner(model).tool.id)

    @app.get("/v1/audio/models")
    def model_names() -> dict[str, Any]:
        return {"models": [{"id": name} for name in service.runners]}

    @app.get("/v1/audio/voices")
    @app.get("/v1/voices")
    def voices(model: str | None = None) -> dict[str, Any]:
        return {"voices": service.voices(model)}

    @app.post("/v1/voices", status_code=201)
    async def create_voice(request: Request) -> dict[str, Any]:
        async with request.form(max_files=1, max_fields=10) as form:
            clip, name = form.get("file"), form.get("name")
            if not isinstance(clip, UploadFile) or not isinstance(name, str):
                raise RequestError("send a multipart form with file, name, transcript and consent=true.")
            if form.get("consent") not in ("true", "True"):
                raise RequestError("cloning needs the speaker's consent. Confirm it with consent=true.")
            saved.path_for(name, catalog.reserved_voice_names())
            job = service.clone(form.get("model"), name, await clip.read(), form.get("transcript"))
        try:
            await wait(job, request)
            [made] = json.loads((job.folder / "voice.json").read_bytes())["references"]
            saved.save(name, Voice.from_codes(made["vq_codes"]), catalog.reserved_voice_names())
        finally:
            job.close()
        return {"id": name, "name": name, "language": "en", "cloned": True}

    @app.delete("/v1/voices/{name}")
    def delete_voice(name: str) -> dict[str, Any]:
        try:
            return {"id": saved.remove(name), "deleted": True}
        except RequestError as error:
            raise NotFound(str(error)) from None

    @app.post("/v1/tools/{model}/unload")
    async def unload(model: str) -> dict[str, Any]:
        runner = service.runner(model)
        runner.unload()
        while runner.loaded and not runner.pending:
            await anyio.sleep(POLL_S)
        return {"id": runner.tool.id, "loaded": runner.loaded}

    @app.get("/v1/jobs/{name}/audio")
    def job_audio(name: str) -> Response:
        for path in service.jobs[name].folder.glob("result.*") if name in service.jobs else ():
            return FileResponse(path, media_type=MEDIA_TYPES[path.suffix[1:]])
        raise NotFound("no such audio. Only MCP jobs keep theirs, and not for long.")

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok"}

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(service.metrics.text(), media_type=CONTENT_TYPE_LATEST)

    @app.get("/")
    def page() -> Response:
        return FileResponse(PAGE / "index.html", headers={"Content-Security-Policy": POLICY})

    @app.get("/page.js")
    def script() -> Response:
        return FileResponse(PAGE / "page.js")

    return app
