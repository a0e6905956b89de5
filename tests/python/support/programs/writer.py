"""Writes a program one statement at a time, and runs each to learn what the next may use.

A dialect gives the templates. In them, `{a}` is an array and the other fields are chosen to suit
it: see `Fields`. `{v}` is the name for a new value.
"""

import math
import random
import textwrap
import warnings

PARAMETERS = "x, y, z, self, items, table, dt"


def templates(text):
    """One for each line, or several between bars. `\\n` stands for a line break."""
    parts = (part for line in text.strip().splitlines() for part in line.split(" ¦ "))
    return [part.strip().replace("\\n", "\n") for part in parts]


class Fields(dict):
    """The fields of one template. Each is chosen when it is first asked for."""

    def __init__(self, writer, depth):
        self.writer, self.rng, self.depth = writer, writer.rng, depth

    def __missing__(self, name):
        self[name] = getattr(self, f"_{name}")()
        return self[name]

    @property
    def shape(self):
        if "shape" not in self:
            self["shape"] = tuple(self.writer.evaluate(self["a"]).shape)
        return self["shape"]

    def _a(self):
        if self.depth < 2 and self.rng.random() < 0.25:
            return f"({self.writer.expression(self.depth + 1)})"
        return self._n()

    def _n(self):
        """The name of an array, most often a recent one."""
        names = self.writer.arrays()
        return self.rng.choice(names[-3:] if self.rng.random() < 0.6 else names)

    def _w(self):
        """`{a}` as a name, which can be written to."""
        self["a"] = self._n()
        return self["a"]

    def _b(self):
        """An array that broadcasts to the shape of `{a}`."""

        def fits(name):
            own = tuple(self.writer.evaluate(name).shape)
            pairs = zip(own[::-1], self.shape[::-1], strict=False)
            return len(own) <= len(self.shape) and all(n in (1, m) for n, m in pairs)

        if self.rng.random() < 0.15:
            return self["c"]
        names = [name for name in self.writer.arrays() + self.writer.captured if fits(name)]
        return self.rng.choice(names or [self["a"]])

    def _c(self):
        """An array of just the shape of `{a}`."""
        names = self.writer.arrays() + self.writer.captured
        names = [name for name in names if tuple(self.writer.evaluate(name).shape) == self.shape]
        name = self.rng.choice(names or [self["a"]])
        if self.shape and self.rng.random() < 0.5:
            form = self.rng.choice(self.writer.dialect.SAME_SHAPE)
            return f"({form.format(a=name, axis=self._axis(), k=self._k())})"
        return name

    def _g(self):
        return self.rng.choice(self.writer.captured)

    def _v(self):
        if self.rng.random() < 0.2:
            return self.rng.choice(self.writer.arrays())
        return f"v{len(self.writer.statements)}"

    def _axis(self):
        rank = max(len(self.shape), 1)
        return self.rng.randrange(-rank, rank)

    def _at(self):
        """The slices that come before the one of `{axis}`."""
        return ":, " * (self["axis"] % max(len(self.shape), 1))

    def _extent(self):
        return self.shape[self["axis"]] if self.shape else 1

    def _positions(self):
        extent = max(self["extent"], 1)
        return [self.rng.randrange(-extent, extent) for _ in range(self.rng.randint(1, 4))]

    def _order(self):
        return tuple(self.rng.sample(range(len(self.shape)), len(self.shape)))

    def _index(self):
        def item(extent):
            if extent > 0 and self.rng.random() < 0.2:
                return str(self.rng.randrange(-extent, extent))
            start, stop = self.rng.choice(("", "", 1, 2, -3)), self.rng.choice(("", "", -1, -2, 3))
            return f"{start}:{stop}:{self.rng.choice(self.writer.dialect.STEPS)}"

        items = [item(extent) for extent in self.shape[: self.rng.randint(1, 4)]]
        if self.rng.random() < 0.1:
            items.insert(self.rng.randint(0, len(items)), "None")
        return ", ".join(items) or "..."

    def _box(self):
        return ", ".join(self.rng.choice((":", "1:-1", "1:", ":-1")) for _ in self.shape) or "..."

    def _reshaped(self):
        cells = math.prod(self.shape)
        factor = self.rng.choice([n for n in range(1, 7) if cells % n == 0])
        return self.rng.choice(((-1,), (factor, cells // factor), (cells // factor, 1, factor)))

    def _k(self):
        return self.rng.choice((-2, -1, 1, 1, 2, 3))

    def _width(self):
        return self.rng.choice((0, 1, 1, 2))

    def _s(self):
        """A number."""
        return self.rng.choice(self.writer.dialect.NUMBERS)

    def _t(self):
        return self.rng.choice(self.writer.dialect.NUMBERS)

    def _dtype(self):
        """One that `{a}` can be cast to without a departure."""
        return self.rng.choice(self.writer.dialect.casts(self.writer.evaluate(self["a"])))

    def _op(self):
        return self.rng.choice("+ + - - * * / & | ^".split())

    def _comparison(self):
        return self.rng.choice("< <= > >= == !=".split())

    def _e(self):
        return self.writer.expression(self.depth + 1)

    def _body(self):
        return textwrap.indent(self.writer.statement_text(self.depth + 1), "    ").lstrip()


class Writer:
    def __init__(self, dialect, seed):
        self.dialect, self.rng = dialect, random.Random(seed)
        self.setting = dialect.Setting(self.rng)
        self.scope = self.setting.scope(0)
        self.captured = ["G", "H", "self.w"]
        self.statements = []
        self._has_error = False
        # Each program leans on a few kinds of work, so that long runs of each kind occur.
        weights = (0, 1, 1, 5)
        self._expressions = {kind: self.rng.choice(weights) for kind in dialect.EXPRESSIONS}
        self._expressions["moves"] += 1
        self._statements = {kind: self.rng.choice(weights) for kind in dialect.STATEMENTS}

    def evaluate(self, text):
        return eval(text, self.scope)

    def arrays(self):
        """Their names, the latest last."""
        return [
            name
            for name, value in self.scope.items()
            if name[0] in "xyzv" and self.dialect.is_array(value)
        ]

    def _pick(self, groups, weights):
        (kind,) = self.rng.choices(list(weights), list(weights.values()))
        return self.rng.choice(groups[kind])

    def expression(self, depth=0):
        template = self._pick(self.dialect.EXPRESSIONS, self._expressions)
        return template.format_map(Fields(self, depth))

    def statement_text(self, depth=0):
        if depth > 1 or not any(self._statements.values()) or self.rng.random() < 0.6:
            return "{v} = {e}".format_map(Fields(self, depth - 1))
        template = self._pick(self.dialect.STATEMENTS, self._statements)
        return template.format_map(Fields(self, depth))

    def _add_statement(self):
        try:
            text = self.statement_text()
        except Exception:
            return
        before = dict(self.scope)
        try:
            exec(text, self.scope)
        except Exception:
            luck = self.rng.random()
            if luck > 0.15:
                self.scope.clear()
                self.scope.update(before)
                return
            self._has_error = True
            if luck > 0.02:
                handler = "except Exception as error:\n    log.append(error)"
                text = f"try:\n{textwrap.indent(text, '    ')}\n{handler}"
        self.statements.append(text)
        for name in self.arrays():
            if math.prod(self.scope[name].shape) > self.setting.max_cells:
                self.scope[name] = None

    def program(self):
        """Its statements, its last line, and whether its results may be fresh copies."""
        length = self.rng.choice((1, 2, 4, 8, 8, 14))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            while len(self.statements) < length and self.arrays():
                self._add_statement()
        names = self.arrays() or ["x"]
        last, other = names[-1], self.rng.choice(names)
        result = self.rng.choice(
            (
                *(last, last, f"{last}, {other}", f"[{other}, {last}]", ", ".join(names)),
                *(f"{{'a': {last}, 'b': ({other}, 3)}}", "None"),
            )
        )
        # The reference promises fresh copies for a function that only moves. This one then does
        # more. It does so first if it has an error or turns gradients off, since such a function
        # is also let off some errors, and some of PyTorch's rules for views.
        text = "".join(self.statements)
        is_strict = self._has_error or "no_grad" in text or "inference_mode" in text
        may_copy = self.rng.random() < 0.15 and not is_strict
        if not may_copy:
            place = 0 if is_strict else self.rng.randint(0, length)
            self.statements.insert(place, self.dialect.NO_MOVE)
        return self.statements, f"return {result}", may_copy


def source_of(statements, last_line):
    body = textwrap.indent("\n".join([*statements, last_line]), "    ")
    return f"def program({PARAMETERS}):\n{body}\n"
