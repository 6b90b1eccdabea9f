/* The error function, the gamma function, and their kin. */
#include "ops/formula.h"

static const tg_op_row rows[] = {
    TG_POINTWISE("aten::erf(Tensor self) -> Tensor", TG_FLOATING, "erf(self)"),
    TG_POINTWISE("aten::special_erf(Tensor self) -> Tensor", TG_FLOATING, "erf(self)"),
    TG_POINTWISE("aten::erfc(Tensor self) -> Tensor", TG_WIDE_FLOAT, "erfc(self)"),
    TG_POINTWISE("aten::special_erfc(Tensor self) -> Tensor", TG_WIDE_FLOAT, "erfc(self)"),
    TG_POINTWISE("aten::special_erfcx(Tensor self) -> Tensor", TG_WIDE_FLOAT, "erfcx(self)"),
    TG_POINTWISE("aten::erfinv(Tensor self) -> Tensor", TG_WIDE_FLOAT, "erfinv(self)"),
    TG_POINTWISE("aten::special_erfinv(Tensor self) -> Tensor", TG_WIDE_FLOAT, "erfinv(self)"),
    TG_POINTWISE("aten::special_ndtr(Tensor self) -> Tensor", TG_WIDE_FLOAT,
                 "(1 + erf(self / Sqrt(2))) / 2"),
    TG_POINTWISE("aten::special_log_ndtr(Tensor self) -> Tensor", TG_WIDE_FLOAT, "log_ndtr(self)"),
    TG_POINTWISE("aten::special_ndtri(Tensor self) -> Tensor", TG_WIDE_FLOAT, "ndtri(self)"),

    TG_POINTWISE("aten::lgamma(Tensor self) -> Tensor", TG_DOUBLE, "lgamma(self)"),
    TG_POINTWISE("aten::special_gammaln(Tensor self) -> Tensor", TG_DOUBLE, "lgamma(self)"),
    TG_POINTWISE("aten::mvlgamma(Tensor self, int p) -> Tensor", TG_DOUBLE,
                 "multigammaln(self, p)"),
    TG_POINTWISE("aten::special_multigammaln(Tensor self, int p) -> Tensor", TG_DOUBLE,
                 "multigammaln(self, p)"),
    TG_POINTWISE("aten::digamma(Tensor self) -> Tensor", TG_DOUBLE, "digamma(self)"),
    TG_POINTWISE("aten::special_digamma(Tensor self) -> Tensor", TG_DOUBLE, "digamma(self)"),
    TG_POINTWISE("aten::special_psi(Tensor self) -> Tensor", TG_DOUBLE, "digamma(self)"),
    TG_POINTWISE("aten::polygamma(int n, Tensor self) -> Tensor", TG_DOUBLE, "polygamma(n, self)"),
    TG_POINTWISE("aten::special_polygamma(int n, Tensor self) -> Tensor", TG_DOUBLE,
                 "polygamma(n, self)"),
    TG_POINTWISE("aten::special_zeta(Tensor self, Tensor other) -> Tensor", TG_DOUBLE,
                 "zeta(self, other)"),
    TG_POINTWISE("aten::special_zeta.self_scalar(Scalar self, Tensor other) -> Tensor", TG_DOUBLE,
                 "zeta(self, other)"),
    TG_POINTWISE("aten::special_zeta.other_scalar(Tensor self, Scalar other) -> Tensor", TG_DOUBLE,
                 "zeta(self, other)"),
};

TG_FAMILY(special, "Special functions", rows);
