"""What is wrong in a program is an error with the user's own line, compiled or not."""

import textwrap

import pytest
from graphs import graph

import stepgraph as sg
from stepgraph.cli.programs import load

TEMPLATE = """\
import math
import numpy as np
import stepgraph as sg

class Custom(Exception):
    pass

def helper(x):
    return 10 // x

def again(x):
    return again(x - 1) if x else 0

class Faulty(sg.Program):
    big: int = 2**62
    table = np.arange(3)
    {declarations}

    class State:
        whole: int = 0
        real: float = 0.0
        small: np.int8 = 0
        maybe: int | None = None
        who: sg.Id = sg.NO_ID
        items: list[int] = []

    def compute(self, v, messages):
        v.vote_to_halt()
{body}
"""


@pytest.fixture
def failure(tmp_path):
    def message(body, declarations="Message = int", **options):
        source = TEMPLATE.format(body=textwrap.indent(body, " " * 8), declarations=declarations)
        (tmp_path / "faulty.py").write_text(source)
        with pytest.raises(sg.ProgramError) as raised:
            sg.run(load(str(tmp_path / "faulty.py"), []), graph([(1, 2), (2, 3)]), **options)
        assert len(str(raised.value)) < 400
        assert "numba" not in str(raised.value).lower()
        return str(raised.value)

    return message


@pytest.mark.parametrize("engine", ["local", "debug"])
@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("v.whole = self.big + self.big", "overflow"),
        ("v.whole = self.big * 4", "overflow"),
        ("v.whole = 3 ** (v.out_degree + 50)", "overflow"),
        ("v.whole = self.big << 2", "overflow"),
        ("v.whole = abs(-self.big - self.big)", "overflow"),
        ("v.whole = int(self.big * 1e10)", "overflow"),
        ("v.whole = sum([self.big, self.big])", "overflow"),
        ("v.small = 128 + v.whole", "does not fit in int8"),
        ("v.real = 1 / v.real", "by zero"),
        ("v.whole = 1 % v.whole", "by zero"),
        ("v.real = math.sqrt(v.real - 1)", "math domain"),
        ("v.whole = self.table[3 + v.whole]", "out of"),
        ("v.whole = v.items[0]", "out of range"),
        ("v.whole = messages[0]", "out of range"),
        ("v.whole = v.maybe + 1", "None"),
        ("v.whole = v.real + 0.5", "float cannot be stored as int"),
        ("v.items.append(0.5)", "float cannot be stored as int"),
        ("v.broadcast(0.5)", "float cannot be stored as int"),
        ("v.who = 1", "int cannot be stored as Id"),
        ("v.whole = v.id + 1", "Id"),
        ("v.whole = v.id == 1", "only with another Id"),
        ("v.whole = v.wohle", "no 'wohle'. The fields of State are: whole, real"),
        ("v.wohle = 1", "no 'wohle'"),
        ("v.real = sum(e.weight for e in v.edges)", "no column 'weight'"),
        ("v.who = max([e.target for e in v.edges])", "edge.other"),
        ("self.big = 1", "cannot be changed"),
        ("v.add('lost', 1)", "no aggregator 'lost'"),
        ("v.emit(1)", "class Row"),
        ("v.send(v.who, 1)", "NO_ID"),
        ("v.whole = missing", "missing"),
        ("raise ValueError('no good')", "ValueError: no good"),
        ("raise Custom(f'{v.real} is bad')", "Custom"),
        ("assert v.whole, 'must be set'", "must be set"),
    ],
)
def test_both_engines_name_the_line(failure, engine, line, words):
    message = failure(line, engine=engine)
    assert message.startswith("faulty.py, line 29, in ")
    assert words in message
    assert message.endswith(line)


@pytest.mark.parametrize("engine", ["local", "debug"])
def test_a_helper_s_line_is_the_one_named(failure, engine):
    assert failure("v.whole = helper(0)", engine=engine).startswith("faulty.py, line 9, in helper")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("print(v.id)", "engine='debug'"),
        ("v.whole = len(open('x').read())", "engine='debug'"),
        ("import os", "engine='debug'"),
        ("v.real = np.random.default_rng(1).random()", "'default_rng' cannot be used here"),
        ("v.count(f'level {v.whole}')", "not built"),
        ("v.whole = {}.get(v.id, 0)", "what this dict will hold"),
        ("self.table[0] = 1", "read-only"),
        ("v.whole = 1 if v.whole else v.id", "one type"),
        ("v.count('a' + 'b' * v.whole)", "does not work on"),
        ("v.whole = again(3)", "calls itself"),
        ("np.zeros(3, np.int64)[0] = 0.5", "float cannot be stored as int"),
    ],
)
def test_what_does_not_compile(failure, line, words):
    message = failure(line)
    assert message.startswith("faulty.py, line ")
    assert words in message


@pytest.mark.parametrize("engine", ["local", "debug"])
@pytest.mark.parametrize(
    ("declarations", "line", "words"),
    [
        ("schedule = 'monotone'", "v.whole = v.superstep", "has no supersteps"),
        ("schedule = 'topological'; Message = int", "v.send(v.id, 1)", "must follow an edge"),
        ("schedule = 'monotone'; master = lambda self, step: None", "pass", "no master"),
        ("schedule = 'eager'", "pass", "synchronous, topological, monotone"),
        ("_run = lambda self: 1", "v.whole = self._run()", "uses the name _run"),
        ("Message = dict", "pass", "Message cannot be dict"),
        ("", "v.broadcast(1)", "Message = float"),
        ("Message = int; along = lambda self, m, e: m / 2", "v.broadcast(1)", "stored as int"),
        (
            "Message = int; combine = sum",
            "v.broadcast(self.big); v.broadcast(self.big)",
            "overflow",
        ),
    ],
)
def test_declarations(failure, engine, declarations, line, words):
    assert words in failure(line, declarations, engine=engine)


def test_a_field_cannot_take_the_place_of_the_engines_own():
    class Numbers(sg.Program):
        class State:
            _index: int = 7

        def compute(self, v, messages):
            v.vote_to_halt()

    with pytest.raises(sg.ProgramError, match="uses the name _index"):
        sg.run(Numbers(), graph([(1, 2)]))
