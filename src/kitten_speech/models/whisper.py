"""Speech to text with a local Whisper: for a clip's transcript, and for checking what was spoken."""

from pathlib import Path

from kitten_speech.errors import FetchError, SpeechError
from kitten_speech.system.packages import require_whisper

DEFAULT_WHISPER = "openai/whisper-small"
DEFAULT_MEGABYTES = 970
RATE = 16000


def is_on_disk(name: str) -> bool:
    """Tell whether a recognizer loads without a download."""
    from huggingface_hub import try_to_load_from_cache

    if Path(name).is_dir():
        return True
    try:
        weights = [try_to_load_from_cache(name, f"model.safetensors{ending}") for ending in ("", ".index.json")]
    except ValueError:  # it is no repository's name either
        return False
    return any(isinstance(path, str) for path in weights)


class Whisper:
    def __init__(self, name: str = DEFAULT_WHISPER) -> None:
        """Load the recognizer from a folder, or from a hub repository, which is downloaded on first use."""
        require_whisper()
        from transformers import WhisperForConditionalGeneration, WhisperProcessor
        from transformers.utils import logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            self._processor = WhisperProcessor.from_pretrained(name)
            self._model = WhisperForConditionalGeneration.from_pretrained(name, use_safetensors=True).float()
        except Exception as error:  # the hub's client, its storage and transformers each have errors of their own
            if not is_on_disk(name):
                raise FetchError(
                    f"cannot download the recognizer {name}. Check its name, the network and the free disk space."
                ) from error
            first_line, _, _ = str(error).partition("\n")
            raise SpeechError(f"cannot load the recognizer {name}: {first_line}") from None

    def transcribe(self, path: Path, language: str | None = None) -> str:
        import soundfile
        import soxr

        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
        samples = soxr.resample(samples.mean(1), rate, RATE)
        long = len(samples) > 30 * RATE  # then it goes window by window, guided by its own timestamps
        padding = "longest" if long else "max_length"
        inputs = self._processor.feature_extractor(
            samples,
            sampling_rate=RATE,
            return_tensors="pt",
            truncation=False,
            padding=padding,
            return_attention_mask=True,
        )
        tokens = self._model.generate(**inputs, language=language, task="transcribe", return_timestamps=long)
        return str(self._processor.batch_decode(tokens, skip_special_tokens=True)[0]).strip()
