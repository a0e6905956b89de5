"""Whole models with random weights. Dynamo alone shows how much of a gain is the back end's own."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import nn
from transformers import LlamaConfig, LlamaForCausalLM, SwinConfig, SwinModel

from .race import Race, one_by_one


def _compiled(model: nn.Module, backend: str) -> nn.Module:
    """It shares the model's weights, and unlike `torch.compile(model)` compiles `generate` too."""
    twin = copy.copy(model)
    twin.forward = torch.compile(model.forward, backend=backend)
    return twin


def _race(name: str, model: nn.Module, work: Callable[[Any], torch.Tensor]) -> Race:
    torch.compiler.reset()
    runners = {
        "Eager": model,
        "Dynamo alone": _compiled(model, "eager"),
        "restride": _compiled(model, "restride"),
    }
    expected = work(model)
    for runner in runners.values():
        assert torch.equal(work(runner), expected)
    return Race(name, {who: one_by_one(partial(work, runner)) for who, runner in runners.items()})


def _trained(model: nn.Module, output: torch.Tensor) -> torch.Tensor:
    torch.autograd.grad(output.square().mean(), list(model.parameters()), allow_unused=True)
    return output


def _llama() -> Race:
    """The layers are those of SmolLM2-135M, but fewer."""
    config = LlamaConfig(
        vocab_size=8192,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=6,
        num_attention_heads=9,
        num_key_value_heads=3,
        eos_token_id=None,
    )
    prompt = torch.randint(config.vocab_size, (1, 128))

    return _race(
        "Llama, 16 tokens after 128",
        LlamaForCausalLM(config).eval(),
        lambda model: model.generate(prompt, max_new_tokens=16),
    )


def _swin() -> Race:
    """The first two stages of Swin-T."""
    config = SwinConfig(depths=[2, 2], num_heads=[3, 6], drop_path_rate=0.0)
    images = torch.randn(2, 3, 224, 224)
    return _race(
        "Swin, training step",
        SwinModel(config),
        lambda model: _trained(model, model(images).last_hidden_state),
    )


def _periodic_network() -> Race:
    layers = [
        module
        for _ in range(3)
        for module in (nn.Conv3d(8, 8, 3, padding=1, padding_mode="circular"), nn.GELU())
    ]
    fields = torch.randn(2, 8, 32, 32, 32)
    return _race(
        "Circular 3-D convolutions, training step",
        nn.Sequential(*layers),
        lambda model: _trained(model, model(fields)),
    )


def models() -> Iterator[Race]:
    for make in (_llama, _swin, _periodic_network):
        yield make()
