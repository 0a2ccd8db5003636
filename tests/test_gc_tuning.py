import gc

from listen_async.gc_tuning import fewer_collections


def test_the_highest_threshold_holds_until_its_job_ends_in_whatever_order():
    before = gc.get_threshold()
    first, second = fewer_collections(90_000), fewer_collections(50_000)
    first.__enter__()
    second.__enter__()
    assert gc.get_threshold() == (90_000, *before[1:])
    first.__exit__(None, None, None)
    assert gc.get_threshold() == (50_000, *before[1:])
    second.__exit__(None, None, None)
    assert gc.get_threshold() == before
