"""Seeded programs that write through chains of views."""

import random
from dataclasses import dataclass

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
)


@dataclass
class Program:
    source: str
    dtype: torch.dtype
    layout: str
    sizes: tuple[int, ...]  # of the dynamic axis; the first is the example's

    def function(self):
        scope = {"torch": torch}
        exec(compile(self.source, "<program>", "exec"), scope)
        return scope["program"]

    def inputs(self, size):
        """Small whole numbers, so that every order of arithmetic gives the same bits."""
        generator = torch.Generator().manual_seed(size)

        def draw(*shape):
            return torch.randint(-4, 5, shape, generator=generator).to(self.dtype)

        layouts = {
            "contiguous": lambda: draw(size, 3, 4),
            "permuted": lambda: draw(4, size, 3).permute(1, 2, 0),
            "gapped": lambda: draw(size, 3, 8)[..., ::2],
        }
        return layouts[self.layout](), draw(size, 4)


def _source(lines, names):
    body = ["a, b = x.clone(), y * 2", *lines, f"return {', '.join(names)}"]
    return "def program(x, y):\n" + "".join(f"    {line}\n" for line in body)


def _runs(program):
    try:
        for size in program.sizes[:2]:
            program.function()(*program.inputs(size))
    except (RuntimeError, IndexError, ValueError, TypeError, NotImplementedError):
        return False
    return True


def generate(seed, statements=10):
    """A program that PyTorch runs at its first two sizes."""
    rng = random.Random(seed)
    program = Program(
        source="",
        dtype=rng.choice([torch.float32, torch.float32, torch.int64, torch.int32]),
        layout=rng.choice(["contiguous", "contiguous", "permuted", "gapped"]),
        sizes=rng.choice([(4, 5, 1, 2), (4, 7, 3, 1), (1, 4, 2, 5), (0, 4, 1, 2), (3, 6, 2, 9)]),
    )
    lines, names = [], ["x", "a", "b"]
    while len(lines) < statements:
        writes = len(lines) > 1 and len(lines) % 2 == 0
        line = rng.choice(WRITES if writes else VIEWS).format(
            t=rng.choice(names + names[-2:]),
            u=rng.choice(names),
            d=rng.randint(-1, 2),
            e=rng.randint(-1, 2),
            i=rng.randint(-2, 2),
            j=rng.randint(-2, 3),
        )
        made = [] if writes else [f"v{len(names)}"]
        line = line if writes else f"{made[0]} = {line}"
        program.source = _source([*lines, line], names + made)
        if _runs(program):
            lines.append(line)
            names += made
    return program
