import json

import pytest

import divcheck as dc


def answer(run, line):
    outcome = run("finite", *line.split(), "--json")
    assert (outcome.status, outcome.err) == (0, "")
    return json.loads(outcome.out, parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("--d 2 --beta1 3 --beta2 7/2", "finite"),
        ("--d 1 --beta1 13/10 --beta2 11/5 --alpha 4/3", "infinite"),
        ("--d 1 --beta1 2 --beta2 12 --alpha 1.1", "infinite"),
        ("--d 1 --beta1 2 --beta2 11.99999999999999999999 --alpha 1.1", "finite"),
        ("--d 2 --beta1 4 --beta2 9 --divergence w2 --alpha 3/2", "infinite"),
        ("--d 2 --beta1 4 --beta2 9 --divergence w2 --alpha 3/2 --paper-only", "unknown"),
        ("--d 9 --intrinsic-dim 2 --beta1 3 --beta2 5", "unknown"),
        ("--d 9 --intrinsic-dim 2 --beta1 3 --beta2 5 --embedding bi-lipschitz", "infinite"),
        ("student-t:d=2,nu=1 normal:d=2", "infinite"),
        ("student-t:d=2,nu=1 normal:d=2 --divergence mmd", "finite"),
        ("cauchy:d=2 cauchy*cauchy", "infinite"),
        ("--tail-p 0.8..1.3 --tail-q gaussian", "unknown"),
        ("pareto:index=1/2 --tail-q bounded,3/4", "finite"),
    ],
)
def test_verdicts(run, line, status):
    assert answer(run, line)["status"] == status


def test_the_related_questions_are_answered(run):
    result = answer(run, "--d 3 --beta1 16 --beta2 22")
    assert result["rate"]["exponent"] == pytest.approx(1 / 3)
    assert result["estimability"]["status"] == "estimable"
    assert result["wasserstein"]["status"] == "finite"
    assert result["finite_alphas"]["high"] is None
    assert answer(run, "--d 2 --beta1 3 --beta2 free")["regions"]["finite"] == "Interval.open(2, 4)"


def test_the_screen_warns_when_samples_will_mislead(run):
    screen = run("finite", "cauchy", "cauchy:scale=2").out
    assert screen.startswith("finite: ")
    assert "Theorem 1(i); Chen et al." in screen
    assert "Finite but not estimable" in screen


def test_plot(run, tmp_path):
    assert run("finite", "cauchy", "normal", "--plot", tmp_path / "phase.png").status == 0
    assert (tmp_path / "phase.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--d 2 --beta1 1 --beta2 3", "tail index"),
        ("--d 2 --beta1 3", "Describe Q"),
        ("cauchy cauchy --beta1 3", "Describe P"),
        ("--d two --beta1 3 --beta2 3", "d must be"),
        ("--d 2 --beta1 3/0 --beta2 3", "beta1 must be"),
        ("data.csv normal", "Cannot read the law 'data.csv'"),
        ("--tail-p heavy --tail-q 1", "Cannot read the tail 'heavy'"),
    ],
)
def test_bad_input_exits_2_with_one_line(run, line, message):
    outcome = run("finite", *line.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert outcome.err.count("\n") == 1


def test_a_generator_gets_its_objectives(run):
    status, out, _ = run("finite", "normal:d=8", "0.9 lognormal + 0.1 cauchy", "--generator")
    assert status == 0
    assert "needs a prior of index below 2" in out
    assert run("finite", "normal", "cauchy", "--generator", "--paper-only").status == 2


def test_a_generators_data_may_be_a_file(run, tmp_path):
    rows = dc.laws.Pareto(0.5).sample(2000, rng=0)[:, 0]
    (path := tmp_path / "losses.csv").write_text("\n".join(["loss", *map(str, rows)]))
    result = json.loads(run("finite", "normal:d=8", str(path), "--generator", "--json").out)
    assert 0.5 < result["prior_to_match"] < 1
    assert result["objectives"][1]["status"] == "infinite"


def test_a_tiny_index_is_not_written_out(run):
    out = run("finite", "student-t:nu=1e-300", "normal").out
    assert "1e-300" in out
    assert "0" * 20 not in out
    assert "9" * 20 not in out
