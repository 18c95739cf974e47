#include "codegen/graph/ops.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace convfuse {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

double minimum(double a, double b) { return a < b || std::isnan(a) ? a : b; }
double maximum(double a, double b) { return a > b || std::isnan(a) ? a : b; }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return maximum(x, 0) + std::log1p(std::exp(-std::abs(x))); }
double hardsigmoid(double x) { return minimum(maximum(x + 3, 0), 6) / 6; }
double gelu_tanh(double x) { return x * sigmoid(2 * sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x)); }

#define OF(formula) [](double x, [[maybe_unused]] double y, [[maybe_unused]] double z) -> double { return (formula); }

// In the order of Op.
constexpr std::array kOps{
    OpInfo{Op::Add, "add", 2, OF(x + y), false, 1, 0},
    OpInfo{Op::Sub, "subtract", 2, OF(x - y), false, 1, 0},
    OpInfo{Op::Mul, "mul", 2, OF((x) * (y)), false, 1, 0},
    OpInfo{Op::Div, "divide", 2, OF(x / y), false, 7, 1},
    OpInfo{Op::Pow, "power", 2, OF(std::pow(x, y)), false, 60, 2},
    OpInfo{Op::Mod, "modulo", 2, OF(std::fmod(x, y)), false, 30, 1},
    OpInfo{Op::Minimum, "minimum", 2, OF(minimum(x, y)), false, 2, 0},
    OpInfo{Op::Maximum, "maximum", 2, OF(maximum(x, y)), false, 2, 0},
    OpInfo{Op::Less, "less", 2, OF(x < y), false, 1, 0},
    OpInfo{Op::LessEqual, "less_equal", 2, OF(x <= y), false, 1, 0},
    OpInfo{Op::Equal, "equal", 2, OF(x == y), false, 1, 0},
    OpInfo{Op::NotEqual, "not_equal", 2, OF(x != y), false, 1, 0},
    OpInfo{Op::Where, "where", 3, OF(x != 0 ? y : z), false, 1, 0},
    OpInfo{Op::Neg, "negate", 1, OF(-x), false, 0, 0},
    OpInfo{Op::Abs, "magnitude", 1, OF(std::abs(x)), false, 0, 0},
    OpInfo{Op::Sign, "sign", 1, OF(x < 0 ? -1 : 1), false, 2, 0},
    OpInfo{Op::Reciprocal, "reciprocal", 1, OF(1 / x), false, 5, 1},
    OpInfo{Op::Sqrt, "square_root", 1, OF(std::sqrt(x)), false, 4, 1},
    OpInfo{Op::Rsqrt, "inverse_root", 1, OF(1 / std::sqrt(x)), false, 4, 1},
    OpInfo{Op::Exp, "exponential", 1, OF(std::exp(x)), true, 2, 1},
    OpInfo{Op::Log, "logarithm", 1, OF(std::log(x)), false, 20, 0},
    OpInfo{Op::Sin, "sine", 1, OF(std::sin(x)), false, 16, 0},
    OpInfo{Op::Cos, "cosine", 1, OF(std::cos(x)), false, 16, 0},
    OpInfo{Op::Erf, "error_function", 1, OF(std::erf(x)), true, 20, 1},
    OpInfo{Op::Tanh, "hyperbolic_tangent", 1, OF(std::tanh(x)), true, 10, 2},
    OpInfo{Op::Sigmoid, "sigmoid", 1, OF(sigmoid(x)), true, 4, 2},
    OpInfo{Op::Softplus, "softplus", 1, OF(softplus(x)), true, 12, 1},
    OpInfo{Op::Mish, "mish", 1, OF(std::tanh(softplus(x)) * x), false, 9, 2},
    OpInfo{Op::Silu, "silu", 1, OF(sigmoid(x) * x), false, 5, 2},
    OpInfo{Op::Gelu, "gelu", 1, OF(std::erfc(-x / sqrt2) * x / 2), false, 12, 1},
    OpInfo{Op::GeluTanh, "gelu_tanh", 1, OF(gelu_tanh(x)), false, 7, 2},
    OpInfo{Op::Hardswish, "hardswish", 1, OF(hardsigmoid(x) * x), false, 2, 0},
    OpInfo{Op::Hardsigmoid, "hardsigmoid", 1, OF(hardsigmoid(x)), true, 5, 0},
    OpInfo{Op::LeakyRelu, "leaky_relu", 2, OF(x > 0 ? x : x * y), false, 3, 0},
    OpInfo{Op::Elu, "elu", 2, OF(x > 0 ? x : std::expm1(x) * y), false, 12, 1},
    OpInfo{Op::MeanOf, "mean_of", 1, nullptr, false, 0, 0},
    OpInfo{Op::VarianceOf, "variance_of", 1, nullptr, false, 2, 1},
    OpInfo{Op::PeakOf, "peak_of", 1, nullptr, false, 0, 0},
    OpInfo{Op::TotalOf, "total_of", 1, nullptr, false, 0, 0},
};

#undef OF

static_assert(std::ranges::is_sorted(kOps, {}, &OpInfo::op) &&
              kOps.size() == static_cast<std::size_t>(Op::TotalOf) + 1);

}  // namespace

const OpInfo& info(Op op) { return kOps.at(static_cast<std::size_t>(op)); }

}  // namespace convfuse
