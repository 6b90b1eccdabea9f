"""Seeded programs that write through chains of views."""

import random
from dataclasses import dataclass, replace

import torch

# {t} and {u} are earlier tensors, {d} and {e} are axes, and {i} and {j} are small indices.
VIEWS = (
    "{t}.select({d}, {i})",
    "{t}[..., {i}]",
    "{t}[{i}:{j}]",
    "{t}[{i}::2]",
    "{t}[:, {i}:]",
    "{t}[..., :{j}:3]",
    "{t}.narrow({d}, {i}, 1)",
    "{t}.unbind({d})[{i}]",
    "{t}.split(2, {d})[{i}]",
    "{t}.chunk(3, {d})[{i}]",
    "{t}.tensor_split(2, {d})[{i}]",
    "{t}.tensor_split([1, 3], {d})[{i}]",
    "{t}.transpose({d}, {e})",
    "{t}.permute(2, 0, 1)",
    "{t}.mT",
    "{t}.unsqueeze({d})",
    "{t}.squeeze({d})",
    "{t}.view(-1)",
    "{t}.view_as({u})",
    "{t}.reshape(-1, 2)",
    "{t}.flatten({d})",
    "{t}.ravel()",
    "{t}.unflatten({d}, (1, -1))",
    "{t}.diagonal({i}, {d}, {e})",
    "{t}.expand(2, *{t}.shape)",
    "{t}.expand(2, *{t}.shape)[{i}]",
    "{t}.expand_as({u})",
    "torch.broadcast_tensors({u}, {t})[1]",
    "torch.einsum('...ij->...ji', {t})",
    "{t}.unfold({d}, 2, 3)",
    "{t}.unfold({d}, 2, 1)",
    "{t}.unfold({d}, 2, 1)[..., {i}]",
    "{t}.as_strided((2, 2), (3, 1))",
    "{t}.as_strided((3,), (2,), 1)",
    "{t}.data",
    "{t}.contiguous()",
    "{t}.type_as({u})",
    "{t}.long()",
    "torch.nn.functional.dropout({t}, training=False)",
    "{t}.clone()",
    "{t} + 1",
    "{t}.detach()",
    "{t}.movedim({d}, {e})",
    "{t}.squeeze()",
    "{t}[None, ..., {i}:]",
    "{t}[{t}.size(0) // 2 :]",
    "{t}.split([1, {t}.size({d}) - 1], {d})[1]",
    "{t}.reshape({t}.size(0), -1)",
    "{t}.to(torch.float32)",
    "{t}.new_zeros({t}.shape)",
    "{t}.flip({d})",
    "{t}[[0]]",
    "torch.atleast_2d({t})",
)
WRITES = (
    "{t}.add_(3)",
    "{t}.neg_()",
    "{t}.zero_()",
    "{t}.fill_(2.5)",
    "{t}.fill_({u}.sum() % 8)",
    "{t}.copy_({u})",
    "{t}.copy_({t}.flip({d}).double() * 1.5)",
    "{t}.clamp_(max=2)",
    "{t}.cumsum_({d})",
    "{t}.tril_()",
    "{t}.gt_(1)",
    "{t}.fill_diagonal_(7)",
    "{t}.masked_fill_({t} > 1, -2)",
    "{t}.index_fill_({d}, torch.tensor([0]), 4)",
    "{t}.scatter_({d}, {t}.argmax({d}, keepdim=True), -5)",
    "{t} -= {u}",
    "{t} ^= 5",
    "{t}[{i}] = -3",
    "{t}[{i}:{j}] += 2",
    "{t}[..., {i}] = {t}[..., {j}]",
    "{t}[{t} < 0] = 6",
    "{t}[[1, 0]] = {t}[:2].clone()",
    "torch.add({t}.flip({d}), 1, out={t})",
    "torch._foreach_mul_([{t}, {u}], -1)",
    "{t}.transpose_({d}, {e})",
    "{t}.unsqueeze_({d})",
    "{t}.squeeze_({d})",
    "{t}.data = {u} * 2",
    "{t}.data.mul_(2)",
    "{t} += {t}.double().amax({d}, keepdim=True)",
    "{t}[{t} > 0] += 1",
    "{t}[{t} > 0] = {t}[{t} > 0] * -2",
    "{t}[..., {t}.flatten(0, -2)[0] > 0] = 1",
    "{t}[:, torch.tensor([-1, 0])] *= 3",
    "{t}[torch.arange({t}.size(0)), {i}] = 2",
    "{t}.index_add_({d}, torch.tensor([0, 0]), {t}.index_select({d}, torch.tensor([0, 0])))",
    "{t}.index_put_((torch.tensor([0, 0]),), {t}[0].clone(), accumulate=True)",
    "{t}.masked_scatter_({t} < 1, {t}.flip({d}))",
    "{t}.div_(2, rounding_mode='floor')",
    "{t}.remainder_(3)",
    "torch.gt({t}.flip({d}), 0, out={t})",
    "torch.sum({t}.expand(2, *{t}.shape).clone(), 0, out={t})",
    "torch._foreach_add_([{t}], [{u}], alpha=2)",
)


