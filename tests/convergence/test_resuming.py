"""The store, and runs that really lose their processes."""

import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import LocalCluster
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import stats

import divcheck as dc
from divcheck.convergence import running
from divcheck.laws import Normal, PointMass

LAW = Normal(d=3)
LONG = {"sizes": [100, 300], "replicates": 40}
SHORT = {"sizes": [10, 20], "replicates": 3}


def study(**options):
    return dc.rate_study(**{"divergence": dc.W1Proximal(), "p": LAW, "q": LAW} | options)


def tasks_in(store):
    records = map(json.loads, store.read_text().splitlines()[1:])
    return sorted((record["size"], record["replicate"]) for record in records)


def wait_for_lines(store, count, running):
    while not (store.exists() and store.read_bytes().count(b"\n") > count):
        assert running()
        time.sleep(0.002)


@pytest.fixture(scope="module")
def serial():
    return study(**LONG, jobs=1)


@pytest.fixture(scope="module")
def cluster():
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs=quiet,
    ) as started:
        yield started


def test_threads_give_the_serial_numbers(serial):
    assert study(**LONG, jobs=3).to_dict() == serial.to_dict()


def test_a_cluster_gives_the_serial_numbers_though_a_worker_is_killed(serial, cluster, tmp_path):
    store = tmp_path / "study.jsonl"
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(study, **LONG, cluster=cluster.scheduler_address, store=store)
        wait_for_lines(store, 5, lambda: not run.done())
        psutil.Process(cluster.workers[0].pid).kill()
        assert store.read_bytes().count(b"\n") < 80
        assert run.result().to_dict() == serial.to_dict()
    assert tasks_in(store) == sorted(serial.readings)


def test_a_cluster_takes_data_and_a_client(cluster):
    data = {"p": LAW.sample(100, rng=1), "q": LAW.sample(100, rng=2), "divergence": dc.MMDMoreau()}
    with cluster.get_client() as client:
        assert study(**SHORT, **data, cluster=client).to_dict() == study(**SHORT, **data).to_dict()
        assert client.status == "running"


def test_a_killed_command_resumes_with_nothing_lost_or_repeated(serial, tmp_path):
    store = tmp_path / "study.jsonl"
    arguments = "rates normal:d=3 normal:d=3 --sizes 100,300 --replicates 40 --jobs 1 --store"
    with subprocess.Popen([sys.executable, "-m", "divcheck", *arguments.split(), store]) as process:
        try:
            wait_for_lines(store, 5, lambda: process.poll() is None)
        finally:
            process.kill()
    before = store.read_bytes()
    assert 5 < before.count(b"\n") < 81
    assert study(**LONG, store=store).to_dict() == serial.to_dict()
    assert store.read_bytes().startswith(before[: before.rindex(b"\n")])
    assert tasks_in(store) == sorted(serial.readings)


@pytest.fixture
def store(tmp_path):
    path = tmp_path / "study.jsonl"
    study(**SHORT, store=path, jobs=1)
    return path


@pytest.mark.parametrize("lost", [1, 30, 400])
def test_a_torn_last_line_is_computed_again(store, lost):
    whole = store.read_bytes()
    store.write_bytes(whole[:-lost])
    study(**SHORT, store=store, jobs=1, divergence=dc.W1Proximal(2.0, 1.0))
    assert store.read_bytes() == whole


@pytest.mark.parametrize(
    "change",
    [
        {"rng": 1},
        {"rtol": 1e-3},
        {"vary": "m"},
        {"q": Normal(d=3, scale=2)},
        {"divergence": dc.W1Proximal(L=2)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_other_settings_are_refused(store, change):
    before = store.read_bytes()
    with pytest.raises(ValueError, match=f"{next(iter(change)).replace('rng', 'seed')} was"):
        study(**SHORT | change, store=store)
    assert store.read_bytes() == before


def test_edited_data_are_refused(tmp_path):
    x = LAW.sample(50, rng=0)
    study(**SHORT, p=x, store=tmp_path / "s")
    x[7, 1] = np.nextafter(x[7, 1], 9)
    with pytest.raises(ValueError, match="p was"):
        study(**SHORT, p=x, store=tmp_path / "s")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: "a,b\n1,2", "not the store"),
        (lambda text: "[1]\n", "not the store"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "version 2"),
        (lambda text: text.replace('"lower"', '"lo', 1), "line 2 is damaged"),
        (lambda text: text.replace('"replicate": 1', '"replicate": -9', 1), "line 3 is damaged"),
    ],
)
def test_a_file_that_cannot_be_resumed_is_left_alone(store, edit, message):
    text = edit(store.read_text())
    store.write_text(text)
    with pytest.raises(ValueError, match=message):
        study(**SHORT, store=store)
    assert store.read_text() == text


