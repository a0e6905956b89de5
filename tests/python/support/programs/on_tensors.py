"""The dialect of PyTorch programs."""

import ml_dtypes
import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint

from . import on_arrays
from .writer import templates

FLOATS = ["float32", "float64", "float16", "bfloat16"]
INTEGERS = ["uint8", "int8", "int16", "int32", "int64"]
STEPS = ["", "", "", 2]
NUMBERS = "0 1 2 3 -1 300 0.0 -0.0 0.5 -2.5 1.003 1e5 1e-40 True dt dt np.inf np.nan 2**40".split()
NO_MOVE = "items[1].stride()"
SAME_SHAPE = ["{a}.roll({k}, {axis})", "{a}.flip({axis})", "{a} * {k}", "{a}.clone()"]

EXPRESSIONS = {
    "moves": templates("""
        {a}[{index}] ¦ {a}[{index}] ¦ {a}[{box}] ¦ {a}.mT ¦ {a}.permute({order}) ¦ -{a} ¦ {a}.abs()
        {a}.roll({k}, {axis}) ¦ torch.roll({a}, {k}) ¦ {a}.flip({axis}) ¦ {a}.rot90({k})
        {a}.reshape({reshaped}) ¦ {a}.flatten() ¦ {a}.clone() ¦ {a}.contiguous() ¦ {a}.squeeze()
        torch.cat([{a}, {c}], {axis}) ¦ torch.stack([{a}, {c}, {a}], {axis}) ¦ {a}.unsqueeze({axis})
        F.pad({a}, ({width}, 1)) ¦ F.pad({a}, (1, 1), 'circular') ¦ F.pad({a}, (1, 0), value=3)
        F.pad({a}, (1, {width}, 1, 1), 'replicate') ¦ F.pad({a}, (1, 1, 0, 1), 'reflect')
        {a}.tile(2) ¦ {a}.repeat_interleave(2, {axis}) ¦ {a}.expand(2, *{a}.shape)
        {a}.to(torch.{dtype}) ¦ {a}.movedim({axis}, 0) ¦ {a}.chunk(2, {axis})[-1] ¦ {a}.unbind()[0]
        {a}.narrow({axis}, 1, 1) ¦ {a}.reshape_as({c}) ¦ rs.flip({a}, {axis}) ¦ {a}.t()
        F.pixel_shuffle({a}, 2) ¦ F.pixel_unshuffle({a}, 2) ¦ {a}.transpose({axis}, 0)
    """),
    "new moves": templates("""
        {a}[{at}{positions}] ¦ {a}.unfold({axis}, 2, 1) ¦ F.unfold({a}, 2, padding={width})
        {a}.detach() ¦ torch.zeros_like({a}) ¦ {a}.new_ones({a}.shape) ¦ torch.full_like({a}, {s})
        {a}.contiguous(memory_format=torch.channels_last) ¦ {a}.view({reshaped}) ¦ {a}.cpu()
    """),
    "gathers": templates("""
        {a}[{at}items[1] % {extent}] ¦ {a}[{at}table['i'] % {extent} - {extent}] ¦ {a}[items[1]]
        {a}.index_select({axis}, items[1] % {extent}) ¦ F.embedding(table['i'], {a})
        {a}[{at}I % {extent}] ¦ {a}.index_select({axis}, items[1] - 1)
        pad_sequence([{a}[1:], {c}, {a}[:1]], {k} > 0, 2.0)
    """),
    "arithmetic": templates("""
        {a} {op} {b} ¦ {a} {op} {b} ¦ {b} {op} {a} ¦ {a} {op} {s} ¦ {s} {op} {a} ¦ {a} {op} {c}
        {a} * {s} + {b} ¦ {a} - {t} * {c} ¦ {a}.ge({b}) ¦ {a} {comparison} {s} ¦ ~{a}
        torch.where({a} {comparison} {s}, {b}, {c}) ¦ torch.where({a} > 1, {s}, {b})
        torch.maximum({a}, {b}) + 0 ¦ {a}.minimum({b}) + 0 ¦ {a}.clamp({s}, {t}) + 0
        {a}.clamp(max={b}) + 0 ¦ F.relu({a}) + 0 ¦ {a}.clamp_min({s}) + 0 ¦ {a} ** 2 ¦ {a}.square()
        {a}.masked_fill({b} > 1, {s}) ¦ {a} << {width} ¦ {a} >> {b} ¦ {a} << {b} ¦ {a}.sqrt()
        torch.logical_and({a}, {b}) ¦ {a}.logical_not() ¦ {a}.logical_xor({b})
        {a}.diff(dim={axis}) ¦ sum([{a}, {b}, {c}]) ¦ {a}.add({b}, alpha={k}) ¦ torch.div({a}, {s})
        {a}.reciprocal() ¦ {a}[{at}1:] - {c}[{at}:-1]
        {a}[{at}2:] + {a}[{at}:-2] - 2 * {a}[{at}1:-1] ¦ torch.eq({a}, {b})
        {w} {comparison} {a}.flip({axis}) ¦ torch.lt({b}, {a}) ¦ {a} {op} {b}.sum()
        {b}.flatten()[0] {op} {a} ¦ {a}.mul({b}).sub({s})
    """),
    "hand-overs": templates("""
        {a}.sum({axis}) ¦ {a}.sum() ¦ {a}.mean({axis}, keepdim=True) ¦ {a}.cumsum({axis})
        {a}.mT[..., :9, :] @ {a} ¦ {a}.sort({axis}).values ¦ {a}[{a} > 1] ¦ {a}.diagonal()
        {a}.data ¦ {a}.exp() ¦ {a} // {s} ¦ torch.tensor({a}.tolist())
        torch.from_numpy({a}.numpy()) ¦ {a} + torch.rand({a}.shape) ¦ F.dropout({a}) ¦ {g}[...]
        items[0] ¦ self.kept ¦ table['a'] ¦ torch.as_tensor({a}) ¦ torch.einsum('...->...', {a})
        {a}.softmax({axis})
    """),
    "autograd": templates("""
        Triple.apply({a}) ¦ Same.apply({a}) ¦ Product.apply({a}, {c})
        checkpoint(shifted_product, {a}, {c}, use_reentrant=False)
        checkpoint(shifted_product, {a}, {c}, use_reentrant=True) ¦ torch.vmap(torch.neg)({a})
        torch.func.grad(lambda t: (t * {c}).sum())({a})
    """),
}

