"""The sampling of a loop's turns, on a clock that only `work` moves, so that the right figures are known."""

import ast
import pickle
import random
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import cloudpickle
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fptc_tui import log
from fptc_tui.instrument.loops.syntax import unit_of
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import price
from fptc_tui.predict.rehearsal.context import OutOfTime, TraceContext
from fptc_tui.predict.rehearsal.pricing.aggregation import aggregate
from fptc_tui.predict.rehearsal.sampling import site
from fptc_tui.predict.rehearsal.sampling.compiling import compile_sampled
from tests.helpers import branches


@dataclass
class Run:
    names: dict
    cost: float
    answer: object = None

    def counts(self):
        return {each.name: round(each.count) for each in branches(self.answer.tree) if each.kind == "turn"}


def run(source, sampled=True, tick=0.0):
    """`work` takes seconds, and `train` does so as a training step. A look at the clock takes `tick`."""
    now, source = [0.0], textwrap.dedent(source)

    def clock():
        now[0] += tick
        return now[0]

    def work(seconds, result=1.0):
        now[0] += seconds
        return result

    def train(seconds, result=1.0):
        context.note_training()
        context.steps += 1
        return work(seconds, result)

    names = {"work": work, "train": train, "time": SimpleNamespace(time=clock), "__name__": "__main__"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "perf_counter", clock)
        patch.setattr(site, "_IN_SECONDS", (clock,))
        patch.setattr(
            log,
            "fault",
            lambda doing, error: None if "branch" in doing else pytest.fail(f"{doing}: {error!r}"),
        )
        context = TraceContext(Machine(1))
        with context.open():
            exec(compile_sampled(source, "train.py") if sampled else source, names)
    *_, work_found = aggregate(context, 0)
    return Run(names, now[0], price(work_found, Machine(1)))


def priced(source, *same, within=0.02, most_cost=0.1):
    """Sample the code, and hold its price and these variables against a whole run."""
    whole, sampled = run(source, sampled=False), run(source)
    assert sampled.answer.complete and sampled.answer.seconds == pytest.approx(whole.cost, rel=within)
    assert sampled.cost <= most_cost * whole.cost
    assert [eval(each, sampled.names) for each in same] == [eval(each, whole.names) for each in same]
    return sampled


def test_nested_loops_read_like_the_code_and_leave_out_their_warm_up():
    found = priced("""
        cold = [5]
        for epoch in range(30):
            for batch in range(782):
                train(0.01 + (cold.pop() if cold else 0))
            work(0.5)
    """)
    assert found.counts() == {"epoch": 30, "batch": 30 * 782}
    [epoch] = (each for each in found.answer.tree if each.name == "epoch")
    assert (epoch.line, epoch.parts[0].line) == (3, 4) and not found.answer.warnings


def test_ten_times_the_epochs_cost_about_the_same():
    source = "for epoch in range({}):\n  for batch in range(300):\n    train(0.01)"
    short, long = (run(source.format(epochs)) for epochs in (30, 300))
    assert long.answer.seconds == pytest.approx(900, rel=0.01) and long.cost < 2 * short.cost


def test_a_loop_that_slows_down_is_sampled_along_its_length():
    priced("for step in range(5000):\n  train(0.002 + step * 1e-5)", within=0.05)


def test_uneven_groups_are_priced_by_their_sizes_even_if_the_large_come_last():
    found = priced("""
        import numpy as np
        shops = {f"shop {n}": np.empty(int(20 * 1.006 ** n)) for n in range(1200)}
        models = {}
        for shop, rows in shops.items():
            if len(rows) < 30:
                continue
            models[shop] = train(0.01 + len(rows) * 2e-5, object())
    """, "list(models)", within=0.1)  # fmt: skip
    assert found.answer.warning_codes == ["sampled-results"]