def test_a_store_of_version_1_resumes(tmp_path):
    path = shutil.copy(Path(__file__).with_name("version-1.jsonl"), tmp_path)
    result = study(p=PointMass(loc=3), q=PointMass(), sizes=[4, 8], replicates=2, store=path)
    assert result.table["value"].to_numpy() == pytest.approx([3] * 8)
    assert tasks_in(Path(path)) == [(4, 0), (4, 1), (8, 0), (8, 1)]


def test_a_stored_study_grows_without_computing_anything_twice(store):
    calls = []

    def gap(x, y):
        calls.append(len(x))
        return abs(x.mean() - y.mean())

    larger = {"sizes": [10, 20, 40], "replicates": 5, "estimators": ["plug-in", gap]}
    before = store.read_bytes()
    study(**SHORT, store=store, estimators=gap)
    grown = study(**larger, store=store)
    assert len(calls) == 15
    assert store.read_bytes().startswith(before)
    assert store.read_text().count('"plug-in": ') == 15
    assert grown.to_dict() == study(**larger).to_dict()
    assert study(**SHORT, store=store).to_dict() == study(**SHORT).to_dict()


def test_an_edited_estimator_resumes_only_if_its_values_are_the_same(store):
    study(**SHORT, store=store, estimators={"mine": lambda x, y: abs(x - y).max()})
    study(**SHORT, store=store, estimators={"mine": lambda x, y: np.max(np.abs(y - x))})
    before = store.read_bytes()
    with pytest.raises(ValueError, match="another estimator named 'mine'"):
        study(**SHORT, store=store, estimators={"mine": lambda x, y: abs(x - y).min()})
    assert store.read_bytes() == before


@pytest.mark.parametrize("holder", [list, pd.Series])
def test_an_estimator_whose_hidden_settings_changed_is_not_mixed_in(store, holder):
    weights = holder([1.0] * 2000)  # A long series prints only its ends.

    def mine(x, y):
        return weights[1000] * abs(x - y).max()

    study(**SHORT, store=store, estimators=mine)
    weights[1000] = 2.0
    with pytest.raises(ValueError, match="another estimator named 'mine'"):
        study(**SHORT, store=store, estimators=mine)


def test_an_interrupt_says_what_was_kept(tmp_path):
    def impatient(x, y):
        if len(x) == 10:
            raise KeyboardInterrupt
        return 1.0

    with pytest.raises(KeyboardInterrupt, match="3 of 6 replicates are kept in"):
        study(**SHORT, estimators=impatient, jobs=1, store=tmp_path / "s")
    assert len(tasks_in(tmp_path / "s")) == 3
    with pytest.raises(KeyboardInterrupt, match="none is kept"):
        study(**SHORT, estimators=impatient, jobs=1)


def test_a_cluster_runs_a_users_function(cluster):
    mine = {"mine": lambda x, y, rng: abs((x - y).mean(axis=0) @ rng.normal(size=3))}
    remote = study(**SHORT, estimators=mine, cluster=cluster.scheduler_address)
    assert remote.to_dict() == study(**SHORT, estimators=mine).to_dict()


@pytest.mark.parametrize("lost", ["scheduler", "worker"])
def test_a_lost_cluster_is_an_error_and_the_store_survives(lost, tmp_path, monkeypatch):
    monkeypatch.setattr(running, "PATIENCE", 3.0)
    path, address = tmp_path / "s", tmp_path / "address"
    script = (
        "import sys, distributed, pathlib; "
        "c = distributed.LocalCluster(1, 1, processes=False, protocol='tcp', host='127.0.0.1', "
        "dashboard_address=None, scheduler_kwargs={'dashboard_address': '127.0.0.1:0'}); "
        "pathlib.Path(sys.argv[1]).write_text(c.scheduler_address + chr(10)); "
        "input(); c.scale(0); input()"
    )
    slow = {"slow": lambda x, y: time.sleep(0.1) or 1.0}
    command = [sys.executable, "-c", script, address]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process, ThreadPoolExecutor(1) as pool:
        try:
            wait_for_lines(address, 0, lambda: process.poll() is None)
            options = {"estimators": slow, "store": path, "cluster": address.read_text().strip()}
            run = pool.submit(study, **LONG, **options)
            wait_for_lines(path, 2, lambda: not run.done())
            if lost == "scheduler":
                process.kill()
            else:
                process.stdin.write(b"\n")
                process.stdin.flush()
            with pytest.raises(RuntimeError, match=lost):
                run.result(timeout=60)
        finally:
            process.kill()
    assert len(tasks_in(path)) >= 2


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers()
    | st.just(10**400)
    | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)


