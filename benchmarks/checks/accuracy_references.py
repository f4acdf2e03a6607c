"""The true values of special functions, by mpmath."""

from collections.abc import Callable
from typing import Any

from mpmath import mp  # type: ignore[import-untyped]

Reference = Callable[[Any], Any]
# The error of a finite value where the function has a pole.
POLE = float("inf")


def spherical(bessel: Callable[[Any, Any], Any], order: int, parity: int) -> Reference:
    """The spherical form of a Bessel function. `parity` is its factor for a negative argument."""
    return lambda x: mp.sqrt(mp.pi / 2 / abs(x)) * bessel(order + 0.5, abs(x)) * (parity if x < 0 else 1)


def scaled(function: Reference, exponent: Reference) -> Reference:
    return lambda x: function(x) * mp.exp(exponent(x))


def airy(function: Callable[[Any, int], Any], derivative: int, sign: int) -> Reference:
    return lambda x: function(x, derivative) * mp.exp(sign * 2 * max(x, 0) ** 1.5 / 3)


def of_order(function: Callable[[Any, Any], Any], order: int) -> Reference:
    return lambda x: function(order, x)


def fermi_dirac(order: float) -> Reference:
    return lambda x: -mp.polylog(order + 1, -mp.exp(x))


def down(x: Any) -> Any:
    return -abs(x)


def up(x: Any) -> Any:
    return x


# The one-argument functions of GSL on which ATOMU, FPCC and MGDE report, without `gsl_sf_` and `_e`.
GSL: dict[str, Reference] = {
    **{
        f"airy_{name}{deriv}{suffix}": airy(function, bool(deriv), sign if suffix else 0)
        for name, function, sign in [("Ai", mp.airyai, 1), ("Bi", mp.airybi, -1)]
        for deriv in ["", "_deriv"]
        for suffix in ["", "_scaled"]
    },
    **{f"bessel_{name}{n}": of_order(getattr(mp, f"bessel{name.lower()}"), n) for name in "JYIK" for n in (0, 1)},
    **{f"bessel_I{n}_scaled": scaled(of_order(mp.besseli, n), down) for n in (0, 1)},
    **{f"bessel_K{n}_scaled": scaled(of_order(mp.besselk, n), up) for n in (0, 1)},
    **{f"bessel_j{n}": spherical(mp.besselj, n, (-1) ** n) for n in range(3)},
    **{f"bessel_y{n}": spherical(mp.bessely, n, -((-1) ** n)) for n in range(3)},
    **{f"bessel_i{n}_scaled": scaled(spherical(mp.besseli, n, (-1) ** n), down) for n in range(3)},
    **{f"bessel_k{n}_scaled": scaled(spherical(mp.besselk, n, 1), up) for n in range(3)},
    "clausen": lambda x: mp.polylog(2, mp.expj(x)).imag,
    "dilog": of_order(mp.polylog, 2),
    "ellint_Kcomp": lambda k: mp.ellipk(k * k),
    "ellint_Ecomp": lambda k: mp.ellipe(k * k),
    "erfc": mp.erfc,
    "log_erfc": lambda x: mp.log(mp.erfc(x)),
    "erf": mp.erf,
    "erf_Z": mp.npdf,
    "erf_Q": lambda x: mp.ncdf(-x),
    "hazard": lambda x: mp.npdf(x) / mp.ncdf(-x),
    "exp": mp.exp,
    "expm1": mp.expm1,
    "exprel": lambda x: mp.expm1(x) / x,
    "exprel_2": lambda x: 2 * (mp.expm1(x) - x) / x**2,
    **{f"expint_E{n}": of_order(mp.expint, n) for n in (1, 2)},
    **{f"expint_E{n}_scaled": scaled(of_order(mp.expint, n), up) for n in (1, 2)},
    "expint_Ei": mp.ei,
    "expint_Ei_scaled": scaled(mp.ei, lambda x: -x),
    **{name: getattr(mp, name.lower()) for name in ["Shi", "Chi", "Si", "Ci"]},
    "fermi_dirac_m1": lambda x: 1 / (1 + mp.exp(-x)),
    "fermi_dirac_0": lambda x: mp.log1p(mp.exp(x)),
    **{
        f"fermi_dirac_{name}": fermi_dirac(order)
        for name, order in [("1", 1), ("2", 2), ("mhalf", -0.5), ("half", 0.5), ("3half", 1.5)]
    },
    "lngamma": mp.loggamma,
    "gamma": mp.gamma,
    "gammainv": mp.rgamma,
    "lambert_W0": mp.lambertw,
    "lambert_Wm1": lambda x: mp.lambertw(x, -1 if x < 0 else 0),
    **{f"legendre_P{n}": of_order(mp.legendre, n) for n in (1, 2, 3)},
    "legendre_Q0": mp.atanh,
    "legendre_Q1": lambda x: x * mp.atanh(x).real - 1,
    "log": mp.log,
    "log_abs": mp.log,
    "log_1plusx": mp.log1p,
    "log_1plusx_mx": lambda x: mp.log1p(x) - x,
    "psi": mp.digamma,
    "psi_1": lambda x: mp.psi(1, x) if x > 0 else (mp.pi / mp.sinpi(x)) ** 2 - mp.psi(1, 1 - x),
    "synchrotron_2": lambda x: x * mp.besselk(mp.mpf(2) / 3, x),
    "sin": mp.sin,
    "cos": mp.cos,
    "sinc": mp.sincpi,
    "lnsinh": lambda x: mp.log(mp.sinh(x)),
    "lncosh": lambda x: mp.log(mp.cosh(x)),
    "zeta": mp.zeta,
    "zetam1": lambda x: mp.zeta(x, 2) if x > 1 else mp.zeta(x) - 1,
    "eta": mp.altzeta,
}

