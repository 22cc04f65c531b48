"""Runs kittenml's public `generate` and records each stage. It imports nothing of ours, so it shares no fault with us.

Reads its task as JSON on stdin, and writes FIXTURE.npz.
"""

import copy
import json
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from kittenml import KittenTTS
from kittenml.kittentts2 import text, vocoder
from torch import Tensor
from torch.nn import functional

BLOCK_TOKENS, LOOKAHEAD = 25, 3
EARLY_COMMIT_ENDS = (4, 37)  # in tokens: one in the first open block, and one after a block has been finished


def watch(owner: Any, name: str, after: Callable[[Any], object]) -> None:
    """Hand each later result of `owner`'s function `name` to `after`."""
    inner = getattr(owner, name)

    def watched(*arguments: Any, **keywords: Any) -> Any:
        result = inner(*arguments, **keywords)
        after(result)
        return result

    setattr(owner, name, watched)


class Recorder:
    """Records each stage's result in `trace`. It changes nothing: the audio is what it would be without it."""

    def __init__(self, model: Any) -> None:
        self.trace: dict[str, Any] = {}
        self._model = model
        self._chunk = -1
        self.conditioning: Any = None  # of the last chunk
        ids = model.token_map
        self.rows = sorted([ids.speech_end_id, ids.stop_id, *range(ids.audio_id_base, ids.audio_id_end)])
        self._generate = model.model.generate
        self._decode = model.codec.decode
        model.model.generate, model.codec.decode = self._tokens, self._audio
        watch(text, "normalize_text", lambda spoken: self.trace.update(spoken=spoken))
        watch(text, "split_for_synthesis", lambda chunks: self.trace.update(chunks=chunks))
        watch(model.codec.s3gen, "flow_inference", self._keep_mel)
        watch(model.codec.s3gen, "hift_inference", self._keep_vocoded)
        predictor = model.codec.s3gen.mel2wav.f0_predictor
        self._exact_pitch = copy.deepcopy(predictor).double()
        watch(predictor, "forward", lambda pitch: self._keep(pitch=pitch[0]))

    def begin(self) -> None:
        self.trace = {}
        self._chunk = -1

    def _keep(self, **values: Any) -> None:
        for name, value in values.items():
            if isinstance(value, Tensor):
                value = value.cpu().numpy()
            self.trace[f"{name}.{self._chunk}"] = np.array(value)

    def _keep_mel(self, mels: Tensor) -> None:
        self._keep(mel=mels[0], exact_pitch=self._exact_pitch(mels.double())[0])

    def _keep_vocoded(self, output: tuple[Tensor, Tensor]) -> None:
        waves, sources = output  # batches of one
        self._keep(vocoded=waves[0], source=sources[0, 0])

    def _tokens(self, prompt: Tensor, **arguments: Any) -> Any:
        self._chunk += 1
        rows = prompt.new_tensor(self.rows)
        logits: list[Tensor] = []
        stray_chances = []  # at each step, the probability that the sampler picks a token outside the speech rows

        def note_logits(module: Any, inputs: Any, output: Tensor) -> None:
            if not logits:
                self._keep(prefill=output[0, -1].float())
            logits.append(output[0, -1, rows].float())

        def note_strays(ids: Tensor, scores: Tensor) -> Tensor:
            stray_chances.append(float(scores[0].double().softmax(0).index_fill(0, rows, 0).sum()))
            return scores

        arguments["logits_processor"].append(note_strays)
        with self._model.model.lm_head.register_forward_hook(note_logits):
            output = self._generate(prompt, **arguments)
        tokens = output[0, prompt.shape[1] :]
        self._keep(prompt=prompt[0], tokens=tokens, logits=torch.stack(logits), stray_chances=stray_chances)
        self._keep(picked_stray=np.isin(tokens.cpu().numpy(), self.rows, invert=True))
        return output

    def _audio(self, conditioning: Any, codes: list[int]) -> Any:
        self._keep(codes=np.array(codes, np.int64), cpu_random=torch.get_rng_state())
        if self._model.device == "cuda":
            self._keep(cuda_random=torch.cuda.get_rng_state())
        self.conditioning = conditioning
        wave = self._decode(conditioning, codes)
        self._keep(wave=np.zeros(0, np.float32) if wave is None else wave)
        return wave


@torch.no_grad()
def add_float32_logits(model: Any, trace: dict[str, Any], voice: str, rows: list[int]) -> None:
    speaker = torch.tensor(np.load(model.voices[voice]["artifacts"])["embedding"], device=model.device)[None]
    for chunk in range(len(trace["chunks"])):
        tokens = trace[f"tokens.{chunk}"]
        ids = torch.tensor([[*trace[f"prompt.{chunk}"], *tokens[:-1]]], device=model.device)
        output = model.model(input_ids=ids, speaker_embedding=speaker, logits_to_keep=len(tokens), use_cache=False)
        trace[f"exact.{chunk}"] = output.logits[0][:, rows].cpu().numpy()


def flow_inputs(model: Any, clip: str | Path) -> dict[str, Any]:
    prompt = model.codec.reference_conditioning(clip)
    names = {"prompt_tokens": "prompt_token", "prompt_mel": "prompt_feat", "x_vector": "embedding"}
    found = {name: prompt[theirs][0].cpu().numpy() for name, theirs in names.items()}
    return found | {"prompt_tokens": found["prompt_tokens"].astype(np.int32)}