@pytest.mark.parametrize(
    "head",
    ["n in WIDTHS", "batch_size in WIDTHS", "epochs in WIDTHS", "n, _ in itertools.product(WIDTHS, 'a')"],
)
def test_each_of_a_few_unlike_turns_runs_and_what_they_pick_is_doubted(head):
    found = priced(f"""
        import itertools
        WIDTHS, scores = [1, 1, 1, 1, 40, 1, 1, 1], []
        for {head}:
            for step in range(2000):
                loss = train(0.002 * {head.split()[0].rstrip(",")})
            scores.append(loss)
        train(1)
    """)
    assert found.answer.high > 1.5 * found.answer.seconds and found.answer.warnings


def test_one_stall_in_the_sample_is_not_multiplied():
    priced(
        "calls = iter(range(10**6))\nfor step in range(3000):\n  train(1 if next(calls) == 9 else 0.03)",
        within=0.06,
    )


def test_a_short_last_batch_stands_only_for_itself():
    priced("for start in range(0, 9001, 100):\n  train(0.01 * min(100, 9001 - start))")


def test_a_counter_that_runs_on_through_the_epochs_stays_true():
    source = "seen = 0\nfor epoch in range(40):\n  for batch in range(300):\n    train(0.01)\n    seen += 1"
    priced(source, "seen")


def test_tight_turns_are_counted_one_by_one():
    priced(
        "w = 0\nfor step in range(300_000):\n  if step % 3 == 0: continue\n  w -= work(2e-5)", most_cost=0.2
    )


@pytest.mark.parametrize(
    "loop",
    [
        "for step in range(4000):\n  train(0.01)\n  if step % 150 == 149: work(3)",
        "step = 0\nwhile step < 4000:\n  train(0.01)\n  step += 1\n  if step % 1000 == 0: work(9)",
        "step = 0\nwhile True:\n  train(0.01)\n  if step == 2222: work(2)\n"
        "  step += 1\n  if step > 9000: break",
        "import itertools\nfor step in itertools.count(5):\n  if step >= 6000: break\n  train(0.01)",
        # Accumulated gradients, whose step only works after a real turn.
        "import types\noptimizer = types.SimpleNamespace(step=work)\n"
        "for step in range(8000):\n  train(0.004)\n  if (step + 1) % 16 == 0: optimizer.step(0.05)",
        # A count that runs on through the epochs, and ends the training within one.
        "step = 0\nfor epoch in range(100):\n  for batch in range(700):\n    train(0.02)\n    step += 1\n"
        "    if step % 1000 == 0: work(4)\n    if step >= 9500: break\n  if step >= 9500: break",
        "step = 0\nfor epoch in range(100):\n  for batch in range(700):\n    train(0.02)\n    step += 1\n"
        "    if step == 9500: break\n  else: continue\n  break",
        # A resumed run.
        "for step in range(9000):\n  if step < 4000: continue\n  train(0.01)",
    ],
)
def test_rare_turns_and_limits_are_counted_from_the_counters(loop):
    assert "may-stop-early" not in priced(loop, "step", most_cost=0.25).answer.warning_codes


def test_a_branch_that_changes_the_pace_starts_a_new_sample():
    priced("""
        pace = [0.002]
        for epoch in range(60):
            if epoch == 20:
                pace.append(0.01)
            for batch in range(500):
                train(pace[-1])
    """, within=0.05)  # fmt: skip


def test_a_branch_that_fails_without_its_turn_is_timed_in_a_real_one():
    priced("""
        for step in range(6000):
            fresh = [train(0.01)]
            if step % 50 == 49:
                work(0.1 * fresh.pop())
            fresh.clear()
    """, most_cost=0.2)  # fmt: skip


def test_generators_and_comprehensions_are_counted_and_their_results_keep_their_length():
    found = priced("""
        def chunks():
            for number in range(3000):
                yield work(0.0001, number)
        losses = [train(0.01) for chunk in chunks()]
        scores = {seed: train(0.05) for seed in range(900) if seed % 3 or True}
        total = sum(train(0.01) for batch in range(2000))
    """, "len(losses)", "list(scores)", "total")  # fmt: skip
    assert sorted(round(each.count) for each in found.answer.tree if each.kind == "turn") == [900, 2000, 3000]