# Cephes's special functions of one argument and one result, by the file that has them.
CEPHES: dict[str, dict[str, Reference]] = {
    "dawsn": {"dawsn": lambda x: mp.sqrt(mp.pi) / 2 * mp.exp(-x * x) * mp.erfi(x)},
    "ei": {"ei": mp.ei},
    "ellpe": {"ellpe": lambda x: mp.ellipe(1 - x)},
    "ellpk": {"ellpk": lambda x: mp.ellipk(1 - x)},
    "gamma": {"gamma": mp.gamma, "lgam": mp.loggamma},
    **{f"i{n}": {f"i{n}": GSL[f"bessel_I{n}"], f"i{n}e": GSL[f"bessel_I{n}_scaled"]} for n in (0, 1)},
    **{f"j{n}": {f"j{n}": GSL[f"bessel_J{n}"], f"y{n}": GSL[f"bessel_Y{n}"]} for n in (0, 1)},
    **{f"k{n}": {f"k{n}": GSL[f"bessel_K{n}"], f"k{n}e": GSL[f"bessel_K{n}_scaled"]} for n in (0, 1)},
    "ndtr": {"ndtr": mp.ncdf, "erf": mp.erf, "erfc": mp.erfc},
    "ndtri": {"ndtri": lambda p: mp.sqrt(2) * mp.erfinv(2 * p - 1)},
    "psi": {"psi": mp.digamma},
    "rgamma": {"rgamma": mp.rgamma},
    "sindg": {"sindg": lambda x: mp.sinpi(x / 180), "cosdg": lambda x: mp.cospi(x / 180)},
    "spence": {"spence": lambda x: mp.polylog(2, 1 - x)},
    "tandg": {
        "tandg": lambda x: mp.sinpi(x / 180) / mp.cospi(x / 180),
        "cotdg": lambda x: mp.cospi(x / 180) / mp.sinpi(x / 180),
    },
    "unity": {"log1p": mp.log1p, "expm1": mp.expm1, "cosm1": lambda x: mp.cos(x) - 1},
    "zetac": {"zetac": GSL["zetam1"]},
}


def error_of(value: float, reference: Reference, x: float) -> float:
    """The relative error of `value` as the real part of `reference` at `x`. NaN if mpmath cannot tell."""
    # The definitions above may cancel as many bits as three powers of the argument have.
    with mp.workprec(200 + 3 * abs(mp.mag(x or 1))):
        try:
            true = mp.re(reference(mp.mpf(x)))
        except (ZeroDivisionError, ValueError) as error:
            return POLE if isinstance(error, ZeroDivisionError) or "pole" in str(error) else float("nan")
        except (ArithmeticError, mp.NoConvergence):
            return float("nan")
        return float(abs(value / true - 1)) if true else float(value != 0)