def with_one_value_replaced(record, data):
    if not isinstance(record, dict) or data.draw(st.integers(0, 5)) == 0:
        return data.draw(JSON)
    key = data.draw(st.sampled_from(sorted(record)))
    return record | {key: with_one_value_replaced(record[key], data)}


@settings(max_examples=80, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_any_damage_gives_a_result_or_a_value_error(store, data):
    lines = store.read_bytes().splitlines(keepends=True)
    at = data.draw(st.integers(0, 2))
    if data.draw(st.booleans()):
        edited = with_one_value_replaced(json.loads(lines[at]), data)
        lines[at] = json.dumps(edited).encode() + b"\n"
    else:
        cut = data.draw(st.integers(0, len(lines[at])))
        junk = data.draw(st.binary(max_size=4) | st.just(b"[" * 100_000))
        lines[at] = lines[at][:cut] + junk + lines[at][cut + data.draw(st.integers(0, 9)) :]
    damaged = store.with_name("damaged")
    damaged.write_bytes(b"".join(lines))
    try:
        assert len(study(**SHORT, store=damaged, jobs=1).table) == 12
    except ValueError:
        assert damaged.read_bytes() == b"".join(lines)


def test_a_custom_law_resumes_in_a_new_process_unless_it_draws_other_points(tmp_path):
    call = (
        "law = dc.laws.Custom(d=2, sample=lambda n, rng: rng.random((n, 2)) * {}, name='square'); "
        "study = dc.rate_study(dc.W1Proximal(), law, law, [10, 20], {}, store={!r}, "
        "estimators=dict(mine=lambda x, y: abs(x - y).mean()))"
    )
    path = str(tmp_path / "s")
    subprocess.run(
        [sys.executable, "-c", "import divcheck as dc; " + call.format(1, 2, path)], check=True
    )
    exec(call.format(1, 3, path), {"dc": dc})
    assert tasks_in(Path(path)) == [(size, k) for size in (10, 20) for k in range(3)]
    with pytest.raises(ValueError, match="draws other points"):
        exec(call.format(2, 3, path), {"dc": dc})


def test_a_sampler_that_changed_only_far_out_is_refused(store):
    def capped(cap):
        return dc.laws.Custom(d=3, sample=lambda n, rng: rng.normal(size=(n, 3)).clip(max=cap))

    study(**SHORT, p=capped(9), store=store.with_name("capped"))
    with pytest.raises(ValueError, match="draws other points"):
        study(**SHORT, p=capped(3.5), store=store.with_name("capped"))


def test_an_envelopes_store_of_version_1_keeps_its_median_width(tmp_path):
    path = shutil.copy(Path(__file__).with_name("version-1-envelope.jsonl"), tmp_path)
    before = Path(path).read_text()
    laws = dc.laws.Pareto(3), dc.laws.Lognormal()
    result = dc.rate_study(dc.MMDMoreau(), *laws, [8, 16], 3, store=path)
    assert f"width={result.design.divergence.kernel.width}" in before
    assert Path(path).read_text().startswith(before)
    assert len(tasks_in(Path(path))) == 6


def test_a_store_of_version_1_resumes_though_its_laws_now_print_otherwise(tmp_path):
    path = Path(shutil.copy(Path(__file__).with_name("version-1-scipy.jsonl"), tmp_path))
    before = path.read_text()

    def resume(end, **options):
        own = stats.rv_histogram(([95, 5], [0.0, 1, end]), density=False)()
        return study(p=own, q=own, sizes=[50, 100], replicates=3, store=path, **options)

    for other in ({"end": 9}, {"end": 2, "rng": 1}):  # The first has the same nine deciles.
        with pytest.raises(ValueError, match="other settings"):
            resume(**other)
        assert path.read_text() == before
    resume(2)
    assert path.read_text().startswith(before)
    assert tasks_in(path) == [(size, k) for size in (50, 100) for k in range(3)]
