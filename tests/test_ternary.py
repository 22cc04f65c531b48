"""The ternary decode against transformers' Qwen3, on the stand-in's weights."""

import copy

import pytest
import torch
from kittenml.kittentts2.ternary import pack_state_dict
from safetensors.torch import save_file

from kitten_speech.engines.kitten2.lm.decode import CACHED_VOICES, Decoder
from kitten_speech.engines.kitten2.lm.packed import load_packed
from kitten_speech.job import Job
from kitten_speech.text.passage import Passage

TEXT = "One day, a little girl named Lily found a needle in her room."


def decoder_for(model, token_map, folder):
    state = {name: tensor for name, tensor in model.state_dict().items() if name != "lm_head.weight"}
    tensors, metadata = pack_state_dict(state)
    save_file(tensors, folder / "packed.safetensors", metadata)
    model.config.to_json_file(folder / "config.json")
    return Decoder(load_packed(folder / "packed.safetensors", folder / "config.json", []), token_map, capacity=512)


def prompt_of(engine):
    return engine.prompts.prompt(engine.voices.built_in("Bruno", Job()), Passage(TEXT, TEXT))


@pytest.fixture(scope="module")
def decoder(eager_engine, tmp_path_factory):
    kitten = eager_engine.eager.kitten
    return decoder_for(kitten.model, kitten.token_map, tmp_path_factory.mktemp("packed"))


@pytest.mark.parametrize("outlier", [0, 1e6])
@torch.no_grad()
def test_logits_are_closer_to_float32_than_kittenmls_are(eager_engine, tmp_path, outlier):
    kitten = eager_engine.eager.kitten
    model, prompt = copy.deepcopy(kitten.model), prompt_of(eager_engine)
    if outlier:  # the first layer writes it into the residual stream, and the later norms are made for it
        down = model.model.layers[0].mlp.down_proj.weight
        down[200] = down[200].sign() * outlier / 8
        for norm in (model.model.layers[1].input_layernorm, model.model.layers[1].post_attention_layernorm):
            norm.weight *= 2**14
            norm.weight[200] = 0.01
    decoder = decoder_for(model, kitten.token_map, tmp_path)
    torch.manual_seed(0)
    forced = torch.randint(2, 6563, (60,))
    ids = torch.tensor([prompt.tokens + decoder.sampler.tokens[forced].tolist()])

    def reference(model):
        output = model(input_ids=ids, speaker_embedding=prompt.speaker, output_hidden_states=True)
        assert output.hidden_states[1].abs().max() > outlier
        return output.logits[0, len(prompt.tokens) - 1 :, decoder.sampler.tokens].float()

    theirs, exact = reference(model), reference(model.float())
    decoder.prefill(prompt, Job())
    decoder.sampler.reset(eager_engine.prompts.settings("stable"), [])
    ours = [decoder.logits.clone()]
    for row in forced:
        decoder.force(int(decoder.sampler.tokens[row]))
        ours.append(decoder.logits.clone())
    assert ((torch.stack(ours) - exact).norm(dim=1) < (theirs - exact).norm(dim=1) / 4).all()


@torch.no_grad()
def test_a_cached_prefix_gives_the_same_bits_and_the_cache_is_bounded(eager_engine, decoder):
    def first_logits(voice):
        prompt = prompt_of(eager_engine)
        tokens = [*prompt.tokens[:3], 100 + voice, *prompt.tokens[4:]]
        decoder.prefill(type(prompt)(str(voice), prompt.speaker, tokens, prompt.prefix), Job())
        return decoder.logits.clone()

    cold, other = first_logits(0), first_logits(1)
    assert torch.equal(first_logits(0), cold)
    assert not torch.equal(other, cold)
    for voice in range(2, CACHED_VOICES + 3):
        first_logits(voice)
    assert len(decoder.prefixes) == CACHED_VOICES
    assert torch.equal(first_logits(0), cold)


def test_the_noise_is_what_kittenmls_sampler_would_draw(decoder):
    torch.manual_seed(5)
    expected, after = torch.empty(len(decoder.model.embedding)).exponential_(), torch.rand(1)
    torch.manual_seed(5)
    decoder.draw_noise()
    assert torch.equal(decoder.noise, expected[decoder.sampler.tokens])
    assert torch.rand(1) == after


def test_only_the_speech_rows_are_scored_and_no_matrix_is_bf16(decoder):
    assert decoder.logits.shape == (6561 + 2,)
    layer = decoder.model.layers[0]
    assert {matrix.dtype for matrix in (layer.qkv, layer.out, layer.gate_up, layer.down)} == {torch.uint8}
