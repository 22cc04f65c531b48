import pytest
import torch

from kitten_speech.models.kitten2.lm import load_check


def test_logits_that_are_partly_wrong_fail_unless_both_sides_are_bfloat16():
    plain, noise = torch.randn(2, load_check.STEPS, 6563, generator=torch.Generator().manual_seed(0))
    load_check.judge(plain + noise * 10 ** (-36 / 20), plain, [True])
    load_check.judge(plain + noise * 10 ** (-34 / 20), plain, [True], load_check.BFLOAT16_SNR_DB)
    with pytest.raises(RuntimeError, match="34 dB SNR, and 35 are needed"):
        load_check.judge(plain + noise * 10 ** (-34 / 20), plain, [True])
