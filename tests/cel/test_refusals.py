"""Expressions that fail when the contract loads, and payloads that try to make a rule slow."""

import contextlib
import random
from decimal import Decimal

import pytest

from stream_guard.errors import ContractError
from stream_guard.rules.cel import EvaluationError, compile_expression
from stream_guard.rules.cel.parser import MAX_NESTING
from stream_guard.shape import Duration, Kind, Shape, Timestamp
from tests.cel.shapes import (
    ANY,
    LONG,
    STRING,
    TIMESTAMP,
    list_of,
    nullable,
    record,
    run,
    run_on_x,
)

ORDER = record(
    is_open=True,
    amount_cents=LONG,
    currency=STRING,
    status=Shape(Kind.STRING, symbols=("PLACED", "PAID")),
    items=list_of(record(qty=LONG)),
    created_at=TIMESTAMP,
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("record.amount_cent > 0", "record has no field amount_cent; did you mean amount_cents?"),
        ("has(record.CURRENCY)", "did you mean currency?"),
        ("record.items.all(i, i.qyt > 0)", "i has no field qyt; did you mean qty?"),
        ("record.zzz == 1", "Write record['zzz'] for a field that the schema does not declare"),
        ("record.items.qty > 0", "record.items is list, which has no field qty; try record.items.all("),
        ("amount_cents > 0", "write record.amount_cents"),
        ("message.amount_cents > 0", "message is not defined; fields are under `record`"),
        ("in(record.currency)", "`in` goes between two values"),
        ("True", "write true, false and null"),
        ("record.created_at < now", "use event_time"),
        ("record.status == 'PAYD'", "record.status has no symbol 'PAYD'; did you mean PAID?"),
        ("record.status in ['PAID', 'placed']", "did you mean PLACED?"),
        ("record.amount_cents == '1'", "compares int with string"),
        ("record.amount_cents == true", "compares int with bool"),
        ("record.currency in [1, 2]", "compares string with int"),
        ("record.currency > 0", "> does not apply to (string, int)"),
        ("record.created_at > 0", "> does not apply to (timestamp, int)"),
        ("record.amount_cents * 0.5 > 0", "convert one side"),
        ("record.amount_cents && true", "record.amount_cents must be bool, but is int"),
        ("'E' in record.currency", "record.currency must be list or map, but is string"),
        ("record.items['a'] == 1", "the index of a list must be int"),
        ("true ? 1 : 'a'", "gives int one way and string the other"),
        ("record.currency.startsWith(1)", "it takes (string, string)"),
        ("record.currency.startswith('E')", "startswith is not supported; did you mean x.startsWith(...)?"),
        ("len(record.items) > 0", "the function len is not supported; write size(x)"),
        ("math.greatest(1, 2) > 0", "the function math.greatest is not supported"),
        ("cel.bind(x, 1, x > 0)", "the function cel.bind is not supported"),
        ("type(record.currency) == string", "the function type is not supported"),
        ("record.?currency.hasValue()", "optional values"),
        ("google.protobuf.Int64Value{value: 1}", "building a message is not supported"),
        ("record.items.all(i, v, true)", "all takes one variable and an expression"),
        ("has(record)", "has() takes one field"),
        ("record.currency.matches('(?=E)')", "patterns are RE2's"),
        (r"record.currency.matches('\d')", r"\d is not an escape of CEL; double the backslash"),
        ("record.created_at > timestamp('2024-01-01')", "such as 2024-01-31T12:00:00Z"),
        ("duration('1d') > duration('1h')", "the units are h, m, s"),
        ("decimal('1,5') > 0", "not a decimal number"),
        ("record.created_at.getHours('Mars/Olympus') > 0", "the time zone is neither"),
        ("{'a': 1, 'a': 2}.a > 0", "the same key twice"),
        ("9223372036854775808 > 0", "does not fit in 64 bits"),
        ("9" * 5000, "does not fit in 64 bits"),
        ("1e" + "9" * 50, "too large"),
        (r"'\ud800'", "not a Unicode character"),
        ("'\ud800'", "not a Unicode character"),
        (" \n", "empty"),
        ("record.amount_cents >", "syntax error"),
        ("record.currency = 'EUR'", "line 1, column 17 of `record.currency = 'EUR'`; compare with =="),
        ("true and false", "write &&, || and !"),
        ("record.currency == \u201cEUR\u201d", "use straight quotes"),
        ("'" + "\\n" * 2000, "the quote at character 1 is never closed"),
        ("1 + " * 3000 + "1", "longer than the limit of 10,000 characters"),
        ("1 + " * 2000 + "1", "nests deeper than the limit of 50"),
        ("(1 + " * 1000 + "1" + ")" * 1000, "nests deeper"),
        ("!" * 9000 + "true", "nests deeper"),
        ("size('a',) > 0", "line 1, column 10"),
        ("[1,,2] == []", "line 1, column 4"),
        ("true &&\n  // 'or' is no operator\n  {1} == {}", "line 3, column 5"),
        ("true ? true ? true : false : false", "line 1, column 13"),
        ("[" * 1000 + "]" * 1000, "nests deeper"),
    ],
    ids=lambda value: ascii(value[:40]),
)
def test_is_refused_at_load(text, message):
    with pytest.raises(ContractError) as caught:
        compile_expression(text, ORDER)
    assert message in str(caught.value)


