"""Makes one chunk's frames: the backbone chooses each frame's first code, and the depth decoder the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from transformers import DynamicCache

from kitten_speech.core.job import Poll
from kitten_speech.models.breeze.networks import Networks

CODES = 2048  # the ids from here to the end of speech are reserved
MAX_FRAMES = 1500
MAX_POSITIONS = 2048


@dataclass(frozen=True)
class Settings:
    temperature: float = 0.9
    top_k: int = 50
    repetition_penalty: float = 1.1  # without it, silence can run on
    guidance_scale: float = 1.0


class Generation:
    def __init__(
        self, networks: Networks, prompts: Sequence[Tensor], settings: Settings, generator: torch.Generator
    ) -> None:
        """Start a chunk. `prompts` has one prompt, or for guidance also the same without its instructions."""
        self._networks = networks
        self._settings = settings
        self._generator = generator
        self.room = min(MAX_FRAMES, MAX_POSITIONS - prompts[0].shape[1])  # for frames
        self._caches = [DynamicCache() for _ in prompts]
        self._unread = list(prompts)
        self._was_chosen = torch.zeros(networks.vocabulary + 1, dtype=torch.bool, device=networks.device)

    def read(self) -> list[Tensor]:
        """Give the backbone the prompt or the last frame. Returns each branch's hidden state."""
        backbone = self._networks.backbone_model
        outputs = (
            backbone(inputs_embeds=inputs, past_key_values=cache, use_cache=True)
            for inputs, cache in zip(self._unread, self._caches, strict=True)
        )
        return [output.last_hidden_state[:, -1] for output in outputs]

    def choose_frame(self, hidden: Sequence[Tensor], poll: Poll) -> Tensor | None:
        """Sample the next frame's codes. None at the end of the speech."""
        networks = self._networks
        penalty = self._settings.repetition_penalty
        logits = self._guided([networks.lm_head(each.float())[0] for each in hidden])
        penalized = torch.where(logits < 0, logits * penalty, logits / penalty)
        first = self._sample(torch.where(self._was_chosen, penalized, logits))
        if first.item() == networks.vocabulary:
            return None
        self._was_chosen[first] = True

        codes = [first]
        caches = [DynamicCache() for _ in hidden]
        inputs = torch.cat([torch.zeros_like(first), first])  # the hidden state takes the first place
        for codebook in range(1, networks.codebooks):
            poll()
            outputs = [
                networks.depth_decoder(
                    input_ids=inputs[None],
                    backbone_last_hidden_state=state if codebook == 1 else None,
                    past_key_values=cache,
                    use_cache=True,
                    logits_to_keep=1,
                )
                for state, cache in zip(hidden, caches, strict=True)
            ]
            inputs = self._sample(self._guided([output.logits[0, -1].float() for output in outputs]))
            codes.append(inputs)
        frame = torch.cat(codes)
        self._unread = [networks.embed_frames(frame[None])] * len(hidden)
        return frame

    def _guided(self, logits: Sequence[Tensor]) -> Tensor:
        if len(logits) == 1:
            return logits[0]
        positive, negative = logits
        return negative + self._settings.guidance_scale * (positive - negative)

    def _sample(self, logits: Tensor) -> Tensor:
        temperature = self._settings.temperature
        top_k = self._settings.top_k
        logits[CODES : self._networks.vocabulary] = -torch.inf
        if temperature == 0:
            return logits.argmax(dim=-1, keepdim=True)
        logits = logits / temperature
        if top_k:
            logits = logits.masked_fill(logits < logits.topk(top_k).values[-1], -torch.inf)
        return torch.multinomial(logits.softmax(dim=-1), 1, generator=self._generator)
