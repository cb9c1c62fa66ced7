import pickle
import signal
import subprocess
import sys
import threading

import flint
import numpy as np
import pytest

from dualflat.runtime.compiler import choose, compiled, kernel
from dualflat.runtime.errors import InputError, import_extra, one_per_row, real_array
from dualflat.runtime.intrinsics import fma, popcount, trailing_zeros
from dualflat.runtime.rationals import precision
from dualflat.runtime.threads import blocks, interruptible, parallel_map, thread_count


@kernel(forceinline=True)
def product_error(a, b):
    return fma(a, b, -(a * b))


@kernel
def instructions(a, word):
    return product_error(a, a), popcount(word), trailing_zeros(word)


@kernel
def never_compiled():
    return 1


def test_a_kernel_gives_the_same_answer_compiled_or_not():
    for run in (instructions, compiled(instructions)):
        assert run(1 + 2.0**-30, -8) == (2.0**-60, 61, 3)


def test_small_jobs_never_wait_for_the_compiler():
    assert all(choose(never_compiled, 0.1) is never_compiled for _ in range(50))


def test_a_change_to_a_callee_in_another_file_reaches_the_cached_kernel(tmp_path):
    header = "from dualflat.runtime.compiler import compiled, kernel\n"
    (tmp_path / "outer.py").write_text(
        header + "from inner import g\n@kernel\ndef f(): return g()\nprint(compiled(f)())"
    )
    for value in ("1", "22"):
        (tmp_path / "inner.py").write_text(header + f"@kernel\ndef g(): return {value}")
        assert subprocess.check_output([sys.executable, tmp_path / "outer.py"]).strip() == (
            value.encode()
        )


@pytest.mark.parametrize("threads", ["1", "3"])
def test_parallel_results_keep_their_order(monkeypatch, threads):
    monkeypatch.setenv("DUALFLAT_THREADS", threads)
    assert thread_count() == int(threads)
    assert list(parallel_map(lambda block: block.stop, blocks(200, 3))) == [*range(3, 200, 3), 200]


def test_ctrl_c_does_not_wait_for_an_interruptible_call():
    release = threading.Event()

    def endless():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        release.wait()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        interruptible(endless)
    signal.signal(signal.SIGINT, previous)
    release.set()
    assert interruptible(lambda: 7) == 7
    with pytest.raises(ZeroDivisionError):
        interruptible(lambda: 1 / 0)


def test_an_input_error_names_the_row_and_survives_pickling():
    with pytest.raises(InputError) as caught:
        one_per_row([1, 0], 2, "weights", sign="positive")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert str(copy) == "weights, row 1: must be positive, but is 0.0"


@pytest.mark.parametrize("bad", [[[1, 2], [3]], ["a"], np.array([1j]), [10**400]])
def test_what_is_not_an_array_of_reals_is_refused(bad):
    with pytest.raises(ValueError, match="x: must be a rectangular array"):
        real_array(bad, "x")


def test_a_missing_extra_is_named():
    with pytest.raises(ModuleNotFoundError, match="'audio' extra"):
        import_extra("no_such_module", "audio")


def test_tasks_that_need_balls_can_be_started_from_within_a_precision():
    def bits(_):
        with precision(99):
            return flint.ctx.prec

    with precision(200):
        assert list(parallel_map(bits, range(4))) == [99] * 4