def test_the_deepest_expressions_compile():
    depth = MAX_NESTING - 3
    shape = value = None
    for _ in range(depth):
        shape, value = nullable(record(a=shape or LONG)), {"a": value or 1}
    assert run("record" + ".a" * depth + " == 1", shape, value) is True
    assert run("record" + ".a" * depth + " == 1", ANY, value) is True
    assert run("[1].all(x, " * depth + "true" + ")" * depth) is True
    assert run("(" * 500 + "true" + ")" * 500) is True
    assert run(" || ".join(["false"] * 500)) is False
    assert run_on_x("X" + "[0]" * depth, ANY, _nested_list(depth)) == 1


def _nested_list(depth):
    return [_nested_list(depth - 1)] if depth else 1


@pytest.mark.parametrize("name", ["__import__('os').x", "{0}{}", '"); raise SystemExit #\\n', "k0"])
def test_contract_text_stays_data(name):
    literal = f"r'''{name} '''"
    shape = record(**{f"{name} ": STRING})
    assert run(f"record[{literal}] + '' == {literal}", shape, {f"{name} ": f"{name} "}) is True


@pytest.mark.parametrize("name", ["budget", "k0", "v1", "type", "lambda", "record", "failure"])
def test_a_macro_variable_may_have_any_name(name):
    assert run(f"[1, 2].all({name}, [1].exists(y, y <= {name}))") is True


@pytest.mark.parametrize(
    "text",
    [
        "X.all(a, X.all(b, a + b >= 0))",
        "X.all(a, X.all(b, a + b >= 0) || true) || true",
        "X.all(a, a in X)",
        "X.map(a, X).size() > 0",
        "X.all(a, X == X)",
        "X.all(a, X.filter(b, b == a).size() == 1)",
        "[X].all(each, each.all(a, each.exists_one(b, a == b)))",
        "X.all(a, (true ? X : []).all(b, b >= 0))",
    ],
)
@pytest.mark.parametrize("shape", [list_of(LONG), ANY])
def test_quadratic_work_is_cut_off(text, shape):
    assert run_on_x(text, shape, list(range(100))) is True
    with pytest.raises(EvaluationError, match="more than the limit of 1,000,000 steps"):
        run_on_x(text, shape, list(range(400_000)))


def test_dearer_work_is_cut_off_sooner():
    pairs, numbers = "X.all(a, X.all(b, a + b >= 0))", list(range(400))
    assert run_on_x(pairs, list_of(LONG), numbers) is True
    with pytest.raises(EvaluationError, match="steps"):
        run_on_x(pairs, ANY, numbers)


