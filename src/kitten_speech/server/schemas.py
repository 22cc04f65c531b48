"""The bodies of the routes, for /openapi.json. A request's fields come from their one declaration."""

from typing import Any, Literal

from pydantic import BaseModel, Field, create_model

from kitten_speech.audio.encode import MEDIA_TYPES
from kitten_speech.audio.resample import MAX_RATE, MIN_RATE
from kitten_speech.core.request import CHOICES, MAX_INPUT_CHARS, Loudness
from kitten_speech.models import catalog


class Problem(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class Failure(BaseModel):
    error: Problem


class ModelInfo(BaseModel):
    id: str
    object: Literal["model"]
    created: int
    owned_by: str
    qualified: bool = Field(description="Whether it is served. A tool that names no marker always is.")
    gate_passed: bool = Field(description="Whether it names a marker that the gate wrote for its settings.")
    loaded: bool
    voices: list[str]
    default_voice: str
    presets: list[str]
    min_speed: float
    max_speed: float
    sampling: dict[str, tuple[float, float]] = Field(description="The lowest and highest value of each setting.")
    max_input_chars: int
    sample_rate: int
    stream: bool
    cloning: bool
    markup: bool
    instructions: bool
    word_times: bool = Field(description="Whether it times its own words. The others need the aligner for that.")


class ModelList(BaseModel):
    object: Literal["list"]
    data: list[ModelInfo]


class VoiceInfo(BaseModel):
    id: str
    name: str
    language: str
    cloned: bool


class VoiceList(BaseModel):
    voices: list[VoiceInfo]


class NewVoice(VoiceInfo):
    transcript: str
    model: str


class OpenAIVoice(NewVoice):
    object: Literal["audio.voice"] = "audio.voice"
    type: Literal["audio_sample"] = "audio_sample"
    created_at: int


class _CloneFields(BaseModel):
    name: str
    consent: Literal["true"] = Field(description="The speaker has agreed to this.")
    transcript: str = Field("", description="The clip's words. Default: what Whisper hears.")
    model: str = Field("", description="Default: the first of /v1/models that clones voices.")


class _SpeechFields(BaseModel):
    input: str = Field(min_length=1, max_length=MAX_INPUT_CHARS)
    model: str = Field("", description="Default: the first of /v1/models, which OpenAI's model names also mean.")
    response_format: str = Field("mp3", json_schema_extra={"enum": list(MEDIA_TYPES)})
    sample_rate: int | None = Field(
        None, ge=MIN_RATE, le=MAX_RATE, description="Default: the model's, or 8000 for mulaw and alaw."
    )
    loudness: Loudness = Field(None, description="An even loudness, in LUFS. Default: the model's own.")
    stream: bool | None = Field(None, description="Send the audio as it is made. Default: for pcm, mulaw and alaw.")
    stream_format: Literal["audio", "sse"] | None = Field(None, description="The same, as audio or as events.")
    word_timestamps: bool = Field(False, description="Reply in JSON with audio and words, or add words to the events.")


def speech_request() -> dict[str, Any]:
    """Describe the speech route's body. FastAPI cannot, since the route reads that body itself."""
    fields: dict[str, Any] = {name: (field.annotation, field) for name, field in CHOICES.items()}
    fields |= {name: (field.annotation, field) for name, field in catalog.sampling_fields().items()}
    schema = create_model("SpeechRequest", __base__=_SpeechFields, **fields).model_json_schema()
    example = {"input": "Hello there.", "response_format": "mp3"}
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema, "example": example}}}}


def speech_reply() -> dict[str, Any]:
    audio = {"schema": {"type": "string", "format": "binary"}}
    return {
        "description": "The audio.",
        "content": dict.fromkeys([*MEDIA_TYPES.values(), "text/event-stream", "application/json"], audio),
    }


def clone_request(clip_field: str) -> dict[str, Any]:
    clip = Field(description="5 to 30 s of one person speaking.", json_schema_extra={"format": "binary"})
    fields: dict[str, Any] = {clip_field: (bytes, clip)}
    form = create_model("CloneForm", __base__=_CloneFields, **fields)
    content = {"multipart/form-data": {"schema": form.model_json_schema()}}
    return {"requestBody": {"required": True, "content": content}}