STATEMENTS = {
    "writes": templates("""
        {w}[{box}] = {c}[{box}] ¦ {w}[{index}] = {s} ¦ {w}[...] = {b} ¦ {w}[{index}] = {c}[{index}]
        {w} {op}= {b} ¦ {w} {op}= {s} ¦ {w}[{box}] {op}= {c}[{box}] ¦ {w}[{index}] {op}= {s}
        {w}[{at}1:] = {a}[{at}:-1].clone() ¦ {w}[{at}1:] += {a}[{at}:-1] * {s} ¦ {w}[0] = {a}[-1]
        torch.add({w}, {b}, out={a}) ¦ torch.neg({w}, out={c}) ¦ {w}.copy_({b}) ¦ {w}.fill_({s})
        {w}.zero_() ¦ {w}.mul_({b}).add_({s}) ¦ {w}.masked_fill_({b} > 1, {s}) ¦ {w}[{a} > 1] = 0
        {w}[{c} < 1] = {s} ¦ {w}[{a}[..., 0] > 1] = {s}
        {w}.t_() ¦ {w}.unsqueeze_(0) ¦ {w}[{at}{positions}] = 7 ¦ {w}.clamp_({s}, {t}).add_(0)
        F.relu({w}, True).add_(0) ¦ {w}.data.add_(1) ¦ {w}.neg_() ¦ TripleInPlace.apply({w})
        {w} += {c}\\n{v} = Triple.apply({a}) ¦ {w}.requires_grad_()\\n{v} = Triple.apply({a})
        {v} = {a}.detach()\\n{v}[...].add_({c})
        for i in range(len({w}) % 5):\\n    {a}[i] = {a}[i].roll(i)
    """),
    "captured": templates("""
        {g}[...] = 5 ¦ {g}[0] += 1 ¦ {g}.fill_(2) ¦ G[...] = {a} ¦ torch.add(H, 1, out=H)
        {v} = {a} {op} {g} ¦ {v} = torch.cat([{g}, {a}]) ¦ I[...] += 1
    """),
    "escapes": templates("""
        self.kept = {e} ¦ items.append({e}) ¦ items[0] = {e} ¦ table['a'] = {e} ¦ log.append({e})
        table['b'] = [{a}, ({e},)] ¦ {w}.detach().numpy()[...] = 3 ¦ hidden.append({e}) ¦ {v} = None
        self.count += 1 ¦ items[1][0] += 1 ¦ {w}.requires_grad_()
        {w}.register_hook(lambda gradient: gradient * 2) ¦ {a}.sum().backward(retain_graph=True)
    """),
    "questions": templates("""
        log.append(({a}.shape, {a}.dtype, {a}.numel(), {a}.device, isinstance({a}, torch.Tensor)))
        log.append({a}.is_contiguous()) ¦ log.append({a} is {n}) ¦ log.append(len({a}))
        log.append(({a}.requires_grad, {a}.is_leaf)) ¦ log.append({a}.flatten()[0].item())
    """),
    "control": templates("""
        if {a}.sum() > 0:\\n    {body} ¦ for _ in range(3):\\n    {body}
        with torch.no_grad():\\n    {body} ¦ with torch.inference_mode():\\n    {body}
        with torch.autocast('cpu'):\\n    {body} ¦ with default_dtype(torch.float64):\\n    {body}
        for _ in range(70):\\n    {w} = {a}.roll(1) - {a} ¦ with torch.device('cpu'):\\n    {body}
    """),
}


