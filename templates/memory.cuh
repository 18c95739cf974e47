// Moving values between registers and memory in their stored types, as vectors.

struct Tile {
  int n, c, d, h, w;  // its index along each axis
  int k = 0;          // and among the parts of a split sum
};

DEVICE int lane_index() { return static_cast<int>(threadIdx.x % 32); }
DEVICE int clamp(int i, int low, int high) { return min(max(i, low), high); }
DEVICE bool within(int i, int size) { return static_cast<unsigned>(i) < static_cast<unsigned>(size); }
DEVICE int reflect(int i, int size) { return min(max(i, -i), 2 * size - 2 - i); }
DEVICE int wrap(int i, int size) { return (i % size + size) % size; }

// The i-th of its further arguments: a table that needs no memory. As a chain of `?:`, it would take the compiler
// half a minute in a long unrolled loop.
template <class... Values>
DEVICE int pick(int i, Values... values) {
  const int all[] = {values...};
  int picked = all[0];
#pragma unroll
  for (int k = 1; k < int(sizeof...(values)); ++k) picked += (i >= k) * (all[k] - all[k - 1]);
  return picked;
}

DEVICE float* table(int offset) { return reinterpret_cast<float*>(shared_memory() + offset); }
DEVICE float zero_unless(bool wanted, float x) { return __uint_as_float(word_or_zero(wanted, __float_as_uint(x))); }
DEVICE uint4 keep_if(bool wanted, uint4 v) {
  return {wanted ? v.x : 0, wanted ? v.y : 0, wanted ? v.z : 0, wanted ? v.w : 0};
}

// clang-format off
template <int Bytes> struct Bits;
template <> struct Bits<2> { using Type = unsigned short; };
template <> struct Bits<4> { using Type = unsigned; };
template <> struct Bits<8> { using Type = uint2; };
template <> struct Bits<16> { using Type = uint4; };
// clang-format on

// Count elements of type T as one access.
template <class T, int Count>
using Vector = typename Bits<sizeof(T) * Count>::Type;

DEVICE unsigned word(unsigned v, int) { return v; }
DEVICE unsigned word(uint2 v, int i) { return i == 0 ? v.x : v.y; }
DEVICE unsigned word(uint4 v, int i) { return i == 0 ? v.x : i == 1 ? v.y : i == 2 ? v.z : v.w; }

DEVICE float widen(float x) { return x; }
DEVICE float widen(BFloat16 x) { return __uint_as_float(static_cast<unsigned>(x.bits) << 16); }

// The word with element i of an aligned vector. The compiler merges the loads for its other elements into this one.
template <int Count, class T>
DEVICE unsigned word_with(const T* vector, int i) {
  const auto whole = *reinterpret_cast<const Vector<T, Count>*>(vector);
  return word_of_whole(word(whole, i * int{sizeof(T)} / 4), whole);
}
template <class T>
DEVICE float unpack(unsigned bits, int i) {
  if constexpr (sizeof(T) == 4)
    return __uint_as_float(bits);
  else
    return widen(T{static_cast<unsigned short>(bits >> i % 2 * 16)});
}

template <int Count, class T>
DEVICE float element(const T* vector, int i) {
  return unpack<T>(word_with<Count>(vector, i), i);
}
template <int Count, class T>
DEVICE float element(const T* vector, int i, bool inside) {
  return unpack<T>(word_or_zero(inside, word_with<Count>(vector, i)), i);
}

// Vectors in shared memory stay whole unaided, which compiles sooner.
template <int Count>
DEVICE float table_element(const float* vector, int i) {
  return __uint_as_float(word(*reinterpret_cast<const Vector<float, Count>*>(vector), i));
}

// Word i of `values` once they are rounded to the type of the first argument.
DEVICE unsigned rounded_word(float, const float* values, int i) { return __float_as_uint(values[i]); }
DEVICE unsigned rounded_word(Tf32, const float* values, int i) { return round_to_tf32(values[i]); }
DEVICE unsigned rounded_word(Half, const float* values, int i) {
  return round_to_halves(values[2 * i], values[2 * i + 1]);
}
DEVICE unsigned rounded_word(BFloat16, const float* values, int i) {
  return round_to_bfloats(values[2 * i], values[2 * i + 1]);
}

template <class T, int Count>
DEVICE Vector<T, Count> pack(const float* values) {
  const auto part = [&](int i) { return rounded_word(T{}, values, i); };
  if constexpr (sizeof(T) * Count == 16) {
    return {part(0), part(1), part(2), part(3)};
  } else if constexpr (sizeof(T) * Count == 8) {
    return {part(0), part(1)};
  } else if constexpr (sizeof(T) * Count == 4) {
    return part(0);
  } else {
    const float pair[2] = {values[0], 0};
    return static_cast<unsigned short>(rounded_word(T{}, pair, 0));
  }
}

template <class T, int Count>
DEVICE void round_in_place(float (&values)[Count]) {
#pragma unroll
  for (int i = 0; i + 1 < Count; i += 2) {
    const unsigned pair = pack<T, 2>(values + i);
    values[i] = unpack<T>(pair, 0), values[i + 1] = unpack<T>(pair, 1);
  }
  if constexpr (Count % 2 == 1) values[Count - 1] = unpack<T>(pack<T, 1>(values + Count - 1), 0);
}

template <int Count, class T>
DEVICE void store(bool wanted, T* global, const float* values) {
  store_if(wanted, global, pack<T, Count>(values));
}

template <int Count, class T>
DEVICE void stash(T* shared, const float* values) {
  *reinterpret_cast<Vector<T, Count>*>(shared) = pack<T, Count>(values);
}
