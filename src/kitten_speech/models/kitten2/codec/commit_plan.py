"""Where a stream's commits end. That follows from the voice and the device alone, and never from the timing."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from kitten_speech.models.kitten2.codec.base import BLOCK_TOKENS, FRAMES_PER_TOKEN
from kitten_speech.models.kitten2.codec.vocoder_stream import held_frames

# In tokens. The makers' GPU starts with 4 and then 5, but on a CPU a second commit takes longer than those play.
FIRST_TOKENS, LARGEST_TOKENS = 14, 50


@dataclass(frozen=True)
class Pace:
    """The slowest machine that `grow` keeps a player fed on. Costs are counted in the time that one token plays."""

    first_tokens: int
    commit_cost: float
    new_token_cost: float  # in the language model, the flow and the vocoder
    open_token_cost: float  # in the flow alone, which computes an open block again


PACES = {
    "cpu": Pace(FIRST_TOKENS, 2.35, 0.64, 0.06),  # measured, and scaled to an RTF of 0.8 for a streamed sentence
    "cuda": Pace(8, 3, 0.35, 0),  # 120 ms a commit and 14 ms a token, which is four times the estimate for a GB10
}


def commit_ends(policy: str, prompt_tokens: int, device: str = "cpu") -> Iterator[int]:
    """Yield the token at which each commit ends, for ever.

    `fixed` delivers evenly. `grow` starts early, and makes each commit as large as the audio before it has time for.
    """
    pace = PACES[device]
    end = pace.first_tokens if policy == "grow" else LARGEST_TOKENS
    elapsed = 0.0  # since the first audio
    for commit in itertools.count():
        yield end
        overhead = pace.commit_cost + pace.open_token_cost * ((prompt_tokens + end) % BLOCK_TOKENS)
        unplayed = end - held_frames(commit) / FRAMES_PER_TOKEN - elapsed
        size = min(int((unplayed - overhead) / pace.new_token_cost), LARGEST_TOKENS)
        left_open = (prompt_tokens + end + size) % BLOCK_TOKENS
        if 2 * left_open <= size:  # better to end with a block
            size -= left_open
        elapsed += overhead + pace.new_token_cost * size
        end += size
