"""The HTTP routes."""

import time
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Depends, Request, WebSocket
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from mcp.server.transport_security import TransportSecuritySettings
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect
from starlette.responses import FileResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

import kitten_speech
from kitten_speech.audio.encode import MEDIA_TYPES
from kitten_speech.errors import RequestError, SpeechError
from kitten_speech.models.whisper import DEFAULT_WHISPER
from kitten_speech.server import schemas, speech
from kitten_speech.server.cloning import NEEDS_CONSENT, Cloner
from kitten_speech.server.failures import NotFound, error_response, message_of, status_of
from kitten_speech.server.guard import DOCS_FILES, Access, Guard, too_large
from kitten_speech.server.mcp_cancellation import SESSION_HEADER, McpCancellation
from kitten_speech.server.mcp_tools import create_mcp
from kitten_speech.server.page_routes import page_routes
from kitten_speech.server.realtime import RealtimeSocket
from kitten_speech.server.service import Service, describe
from kitten_speech.server.websocket import SpeechSocket
from kitten_speech.voices import library
from kitten_speech.voices.names import with_model, without_model


@dataclass(frozen=True)
class AppSettings:
    streamed_formats: tuple[str, ...] = ()  # for a request that does not say whether to stream
    recognizer: str = DEFAULT_WHISPER


def create_app(service: Service, access: Access, settings: AppSettings) -> ASGIApp:
    mcp = create_mcp(service, over_http=True)
    unguarded = TransportSecuritySettings(enable_dns_rebinding_protection=False)  # Guard does that for every route
    # JSON, because the official client refuses a server-sent event of over 1 MiB.
    mcp.streamable_http_app(json_response=True, stateless_http=True, transport_security=unguarded)
    app = FastAPIOffline(
        title="kitten-speech",
        version=kitten_speech.__version__,
        description="OpenAI's speech API. WebSockets are at /v1/realtime and /v1/audio/speech/stream, and MCP at /mcp.",
        docs_url=None,  # the page's routes have one that can play audio
        redoc_url=None,
        static_url=DOCS_FILES,
        lifespan=lambda app: mcp.session_manager.run(),
    )
    app.router.routes.append(Route("/mcp", McpCancellation(mcp.session_manager.handle_request)))
    # The dependency only gives /docs a place to type the key. Guard checks it.
    key = [Depends(HTTPBearer(auto_error=False))] if access.key else []
    failures: dict[int | str, dict[str, Any]] = {"default": {"model": schemas.Failure, "description": "A failure."}}
    voice_routes = _voice_routes(service, access, settings)
    for routes in (_speech_routes(service, settings), _model_routes(service), voice_routes):
        app.include_router(routes, dependencies=key, responses=failures)
    app.include_router(_own_routes(service))
    app.include_router(page_routes(service, settings.recognizer))
    app.add_middleware(Guard, access=access)
    for kind in (SpeechError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _failure)
    if not access.origins:
        return app
    return CORSMiddleware(  # outermost, so that a page can also read why it was refused
        app,
        allow_origins=access.origins,
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["*"],
        allow_private_network=True,
        expose_headers=[*speech.HEADERS, *speech.HEADERS_OF_RAW_AUDIO, "retry-after", SESSION_HEADER],
    )


def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return too_large(request.scope) if error.status_code == 413 else error_response(error.status_code, error.detail)
    if isinstance(error, ClientDisconnect):
        return error_response(409, "the client left.")
    return error_response(status_of(error), message_of(error))


def _speech_routes(service: Service, settings: AppSettings) -> APIRouter:
    routes = APIRouter(tags=["speech"])

    @routes.post(
        "/v1/audio/speech",
        response_class=Response,
        responses={200: schemas.speech_reply()},
        openapi_extra=schemas.speech_request(),
    )
    async def create_speech(request: Request) -> Response:
        """Speak a text. A field that changes nothing is named in the header x-ignored."""
        return await speech.speech(service, request, streamed_formats=settings.streamed_formats)

    @routes.get("/v1/jobs/{name}/audio", response_class=Response)
    def job_audio(name: str) -> Response:
        """The audio of an MCP job."""
        if job := service.jobs.get(name):
            for path in job.folder.glob("result.*"):
                return FileResponse(path, media_type=MEDIA_TYPES[job.output.format])
        raise NotFound("no such audio. Only MCP jobs keep theirs, and not for long.")

    return routes


