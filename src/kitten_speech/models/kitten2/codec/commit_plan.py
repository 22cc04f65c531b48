"""Where a stream's commits end. That follows from the voice alone, so the audio never depends on the timing."""

import itertools
from collections.abc import Iterator

from kitten_speech.models.kitten2.codec.base import BLOCK_TOKENS, FRAMES_PER_TOKEN
from kitten_speech.models.kitten2.codec.vocoder_stream import held_frames

# In tokens. The makers' GPU starts with 4 and then 5, but on a CPU a second commit takes longer than those play.
FIRST_TOKENS, LARGEST_TOKENS = 14, 50
# What a commit takes on a CPU whose RTF for a streamed sentence is 0.8, counted in the time that one token plays.
COMMIT_COST = 2.35
NEW_TOKEN_COST = 0.64  # in the language model, the flow and the vocoder
OPEN_TOKEN_COST = 0.06  # in the flow alone, which computes an open block again


def commit_ends(policy: str, prompt_tokens: int) -> Iterator[int]:
    """Yield the token at which each commit ends, for ever.

    `fixed` delivers evenly. `grow` starts early, and makes each commit as large as the audio before it has time for.
    """
    end = FIRST_TOKENS if policy == "grow" else LARGEST_TOKENS
    elapsed = 0.0  # since the first audio
    for commit in itertools.count():
        yield end
        overhead = COMMIT_COST + OPEN_TOKEN_COST * ((prompt_tokens + end) % BLOCK_TOKENS)
        unplayed = end - held_frames(commit) / FRAMES_PER_TOKEN - elapsed
        size = min(int((unplayed - overhead) / NEW_TOKEN_COST), LARGEST_TOKENS)
        left_open = (prompt_tokens + end + size) % BLOCK_TOKENS
        if 2 * left_open <= size:  # better to end with a block
            size -= left_open
        elapsed += overhead + NEW_TOKEN_COST * size
        end += size
