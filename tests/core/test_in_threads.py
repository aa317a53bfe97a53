from divcheck.core.threads import in_threads


def test_tasks_come_in_order_and_only_a_few_start_ahead():
    started = []
    results = in_threads(lambda k: started.append(k) or k, 10**6, 2)
    assert [next(results) for _ in range(40)] == list(range(40))
    results.close()
    assert len(started) <= 40 + 16