class Triple(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.flip(0) * 3

    @staticmethod
    def backward(ctx, gradient):
        return gradient.flip(0) * 5


class Same(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x

    @staticmethod
    def backward(ctx, gradient):
        return -gradient


class Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx, a, b):
        ctx.save_for_backward(a, b)
        return a * b

    @staticmethod
    def backward(ctx, gradient):
        a, b = ctx.saved_tensors
        return gradient * b, gradient * a


class TripleInPlace(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(3)

    @staticmethod
    def backward(ctx, gradient):
        return gradient * 3


def shifted_product(a, b):
    return a.roll(1).abs() * b


class DefaultDtype:
    def __init__(self, dtype):
        self.dtype = dtype

    def __enter__(self):
        self.previous = torch.get_default_dtype()
        torch.set_default_dtype(self.dtype)

    def __exit__(self, *_):
        torch.set_default_dtype(self.previous)


def is_array(value):
    return isinstance(value, torch.Tensor)


def casts(x):
    if x.dtype.is_floating_point:
        return [name for name in FLOATS if (x.dtype, name) != (torch.float64, "float16")] + ["bool"]
    return [*FLOATS, *INTEGERS, "bool"]


class Setting(on_arrays.Setting):
    def __init__(self, rng):
        self.trains = rng.random() < 0.4
        super().__init__(rng)
        self.awkward &= not self.trains
        self.tracked = [self.trains and rng.random() < 0.7 for _ in range(4)]

    def dtypes(self):
        if self.trains:  # Sums of small integers are then exact in any order.
            return ["float64"] * 5 + ["int64"]
        return FLOATS[:1] * 5 + FLOATS * 2 + INTEGERS + ["bool"]

    def array(self, rng, shape, dtype):
        if dtype != "bfloat16":
            return torch.from_numpy(super().array(rng, shape, dtype)).clone()
        cells = super().array(rng, shape, ml_dtypes.bfloat16)
        return torch.from_numpy(cells.view("int16")).view(torch.bfloat16).clone()

    def indices(self, rng, shape):
        return torch.from_numpy(super().indices(rng, shape))

    def scope(self, call):
        scope = super().scope(call)
        scope["leaves"] = []
        for i, name in enumerate(("x", "y", "z", "G")):
            if self.tracked[i] and scope[name].is_floating_point() and not self.overlap:
                leaf = scope[name].detach().requires_grad_()
                scope["leaves"].append(leaf)
                # Only what is no leaf may be written to.
                scope[name] = leaf.clone() if (self.seed >> i) % 2 else leaf
        torch.default_generator.manual_seed(call)
        helpers = [Product, Same, Triple, TripleInPlace, checkpoint, shifted_product, pad_sequence]
        scope |= {"torch": torch, "F": torch.nn.functional, "default_dtype": DefaultDtype}
        return scope | {helper.__name__: helper for helper in helpers}


def as_numpy(x):
    x = x.detach()
    return (
        x.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
        if x.dtype == torch.bfloat16
        else x.numpy()
    )


def facts(x):
    return isinstance(x, torch.Tensor), x.dtype, tuple(x.shape), x.requires_grad, x.is_inference()


def _tensors(value):
    if isinstance(value, (list, tuple, dict)):
        items = value.values() if isinstance(value, dict) else value
        return [tensor for item in items for tensor in _tensors(item)]
    return [value] if is_array(value) else []


class Gradient:
    """A sum of gradients may be taken in another order, and its zeros may have another sign."""

    def __init__(self, tensor):
        self.cells = None if tensor is None else as_numpy(tensor.double()).copy()

    def __eq__(self, other):
        if self.cells is None or other.cells is None:
            return self.cells is other.cells
        is_finite = np.isfinite(self.cells) & np.isfinite(other.cells)
        own, others = self.cells[is_finite], other.cells[is_finite]
        is_exact = np.array_equal(own, own.round()) and np.abs(own).max(initial=0) < 256
        slack = 0 if is_exact else 0.02 * np.abs(own).max(initial=0)
        return is_finite.mean() < 0.5 or np.allclose(own, others, rtol=0, atol=slack)

    def __repr__(self):
        return f"Gradient({self.cells})"


def finish(result, scope):
    """A backward pass from each result in turn, and the gradients after each."""
    gradients = []
    for y in _tensors([result, scope["self"].kept, scope["hidden"].values()]):
        if y.requires_grad:
            weights = (torch.arange(y.numel()) % 3).view(y.shape).to(y.dtype)
            try:
                y.backward(weights, retain_graph=True)
            except RuntimeError:
                gradients.append("an error")
                break
            gradients.append([Gradient(leaf.grad) for leaf in scope["leaves"]])
    return torch.rand(1).item(), gradients
