// Scalar functions, good to about 1e-6: finite far from zero, accurate near it, and NaN where the operand is.

constexpr float kLog2E = 1.44269504F;

DEVICE float infinity() { return __uint_as_float(0x7f800000U); }
DEVICE float not_a_number() { return __uint_as_float(0x7fffffffU); }

DEVICE float where(float test, float a, float b) { return test != 0 ? a : b; }
DEVICE float less(float a, float b) { return a < b ? 1.0F : 0.0F; }
DEVICE float less_equal(float a, float b) { return a <= b ? 1.0F : 0.0F; }
DEVICE float equal(float a, float b) { return a == b ? 1.0F : 0.0F; }
DEVICE float not_equal(float a, float b) { return a != b ? 1.0F : 0.0F; }
DEVICE float negate(float x) { return -x; }
DEVICE float magnitude(float x) { return fabsf(x); }
DEVICE float sign(float x) { return x < 0 ? -1.0F : 1.0F; }
DEVICE float exponential(float x) { return ex2(x * kLog2E); }
DEVICE float logarithm(float x) { return logf(x); }
DEVICE float error_function(float x) { return erff(x); }

// Of whole numbers that are not negative.
DEVICE float modulo(float a, float b) {
  return static_cast<float>(static_cast<unsigned>(a) % static_cast<unsigned>(b));
}

// Too long to repeat for every element of a tile.
__device__ __noinline__ inline float power(float a, float b) { return powf(a, b); }

// For each exponent of an angle, the fraction of a turn that its last bit stands for, in 64 bits.
struct TurnFractions {
  unsigned long long of[256]{};

  __device__ constexpr TurnFractions() {
    constexpr unsigned kInverseTurn[] = {0x28BE60DB, 0x9391054A, 0x7F09D5F4, 0x7D4D3770, 0x36D8A566, 0x4F10E410};
    for (int bit = 0, exponent = 87; exponent < 256; ++bit, ++exponent)
      of[exponent] = of[exponent - 1] * 2 + (kInverseTurn[bit / 32] >> (31 - bit % 32) & 1);
  }
};

// sin(x + pi / 2) if `cosine`. Whole turns overflow out of an integer, so no angle is too large and none needs a
// branch.
DEVICE float shifted_sine(float x, bool cosine) {
  static constexpr auto kTurnFractions = TurnFractions();  // without an initialiser, NVRTC leaves it zero
  constexpr unsigned kQuarterTurn = 1U << 30;
  const unsigned bits = __float_as_uint(x);
  const unsigned turn =
      static_cast<unsigned>(kTurnFractions.of[bits >> 23 & 255] * ((bits & 0x7FFFFF) | 0x800000) >> 32) +
      (cosine ? kQuarterTurn : 0);
  const float from_half_turn = fmaf(static_cast<float>(static_cast<int>(turn * 2)), 7.31459039e-10F, x * 0);
  const float r = !cosine && fabsf(x) < 1 ? fabsf(x) : from_half_turn, s = r * r;
  const float y =
      fmaf(r * s, fmaf(s, fmaf(s, fmaf(s, 2.5875057e-6F, -1.98017668e-4F), 8.33296812e-3F), -0.166666562F), r);
  return __uint_as_float(__float_as_uint(y) ^ (((turn + kQuarterTurn) ^ (cosine ? 0 : bits)) & 1U << 31));
}
DEVICE float sine(float x) { return shifted_sine(x, false); }
DEVICE float cosine(float x) { return shifted_sine(x, true); }

DEVICE float sigmoid(float x) { return rcp(1 + ex2(x * -kLog2E)); }
DEVICE float silu(float x) { return x * sigmoid(x); }
DEVICE float hardswish(float x) { return x * __saturatef(fmaf(x, 1 / 6.0F, 0.5F)); }
DEVICE float hardsigmoid(float x) { return minimum(maximum(fmaf(x, 1 / 6.0F, 0.5F), 0), 1); }
DEVICE float leaky_relu(float x, float slope) { return x > 0 ? x : x * slope; }

DEVICE float hyperbolic_tangent(float x) {
  const float far = fmaf(rcp(1 + ex2(x * (2 * kLog2E))), -2.0F, 1.0F), s = x * x;
  return s < 0.03F ? x * fmaf(s, fmaf(s, 0.1314F, -0.333318F), 1.0F) : far;
}

DEVICE float elu(float x, float alpha) {
  const float series = fmaf(x * x, fmaf(x, fmaf(x, fmaf(x, 1 / 120.0F, 1 / 24.0F), 1 / 6.0F), 0.5F), x);
  return x > 0 ? x : alpha * (x > -0.2F ? series : exponential(x) - 1);
}

DEVICE float softplus(float x) {
  const float e = exponential(-fabsf(x));
  const float series = e * fmaf(e, fmaf(e, fmaf(e, fmaf(e, 0.2F, -0.25F), 1 / 3.0F), -0.5F), 1.0F);
  return maximum(x, 0) + (e < 0.08F ? series : lg2(1 + e) * (1 / kLog2E));
}

// tanh(log(1 + e)) is n / (n + 2), with n = e * (e + 2).
DEVICE float mish(float x) {
  const float e = ex2(fminf(x * kLog2E, 30.0F)), n = e * (e + 2);
  return x * (n * rcp(n + 2));
}

// The polynomial is log2 of the normal distribution's tail beyond |x|, to 1e-5 of that tail as far as 7. It falls for
// ever, so it needs no clamp.
DEVICE float gelu(float x) {
  const float t = fabsf(x);
  const float upper = fmaf(t, fmaf(t, fmaf(t, -1.62637904e-6F, 5.7154321e-5F), -8.93686638e-4F), 8.35867762e-3F);
  const float middle = fmaf(t, fmaf(t, upper, -5.36566503e-2F), -0.458747581F);
  const float tail = ex2(fmaf(t, fmaf(t, middle, -1.15115816F), -1.0F));
  return x * (x > 0 ? 1 - tail : tail);
}

DEVICE float gelu_tanh(float x) {
  constexpr float kLinear = -1.59576912F * kLog2E;
  return x * rcp(1 + ex2(x * fmaf(x * x, kLinear * 0.044715F, kLinear)));
}