def _model_routes(service: Service) -> APIRouter:
    routes = APIRouter(tags=["models"])

    @routes.get("/v1/models", responses={200: {"model": schemas.ModelList}}, response_model=None)
    def models() -> dict[str, Any]:
        return {"object": "list", "data": service.models()}

    @routes.get("/v1/models/{model}", responses={200: {"model": schemas.ModelInfo}}, response_model=None)
    def model(model: str) -> dict[str, Any]:
        return describe(service.supervisor(model))

    @routes.get("/v1/audio/models")
    def model_names() -> dict[str, Any]:
        """In the form that Open WebUI reads."""
        return {"models": [{"id": name} for name in service.supervisors]}

    @routes.post("/v1/tools/{model}/unload")
    async def unload(model: str) -> dict[str, Any]:
        """Stop the model's worker as soon as no job is under way."""
        supervisor = service.supervisor(model)
        await supervisor.unload()
        return {"id": supervisor.entry.id, "loaded": supervisor.loaded}

    return routes


def _voice_routes(service: Service, access: Access, settings: AppSettings) -> APIRouter:
    routes = APIRouter(tags=["voices"])
    cloner = Cloner(service, settings.recognizer)

    @routes.get("/v1/voices", response_model=schemas.VoiceList)
    def voices(request: Request, model: str | None = None) -> dict[str, Any]:
        """List a model's voices. If the server has a key, only a request with that key gets the cloned ones."""
        return {"voices": service.voices(model, with_cloned=access.authorizes(request.headers))}

    @routes.get("/v1/audio/voices", response_model=schemas.VoiceList)
    def all_voices(request: Request, model: str | None = None) -> dict[str, Any]:
        """Do as /v1/voices, but without a model list the voices of all, as MODEL/VOICE."""
        if model:
            return voices(request, model)
        return {"voices": service.all_voices(with_cloned=access.authorizes(request.headers))}

    @routes.post(
        "/v1/voices", status_code=201, response_model=schemas.NewVoice, openapi_extra=schemas.clone_request("file")
    )
    async def create_voice(request: Request) -> dict[str, Any]:
        """Clone a voice from a recording."""
        return await cloner.create_voice(request, "file")

    @routes.post(
        "/v1/audio/voices", response_model=schemas.OpenAIVoice, openapi_extra=schemas.clone_request("audio_sample")
    )
    async def create_openai_voice(request: Request) -> dict[str, Any]:
        """Clone a voice, as OpenAI's clients ask for it. Its id is MODEL/VOICE, which works with any model's name."""
        voice = await cloner.create_voice(request, "audio_sample")
        return voice | {"id": with_model(voice["name"], voice["model"]), "created_at": int(time.time())}

    @routes.post("/v1/audio/voice_consents", include_in_schema=False)
    def refuse_a_recording_of_consent() -> None:
        raise RequestError(NEEDS_CONSENT)

    @routes.delete("/v1/voices/{name:path}")
    def delete_voice(name: str) -> dict[str, Any]:
        for model in service.supervisors:
            name = without_model(name, model)
        try:
            return {"id": library.remove(name), "deleted": True}
        except RequestError as error:
            raise NotFound(str(error)) from None

    @routes.delete("/v1/audio/voices/{name:path}")
    def delete_openai_voice(name: str) -> dict[str, Any]:
        return delete_voice(name) | {"id": name, "object": "audio.voice.deleted"}

    return routes


def _own_routes(service: Service) -> APIRouter:
    routes = APIRouter(tags=["server"])

    @routes.websocket("/v1/audio/speech/stream")
    async def stream_speech(socket: WebSocket) -> None:
        await SpeechSocket(service, socket).run()

    @routes.websocket("/v1/realtime")
    async def realtime(socket: WebSocket) -> None:
        await RealtimeSocket(service, socket).run()

    @routes.get("/health", responses={503: {"model": schemas.Failure}}, response_model=None)
    async def health() -> dict[str, str] | Response:
        """Whether the server can take a request. It loads no model to find out."""
        if problem := service.problem():
            return error_response(503, problem)
        return {"status": "ok"}

    @routes.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """For Prometheus."""
        return Response(service.metrics.text(), media_type=CONTENT_TYPE_LATEST)

    return routes