def test_lists_that_a_called_function_fills_keep_their_length():
    priced("""
        history = {"loss": [], "steps": []}
        def one_epoch():
            for batch in range(200):
                history["steps"].append(train(0.01))
            history["loss"].append(0.5)
        for epoch in range(80):
            one_epoch()
    """, "len(history['loss'])", "len(history['steps'])")  # fmt: skip


def test_predictions_keep_a_row_for_each_row():
    priced("""
        import numpy as np
        groups, found = [np.zeros(20 + n % 50) for n in range(2000)], []
        for rows in groups:
            found.append(train(0.03, rows + 1))
    """, "len(np.concatenate(found))", most_cost=0.15)  # fmt: skip


@pytest.mark.parametrize(
    "loop",
    [
        "rows = []\nfor n in range(300):\n  rows.append(work(0.1, list(range(99))))",
        "import numpy as np\nrows = np.zeros(300)\nfor n in range(300):\n  rows[n] = work(0.1)",
        "rows = ''\nfor n in range(300):\n  rows += work(0.1, 'x')",
        "rows = set()\ndef update(n): rows.add(work(0.1, n))\nfor n in range(300):\n  update(n)",
        # Training on a table that grows, as in active learning.
        "import numpy as np\nrows = np.zeros(1)\nfor n in range(300):\n  rows = np.append(rows, train(0.1))",
        "rows = {}\ndef fit(n): rows[n] = train(0.1)\nfor n in range(300):\n  fit(n)",
    ],
)
def test_a_loop_that_makes_data_runs_whole(loop):
    found = priced(loop, "len(rows)", "str(rows)", most_cost=1)
    assert found.cost == pytest.approx(30) and not found.answer.warnings


def test_a_loop_that_only_updates_its_state_is_sampled_and_later_training_is_doubted():
    loop = "weights = 0\nfor step in range(9000):\n  weights -= work(0.01)\n"
    assert not priced(loop).answer.warnings
    later = priced(loop + "train(1)").answer
    assert later.warning_codes == ["sampled-results"] and later.high > 1.5 * later.seconds


@pytest.mark.parametrize(
    "loop",
    [
        "end = time.time() + 600\nwhile time.time() < end:\n  train(0.003)",
        "start = time.time()\nfor step in range(10**6):\n  train(0.01)\n  spent = time.time() - start\n"
        "  if spent / 60 > 10: break",
        "def fit(start=time.time()):\n  for epoch in range(900):\n    for batch in range(700):\n"
        "      train(0.01)\n      if time.time() - start > 600: return\nfit()",
    ],
)
def test_a_loop_that_runs_for_a_set_time_is_priced_at_that_time(loop):
    found = priced(f"{loop}\ntook = time.time()", most_cost=0.02)
    assert found.names["took"] == pytest.approx(600, rel=0.02)


def test_a_loop_that_may_stop_early_is_priced_to_its_limit_and_reaches_down_to_its_patience():
    answer = run("""
        bad, patience = 0, 9
        for epoch in range(100):
            for batch in range(100):
                loss = train(0.02)
            if loss < 0.5:
                bad = 0
            else:
                bad += 1
            if bad >= patience:
                break
    """).answer
    assert answer.seconds == pytest.approx(200, rel=0.01) and answer.warning_codes == ["may-stop-early"]
    assert 12 < answer.low < 20


def test_an_early_stop_that_raises_is_priced_to_its_limit_too():
    answer = run("""
        def check(calls=[]):
            calls.append(None)
            if len(calls) > 1: raise TimeoutError
        try:
            for epoch in range(400):
                for batch in range(100):
                    train(0.02)
                check()
        except TimeoutError:
            pass
    """).answer
    assert answer.seconds == pytest.approx(800, rel=0.02) and answer.warning_codes == ["may-stop-early"]


def test_a_limit_on_each_epochs_batches_leaves_the_epochs_whole():
    found = priced("""
        seen = 0
        for epoch in range(90):
            for batch in range(5000):
                train(0.01)
                seen += 1
                if batch == 199: break
    """, "seen")  # fmt: skip
    assert found.counts() == {"epoch": 90, "batch": 90 * 200}


