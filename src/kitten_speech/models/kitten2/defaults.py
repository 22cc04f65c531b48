"""The decodes that the CLI, the server and the API try where the user has not chosen. The worker chooses nothing."""

from collections.abc import Collection
from typing import Any

from kitten_speech.core.job import Watcher
from kitten_speech.errors import LoadError
from kitten_speech.kernels import native
from kitten_speech.models.kitten2.options import Kitten2Options
from kitten_speech.models.kitten2.packages import has_makers_packages
from kitten_speech.system.gpu import has_gpu

Choices = dict[str, Any]  # options to add to the user's


def candidates(options: Kitten2Options, given: Collection[str], watcher: Watcher) -> list[Choices]:
    """Return the choices to try, fastest first. `given` names the options that the user has set."""
    if "lm_decode" in given and options.lm_decode != "ternary" and options.audio_decode == "reference":
        return [{}]  # asking for eager means asking for kittenml's bits, so the tuned decoder stays off too
    if options.device == "cpu" or (options.device == "auto" and not can_use_gpu()):
        return [_on_a_cpu(options, given, watcher)]
    found = _on_a_gpu(options, given)
    if options.uses_kernel:  # a fast decode was asked for by name, and device auto allows the CPU
        found.append({"device": "cpu"} | fast_decodes(options, given))
    return found


def can_use_gpu() -> bool:
    return has_makers_packages() and has_gpu()


def _on_a_cpu(options: Kitten2Options, given: Collection[str], watcher: Watcher) -> Choices:
    try:
        native.library()
    except LoadError as error:
        # The load refuses a kernel that was asked for by name, or that eager cannot replace.
        if not options.uses_kernel and has_makers_packages():
            watcher.warn(f"Using eager, which is over ten times slower, because {error}")
            return {"lm_decode": "eager"}
    return fast_decodes(options, given)


def _on_a_gpu(options: Kitten2Options, given: Collection[str]) -> list[Choices]:
    """Pair each decode of the language model with each of the audio decoder, so that either can step down alone."""
    fast = fast_decodes(options, given)
    # Ternary most often fails for lack of a compiler, which inductor would need too.
    backend = options.graph_backend if "graph_backend" in given else "cudagraphs"
    lm_decodes: list[Choices] = [{"lm_decode": "graphs", "graph_backend": backend}, {"lm_decode": "eager"}]
    if "lm_decode" in given:
        lm_decodes = [{}]
    elif "lm_decode" in fast:
        lm_decodes.insert(0, {"lm_decode": "ternary"})
    audio_decodes = [{"audio_decode": "tuned"}, {"audio_decode": "reference"}] if "audio_decode" in fast else [{}]
    return [{"device": "cuda"} | lm | audio for lm in lm_decodes for audio in audio_decodes]


def fast_decodes(options: Kitten2Options, given: Collection[str]) -> Choices:
    """Choose lm_decode ternary and audio_decode tuned, as far as the user's options allow them."""
    choices = {}
    if options.lm_weights == "packed" and "lm_decode" not in given:
        choices["lm_decode"] = "ternary"
    if options.decoder == "default" and "audio_decode" not in given:
        choices["audio_decode"] = "tuned"
    return choices
