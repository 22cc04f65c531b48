"""Speech to text with a local Whisper: for a clip's transcript, and for checking what was spoken."""

from pathlib import Path

from kitten_speech.errors import SpeechError
from kitten_speech.system.packages import require_package

DEFAULT_WHISPER = "openai/whisper-small"
RATE = 16000


def require_whisper() -> None:
    for name in ("torch", "transformers"):
        require_package(name, extra="whisper", needed_by="Whisper")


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
        except (OSError, ValueError) as error:
            raise SpeechError(f"cannot load the recognizer {name}: {str(error).splitlines()[0]}") from None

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
