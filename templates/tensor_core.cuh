// One warp's (mma) or warpgroup's (wgmma) product over 32 bytes of K. Both leave their accumulators in one pattern:
// register r of a lane holds row lane / 4 + r / 2 % 2 * 8 and column lane % 4 * 2 + r % 2 + r / 4 * 8.

// A matrix in shared memory, made of groups of 8 rows that lie 16 << swizzle bytes apart. The rows are pixels or output
// channels. A swizzle goes by the bits of the final address, so a filter tap is always only an offset.
struct Operand {  // all in units of 16 bytes
  unsigned base;
  unsigned offset;       // known when compiling
  unsigned half_stride;  // to the second 16 bytes of K; 0 if those are zeros
  unsigned group_stride;
  unsigned swizzle = 0;
};

// The accumulators from `first` on get a * b, or have it added.
struct Term {
  int first;
  Operand a, b;
  bool adds;
};

template <class Type, int Columns>
struct Mma {
  static constexpr bool kAsynchronous = false;

  // NVRTC takes up to twice as long to unroll a loop over the terms.
  template <class... Terms>
  static DEVICE void multiply(float* acc, unsigned /*zeros*/, Terms... terms) {
    (multiply_one(acc + terms.first, terms.a, terms.b, terms.adds), ...);
  }

  static DEVICE void multiply_one(float* d, Operand a, Operand b, bool accumulate) {
    const unsigned lane = lane_index(), row = lane % 8;
    if (!accumulate) {
#pragma unroll
      for (int i = 0; i < Columns / 2; ++i) d[i] = 0;
    }
    const auto address = [&](Operand matrix, int group, unsigned lanes_group, unsigned lanes_half) {
      const unsigned mine = matrix.base + (row + lanes_group * matrix.group_stride + lanes_half * matrix.half_stride);
      return opaque(mine * 16) + (matrix.offset + group * matrix.group_stride) * 16;
    };
    uint4 left = load_four_matrices(address(a, 0, lane / 8 % 2, lane / 16));
    if (a.half_stride == 0) left.z = left.w = 0;
    const auto zeroed = [&](unsigned low, unsigned high) { return uint2{low, b.half_stride == 0 ? 0 : high}; };
#pragma unroll
    for (int group = 0; group + 1 < Columns / 8; group += 2) {
      const uint4 right = load_four_matrices(address(b, group, lane / 16, lane / 8 % 2));
      mma(Type{}, d + group * 4, left, zeroed(right.x, right.y));
      mma(Type{}, d + group * 4 + 4, left, zeroed(right.z, right.w));
    }
    if constexpr (Columns / 8 % 2 == 1) {
      const uint2 right = load_two_matrices(address(b, Columns / 8 - 1, 0, lane / 8 % 2));
      mma(Type{}, d + Columns / 2 - 4, left, zeroed(right.x, right.y));
    }
  }
};

template <class Type, int Columns>
struct Wgmma {
  static constexpr bool kAsynchronous = true;

  // Addresses and strides stay below 2^14, so the fields need no masks and an offset is one addition.
  static DEVICE unsigned long long descriptor(Operand operand, unsigned zeros) {
    const unsigned address = operand.base + operand.offset;
    const unsigned half_stride = operand.half_stride != 0 ? operand.half_stride : zeros - address;
    const unsigned low = address + (half_stride << 16);
    const unsigned high = operand.group_stride | (4 - operand.swizzle) % 4 << 30;
    return low | static_cast<unsigned long long>(high) << 32;
  }

  // All the terms are for the same accumulators.
  template <class... Terms>
  static DEVICE void multiply(float* acc, unsigned zeros, Term head, Terms... others) {
    const unsigned long long a[] = {descriptor(head.a, zeros), descriptor(others.a, zeros)...};
    const unsigned long long b[] = {descriptor(head.b, zeros), descriptor(others.b, zeros)...};
    wgmma<Type, Columns, 1 + sizeof...(others)>(acc + head.first, a, b, head.adds);
  }
};