def test_a_long_string_read_for_each_item_is_cut_off():
    shape = record(note=STRING, words=list_of(STRING))
    value = {"note": "a" * 10**7, "words": ["b"] * 10**5}
    with pytest.raises(EvaluationError, match="steps"):
        run("record.words.all(w, !record.note.contains(w))", shape, value)
    assert run("record.words.all(w, size(w) < size(record.note))", shape, value) is True


def test_one_pass_is_never_cut_off():
    assert run_on_x("X.all(row, row.all(n, n == 0))", list_of(list_of(LONG)), [[0] * 1100] * 1000) is True


def test_patterns_take_linear_time():
    assert run_on_x("X.matches('^(a+)+$')", STRING, "a" * 100_000 + "!") is False
    with pytest.raises(EvaluationError, match="too long"):
        run_on_x("X.matches('[ab]{900}' + 'c')", STRING, "a" * 100_000)


def test_a_pattern_with_more_states_than_fit_in_memory_still_matches():
    text = "".join(random.Random(0).choices("ab", k=300_000))
    assert run_on_x("X.matches('a[ab]{30}c')", STRING, text + "a" * 31 + "c") is True


@pytest.mark.parametrize("text", ["X.replace('', X)", "X.split('').join(X)", "[X]" + ".map(s, s + s)" * 20])
def test_a_result_cannot_grow_without_bound(text):
    with pytest.raises(EvaluationError, match="longer than the limit"):
        run_on_x(text, STRING, "a" * 100_000)


FORMS = [
    *(f"(_ {operator} _)" for operator in ["+", "-", "*", "/", "%", "<", ">=", "==", "!=", "in", "&&", "||"]),
    *(f"{name}(_)" for name in ("int", "uint", "double", "decimal", "string", "bytes", "bool")),
    *(f"{name}(_)" for name in ("timestamp", "duration", "size", "dyn", "-", "!")),
    *(
        f"_.{name}(_)"
        for name in [
            "contains",
            "matches",
            "indexOf",
            "lastIndexOf",
            "substring",
            "split",
            "join",
            "getHours",
        ]
    ),
    *(f"_.{name}(v, _)" for name in ("all", "exists_one", "map", "filter")),
    *("_[_]", "_.a", "has(_.a)", "[_, _]", "{_: _}", "(_ ? _ : _)", "_.getDate()", "_.replace(_, _, _)"),
]
LEAVES = ["record.a", "record.b", "record.a", "record.b", "v", "1", "2u", "0.5", "'a'", "null", "[]", "true"]
VALUES = [
    *(None, True, 0, -1, 2**63 - 1, 10**400, 0.5, 1e308, float("nan"), float("inf"), "", "a", "1", b"\xff"),
    *(Decimal("1.5"), Decimal(0), Decimal("1e999999"), Timestamp(0), Timestamp(10**30), Duration(-1)),
    *([], [1, "a", None], [[0]], {}, {"a": None}, {"a": {"a": 1}}, {1: 2}),
]


def scramble(rng, depth):
    if depth == 0:
        return rng.choice(LEAVES)
    first, *rest = rng.choice(FORMS).replace("exists_one", "existsOne").split("_")
    return f"({first}{''.join(scramble(rng, rng.randrange(depth)) + piece for piece in rest)})"


def test_any_expression_on_any_record_raises_only_our_errors():
    rng, results = random.Random(0), 0
    for _ in range(2500):
        with contextlib.suppress(ContractError):
            evaluate = compile_expression(scramble(rng, 3), ANY).evaluate
            for _ in range(40):
                with contextlib.suppress(EvaluationError):
                    evaluate({"a": rng.choice(VALUES), "b": rng.choice(VALUES)})
                    results += 1
    assert results > 5000
