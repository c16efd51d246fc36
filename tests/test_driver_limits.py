"""Each driver stops at a deadline, keeps to a memory limit, and grows in step with its job."""

import lanewise
import pytest
from races.jobs import JOBS, load_job

each_job = pytest.mark.parametrize("name", JOBS)


@each_job
@pytest.mark.parametrize("threads", [1, 2])
def test_a_deadline_stops_the_one_step(name, threads):
    # A step that is short enough is never checked, so the job grows until it is.
    with pytest.raises(lanewise.CancelledError, match="deadline"):
        for multiple in (10, 40, 160):
            model, feed = load_job(name, multiple)
            session = lanewise.InferenceSession(model, threads=threads)
            session.run(None, feed, lanewise.RunOptions(timeout=0.001))


def run_within(model, feed, precision, limit=None):
    session = lanewise.InferenceSession(model, threads=1, precision=precision, memory_limit=limit)
    results = session.run(None, feed)
    return [result.tobytes() for result in results], session.memory_bytes


@each_job
@pytest.mark.parametrize("precision", ["exact", "fast"])
def test_any_memory_limit_gives_the_result_or_an_error(name, precision):
    model, feed = load_job(name, 1)
    expected, needed = run_within(model, feed, precision)
    refusals = 0
    for eighths in range(9):
        limit = max(needed * eighths // 8, 1)
        try:
            results, used = run_within(model, feed, precision, limit)
        except MemoryError as error:
            assert "memory limit" in str(error)
            refusals += 1
        else:
            assert results == expected
            assert used <= limit
    assert 0 < refusals < 9


@each_job
def test_memory_grows_no_faster_than_the_job(name):
    usual, tenfold = (run_within(*load_job(name, n), "exact")[1] for n in (1, 10))
    # A buffer's size class may be a quarter above its size.
    assert tenfold <= 12.5 * usual
