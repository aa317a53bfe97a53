"""Probability laws that can be sampled, integrated and asked for their tails."""

from divcheck.laws.base import IsotropicLaw, Law, LineLaw
from divcheck.laws.isotropic import Isotropic, Normal, PointMass, PowerBall, StudentT, UniformBall
from divcheck.laws.line import Lognormal, Pareto, Spliced, Uniform, example_1
from divcheck.laws.parsing import parse_law
from divcheck.laws.product import Product
from divcheck.laws.wrapped import as_law, is_law

__all__ = [
    "Isotropic",
    "IsotropicLaw",
    "Law",
    "LineLaw",
    "Lognormal",
    "Normal",
    "Pareto",
    "PointMass",
    "PowerBall",
    "Product",
    "Spliced",
    "StudentT",
    "Uniform",
    "UniformBall",
    "as_law",
    "example_1",
    "is_law",
    "parse_law",
]
