"""Probability laws that can be sampled, integrated and asked for their tails."""

from divcheck.laws.affine import Affine
from divcheck.laws.arithmetic import Sum, Times
from divcheck.laws.base import IsotropicLaw, Law, LineLaw, on_line
from divcheck.laws.custom import Custom
from divcheck.laws.from_density import FromDensity
from divcheck.laws.isotropic import Isotropic, Normal, PointMass, PowerBall, StudentT, UniformBall
from divcheck.laws.limits import Capped, Truncated
from divcheck.laws.line import Lognormal, Pareto, Spliced, Uniform, example_1
from divcheck.laws.maps import Exp, Mapped, SignedPower
from divcheck.laws.mixing import Maximum, Mixture
from divcheck.laws.parsing import parse_law
from divcheck.laws.product import Product
from divcheck.laws.stable import Stable
from divcheck.laws.wrapped import as_law, is_law

__all__ = [
    "Affine",
    "Capped",
    "Custom",
    "Exp",
    "FromDensity",
    "Isotropic",
    "IsotropicLaw",
    "Law",
    "LineLaw",
    "Lognormal",
    "Mapped",
    "Maximum",
    "Mixture",
    "Normal",
    "Pareto",
    "PointMass",
    "PowerBall",
    "Product",
    "SignedPower",
    "Spliced",
    "Stable",
    "StudentT",
    "Sum",
    "Times",
    "Truncated",
    "Uniform",
    "UniformBall",
    "as_law",
    "example_1",
    "is_law",
    "on_line",
    "parse_law",
]