def _places(tensor):
    """The position in memory of each element."""
    count = tensor.untyped_storage().nbytes() // tensor.element_size()
    return torch.arange(count).as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def _require_no_race(target, operand):
    places = _places(target)
    if places.unique().numel() < places.numel():
        raise ValueError("the target shows an element twice")
    if operand.untyped_storage().data_ptr() == target.untyped_storage().data_ptr():
        read = _places(operand)
        if torch.isin(read, places).any() and not torch.equal(read, places):
            raise ValueError("the operand is part of the target")


@dataclass(frozen=True)
class Program:
    dtype: torch.dtype
    layout: str
    sizes: tuple[int, ...]  # of the dynamic axis; the first is the example's
    lines: tuple[tuple[str, str], ...] = ()  # each statement, and a check that it is defined
    names: tuple[str, ...] = ("x", "a", "b")

    def source(self, with_checks=False):
        lines = [f"{check}; {line}" if with_checks else line for line, check in self.lines]
        body = ["a, b = x.clone(), y * 2", *lines, f"return {', '.join(self.names)}"]
        return "def program(x, y):\n" + "".join(f"    {line}\n" for line in body)

    def function(self, with_checks=False):
        scope = {"torch": torch, "require_no_race": _require_no_race}
        exec(compile(self.source(with_checks), "<program>", "exec"), scope)
        return scope["program"]

    def is_defined(self, size):
        """Whether PyTorch runs it at this size, and no result depends on a kernel's order."""
        try:
            self.function(with_checks=True)(*self.inputs(size))
        except (RuntimeError, IndexError, ValueError, TypeError):
            return False
        return True

    def inputs(self, size):
        """Small whole numbers, so that every order of arithmetic gives the same bits."""
        generator = torch.Generator().manual_seed(size)

        def draw(*shape):
            return torch.randint(-4, 5, shape, generator=generator).to(self.dtype)

        if self.layout == "overlapping":
            x = draw(size, 3, 4)
            return x, x[:, 1]
        layouts = {
            "contiguous": lambda: draw(size, 3, 4),
            "permuted": lambda: draw(4, size, 3).permute(1, 2, 0),
            "gapped": lambda: draw(size, 3, 8)[..., ::2],
        }
        return layouts[self.layout](), draw(size, 4)


def _extended(program, rng):
    """The program with one more statement: a view and a write take turns."""
    names = program.names
    writes = len(program.lines) > 1 and len(program.lines) % 2 == 0
    template = rng.choice(WRITES if writes else VIEWS)
    target, other = rng.choice(names + names[-2:]), rng.choice(names)
    axes = {"d": rng.randint(-1, 2), "e": rng.randint(-1, 2)}
    line = template.format(t=target, u=other, i=rng.randint(-2, 2), j=rng.randint(-2, 3), **axes)
    if not writes:
        name = f"v{len(names)}"
        step = f"{name} = {line}", "pass"
        return replace(program, lines=(*program.lines, step), names=(*names, name))
    other = other if "{u}" in template else target
    check = f"require_no_race({target}, {other}); require_no_race({other}, {other})"
    step = line, "pass" if ".zero_(" in line or ".fill_(" in line else check
    return replace(program, lines=(*program.lines, step))


def generate(seed, statements=10):
    """A program that is defined at its first two sizes."""
    rng = random.Random(seed)
    program = Program(
        dtype=rng.choice([torch.float32, torch.float32, torch.int64, torch.int32]),
        layout=rng.choice(["contiguous"] * 4 + ["permuted", "gapped", "overlapping"]),
        sizes=rng.choice([(4, 5, 1, 2), (4, 7, 3, 1), (1, 4, 2, 5), (0, 4, 1, 2), (3, 6, 2, 9)]),
    )
    while len(program.lines) < statements:
        longer = _extended(program, rng)
        if all(map(longer.is_defined, program.sizes[:2])):
            program = longer
    return program