def test_a_setting_or_a_guard_against_nan_is_no_early_stop():
    found = priced("""
        import math
        dry_run = False
        for step in range(5000):
            loss = train(0.01)
            if dry_run or math.isnan(loss): break
    """)
    assert not found.answer.warnings


def test_a_loop_with_no_limit_that_waits_for_a_score_is_incomplete():
    answer = run("""
        loss = 9
        while loss > 0.5:
            for batch in range(3000):
                loss = loss - train(0.01, 0.05)
    """).answer
    assert not answer.complete and answer.warning_codes == ["unbounded"]


def test_a_limit_that_is_switched_off_is_found_out():
    source = (
        "step, most = 0, -1\nwhile True:\n  train(0.01)\n  step += 1\n  if most > 0 and step >= most: break"
    )
    with pytest.raises(OutOfTime, match=r"the loop at train\.py:2 had not ended after"):
        run(source, tick=0.01)


def test_an_error_keeps_its_line():
    with pytest.raises(ZeroDivisionError) as raised:
        run("for step in range(5000):\n  train(0.01)\n  loss = train(0) / (4999 - step)")
    assert (raised.traceback[-1].lineno + 1, Path(raised.traceback[-1].path).name) == (3, "train.py")


def test_a_rewritten_function_that_is_sent_elsewhere_takes_nothing_of_ours_along():
    function = run("def fit(step):\n  for n in range(4): total = step(n)\n  return total").names["fit"]
    assert b"fptc_tui" not in (sent := cloudpickle.dumps(function)) and pickle.loads(sent)(abs) == 3


def random_block(draw, depth, names):
    """Statements of all the kinds that the rewriting tells apart."""
    for _ in range(draw.randint(1, 4)):
        name, kind = draw.choice(names), draw.randrange(10 if depth else 7)
        if kind < 7:
            yield (
                f"state = (state * 31 + note({name})) % 1009",
                "count += 1",
                f"kept.append(note({name}))",
                f"if {name} % 3 == 1: continue",
                f"if count > {draw.randint(5, 90)} and {name} > 1: break",
                "if state % 11 == 0: break",
                f"kept += [note(each + {name}) for each in range(2)]",
            )[kind]
            continue
        inner = f"n{depth}"
        head = (f"for {inner} in range({draw.randint(0, 4)}):", f"if {name} % 2:", "with nothing():")[
            kind - 7
        ]
        yield head
        yield from (
            f"  {line}" for line in random_block(draw, depth - 1, [*names, inner][: len(names) + (kind == 7)])
        )
        if kind < 9 and draw.random() < 0.4:
            yield from ("else:", f"  note({name})")


@given(st.integers(0, 10**6))
def test_a_loop_that_runs_whole_does_just_what_it_did(seed):
    draw = random.Random(seed)
    head = draw.choice(
        ["for n in range(6):", "for n, _ in enumerate('abcde', 1):", "while (n := n + 1) < 6:"]
    )
    lines = [
        "from contextlib import nullcontext as nothing",
        "state, count, n, kept, noted = 1, 0, 0, [], []",
        "def note(value): noted.append(value); return value",
        head,
        *(f"  {line}" for line in random_block(draw, 2, ["n", "count"])),
    ]
    before, after = (run("\n".join(lines), sampled).names for sampled in (False, True))
    assert all(before[name] == after[name] for name in ("state", "count", "n", "kept", "noted"))


@pytest.mark.parametrize(
    ("loop", "unit"),
    [
        ("for _ in range(args.epochs)", "epoch"),
        ("for i, (x, y) in enumerate(tqdm(train_loader))", "batch"),
        ("for start in range(0, len(X), size)", "batch"),
        ("for shop_id, rows in sales.groupby('shop')", "shop"),
        ("for n, (a, b) in enumerate(KFold(5).split(X))", "fold"),
        ("while it < max_iters", "step"),
        ("for x in xs", "turn"),
    ],
)
def test_a_turn_is_named_from_its_source(loop, unit):
    assert unit_of(ast.parse(f"{loop}: pass").body[0]) == unit
