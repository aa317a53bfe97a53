"""divcheck finite: what the theorems say about two laws, two tails or two exponents."""

import textwrap
from typing import Any

import click

from divcheck.cli.divergence import divergence_options
from divcheck.cli.files import is_file, load, reading_options
from divcheck.cli.output import echo_json, json_option, output_option

_FREE = "free"


def _number(text: str | None, name: str) -> Any:
    """The library reads numbers from text exactly; "free" leaves a symbol."""
    import sympy as sp

    return sp.Symbol(name) if text == _FREE else text


def _describe(law: str | None, tail: str | None, beta: str | None, position: int) -> Any:
    from divcheck.laws import parse_law

    name = "PQ"[position]
    if sum(given is not None for given in (law, tail, beta)) != 1:
        raise click.UsageError(
            f"Describe {name} in exactly one way: as a law such as student-t:d=2,nu=1, "
            f"with --tail-{name.lower()}, or with --beta{position + 1}."
        )
    return tail if law is None else parse_law(law)


def _wrapped(text: str) -> str:
    lines = (textwrap.fill(line, 100, subsequent_indent=" " * 4) for line in text.splitlines())
    return "\n".join(lines)


def _show(result: Any, as_json: bool) -> None:
    if as_json:
        echo_json(result.to_dict())
    else:
        click.echo(_wrapped(str(result)))


def _objectives(divergence: Any, prior: Any, data: Any, d: Any) -> Any:
    from divcheck.population.priors import generator_objectives
    from divcheck.tails import exact

    order = divergence.entropy_order or 2
    return generator_objectives(prior, data, alpha=order, d=d and exact(d, "d"))


@click.command()
@click.argument("p", required=False)
@click.argument("q", required=False)
@divergence_options
@click.option("--d", "-d", "--dim", "d", metavar="D", help="Dimension. Laws bring their own.")
@click.option("--beta1", metavar="BETA", help="Density exponent of P: its tail index plus D.")
@click.option("--beta2", metavar="BETA", help="Density exponent of Q.")
@click.option("--tail-p", metavar="TAIL", help="Tail of P: 3/2, 1.2..1.8, gaussian, bounded, ...")
@click.option("--tail-q", metavar="TAIL", help="Tail of Q. On the line, LEFT,RIGHT works too.")
@click.option("--intrinsic-dim", metavar="D", help="The laws live on a manifold of this dimension.")
@click.option(
    "--embedding",
    type=click.Choice(["lipschitz", "bi-lipschitz"]),
    help="How that manifold is embedded.  [default: lipschitz]",
)
@click.option("--paper-only", is_flag=True, help="Use only the rules that the papers prove.")
@click.option(
    "--generator", is_flag=True, help="P is the prior of a Lipschitz network, Q a law or file."
)
@reading_options
@output_option("--plot", kind="figure", help="Phase diagrams.")
@json_option
def command(
    p: str | None,
    q: str | None,
    divergence: Any,
    tail_p: str | None,
    tail_q: str | None,
    generator: bool,
    plot: str | None,
    as_json: bool,
    reading: Any,
    **options: Any,
) -> None:
    """Say whether the divergence of P from Q is finite, can be estimated, and has a rate.

    P and Q are laws; or give their tails or their density exponents. Numbers are exact: 3/2 is
    allowed and 1.1 is 11/10. Write "free" for D or a BETA to get the values that work.

    \b
    divcheck finite --d 2 --beta1 3 --beta2 7/2 --alpha 3/2
    divcheck finite student-t:d=2,nu=1 normal:d=2
    divcheck finite --d 1 --tail-p 0.8..1.3 --tail-q lognormal
    divcheck finite normal:d=8 "0.9 lognormal + 0.1 cauchy" --generator
    """
    from divcheck.symbolic.overview import overview

    first = _describe(p, tail_p, options["beta1"], 0)
    if generator and q and is_file(q) and not (tail_q or options["beta2"]):
        second = load([q], reading)[0]
    else:
        second = _describe(q, tail_q, options["beta2"], 1)
    given = {name: _number(options.pop(name), name) for name in ("d", "beta1", "beta2")}
    given["paper_only"] = options.pop("paper_only")
    if generator:
        if plot or any(options.values()) or given["paper_only"] or first is None or second is None:
            raise click.UsageError("--generator takes two laws or tails, --alpha and --d alone.")
        _show(_objectives(divergence, first, second, given["d"]), as_json)
        return
    if plot and any(options.values()):
        raise click.UsageError(
            "--plot does not draw embeddings; give the intrinsic dimension as D."
        )
    result = overview(divergence, first, second, **given, **options)
    if plot:
        from divcheck.plots import phase, style

        style.save(phase.plot_phases(divergence, first, second, **given), plot)
    _show(result, as_json)