def cloned(model: Any, clip: Path) -> dict[str, Any]:
    """Run every voice encoder on a clip that is new to the model, and note the values that the tokenizer rounds."""
    digits = []
    projection = model.codec.s3gen.get_submodule("tokenizer.quantizer._codebook.project_down")
    with projection.register_forward_hook(lambda _, __, output: digits.append(0.999 * output.tanh().T.cpu().numpy())):
        found = {"speaker": model.speaker_encoder(clip), "tokens": np.array(model.codec.encode_reference(clip))}
        found |= flow_inputs(model, clip)
    return found | dict(zip(("digits", "prompt_digits"), digits, strict=True))


def add_voice(model: Any, trace: dict[str, Any], voice: str, scratch: Path) -> None:
    clip = model.voices[voice]["reference"]
    trace |= {f"voice_{key}": value for key, value in flow_inputs(model, clip).items()}  # as `generate` had them
    shutil.copy(clip, scratch)
    trace |= {f"cloned_{key}": value for key, value in cloned(model, scratch).items()}
    scratch.unlink()


@torch.inference_mode()
def add_commits(flow: Any, trace: dict[str, Any], conditioning: Any) -> None:
    """Run the flow with its chunk masks on, for a few commits of each chunk. Each run starts from the prompt."""
    prompt, prompt_mel = conditioning["prompt_token"], conditioning["prompt_feat"].transpose(1, 2)
    speaker = flow.spk_embed_affine_layer(functional.normalize(conditioning["embedding"]))
    prompt_frames = 2 * prompt.shape[1]

    def mel(codes: list[int], noise: np.ndarray) -> Tensor:
        tokens, frames = torch.cat([prompt, prompt.new_tensor([codes])], 1), len(noise)
        hidden, _ = flow.encoder(flow.input_embedding(tokens.long()), tokens.new_tensor([tokens.shape[1]]))
        content = flow.encoder_proj(hidden[:, :frames]).transpose(1, 2)
        given = {"spks": speaker, "cond": functional.pad(prompt_mel, (0, frames - prompt_mel.shape[2]))}
        start = content.new_tensor(noise.T[None])
        mels, _ = flow.decoder(content, content.new_ones(1, 1, frames), 2, **given, noised_mels=start, meanflow=True)
        return torch.transpose(mels[0], 0, 1)

    flow.encoder.static_chunk_size, flow.decoder.estimator.static_chunk_size = BLOCK_TOKENS, 2 * BLOCK_TOKENS
    for chunk in range(len(trace["chunks"])):
        spoken = trace[f"codes.{chunk}"].tolist()
        if not spoken:
            continue
        codes = spoken + [vocoder.S3GEN_SIL] * LOOKAHEAD
        ends = [end for end in EARLY_COMMIT_ENDS if end + LOOKAHEAD <= len(spoken)] + [len(codes)]
        # A stream starts its prompt from the first numbers of this generator, too.
        noise = np.random.default_rng(0).standard_normal((prompt_frames + 2 * len(codes), 80), np.float32)
        pieces, first_frame = [], prompt_mel.shape[2]
        for end in ends:
            pieces.append(mel(codes[: end + LOOKAHEAD], noise[: prompt_frames + 2 * end])[first_frame:])
            first_frame = prompt_frames + 2 * end
        trace[f"commit_ends.{chunk}"], trace[f"commit_noise.{chunk}"] = ends, noise[prompt_frames:]
        trace[f"committed.{chunk}"] = torch.cat(pieces).cpu().numpy()
    flow.encoder.static_chunk_size = flow.decoder.estimator.static_chunk_size = 0


def speak(model: Any, name: str, request: dict[str, Any]) -> Any:
    print(f"reference: {name}", file=sys.stderr, flush=True)
    choices = {key: request[key] for key in ("voice", "preset", "normalize") if key in request}
    return model.generate(request["input"], **choices, advanced={"seed": request["seed"]})


def main() -> None:
    task = json.load(sys.stdin)
    folders = task["folders"]
    traces = {}
    torch.set_num_threads(task["threads"])
    vocoder.hf_hub_download = lambda filename, **_: Path(folders["chatterbox-turbo"], filename)
    model = KittenTTS(folders["kitten-tts-2"], device=task["device"])
    if task.get("waveforms_only"):
        for name, request in task["fixtures"].items():
            np.savez(Path(task["out"]) / f"{name}.npz", joined=speak(model, name, request))
        return
    recorder = Recorder(model)
    for name, request in task["fixtures"].items():
        recorder.begin()
        audio = speak(model, name, request)
        traces[name] = recorder.trace | {"joined": audio}
        if task["commits"]:
            add_commits(model.codec.s3gen.flow, traces[name], recorder.conditioning)
    if task["encoders"]:
        print("reference: the voice encoders in float32", file=sys.stderr, flush=True)
        torch.backends.cudnn.allow_tf32 = False
        for name, trace in traces.items():
            add_voice(model, trace, task["fixtures"][name]["voice"], Path(task["out"]) / f"{name}-clip.wav")
    if task["float32"]:
        print("reference: the same tokens in float32", file=sys.stderr, flush=True)
        model.model.float()
        for name, trace in traces.items():
            add_float32_logits(model, trace, task["fixtures"][name]["voice"], recorder.rows)
    for name, trace in traces.items():
        np.savez(Path(task["out"]) / f"{name}.npz", **trace)


if __name__ == "__main__":
    main()
