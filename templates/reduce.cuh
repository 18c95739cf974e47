// A reducer has a state, the state of no elements, and a way to merge two states. Merges happen in a fixed order.

struct alignas(16) Moments {
  float count, mean, squares;  // the squares are of the distances from the mean
};
struct alignas(8) ExpSum {
  float peak, total;
};

DEVICE float mean_of(Moments m) { return m.mean; }
DEVICE float variance_of(Moments m) { return divide(m.squares, m.count); }
DEVICE float peak_of(ExpSum s) { return s.peak; }
DEVICE float total_of(ExpSum s) { return s.total; }

DEVICE Moments shuffle_xor(Moments m, int mask) {
  return {shuffle_xor(m.count, mask), shuffle_xor(m.mean, mask), shuffle_xor(m.squares, mask)};
}
DEVICE ExpSum shuffle_xor(ExpSum s, int mask) { return {shuffle_xor(s.peak, mask), shuffle_xor(s.total, mask)}; }

template <int Count>
DEVICE void store(bool wanted, Moments* global, const Moments* m) {
  const float fields[4] = {m->count, m->mean, m->squares, 0};
  store_if(wanted, global, pack<float, 4>(fields));
}
template <int Count>
DEVICE void store(bool wanted, ExpSum* global, const ExpSum* s) {
  const float fields[2] = {s->peak, s->total};
  store_if(wanted, global, pack<float, 2>(fields));
}

struct Sum {
  static DEVICE float none() { return 0; }
  static DEVICE float merge(float a, float b) { return a + b; }
};
struct Max {
  static DEVICE float none() { return -infinity(); }
  static DEVICE float merge(float a, float b) { return maximum(a, b); }
};
struct Min {
  static DEVICE float none() { return infinity(); }
  static DEVICE float merge(float a, float b) { return minimum(a, b); }
};

struct MeanAndVariance {
  static DEVICE Moments none() { return {0, 0, 0}; }
  static DEVICE Moments merge(Moments a, Moments b) {
    const float count = a.count + b.count, gap = b.mean - a.mean;
    const float step = a.count == 0 ? gap : gap * (b.count * rcp(count));
    return {count, a.mean + step, fmaf(step, gap * a.count, a.squares + b.squares)};
  }
};

struct PeakAndTotal {
  static DEVICE float centre(float peak) { return fabsf(peak) == infinity() ? 0 : peak; }
  static DEVICE ExpSum none() { return {-infinity(), 0}; }
  static DEVICE ExpSum merge(ExpSum a, ExpSum b) {
    const float peak = maximum(a.peak, b.peak);
    const auto rescaled = [&](ExpSum s) { return s.total * exponential(subtract(s.peak, centre(peak))); };
    return {peak, rescaled(a) + rescaled(b)};
  }
};

// Merges the valid ones of a thread's values, in a few chains so that each need not wait for the last.
template <class Reducer, class State, int Count>
DEVICE State fold(Reducer, const State (&values)[Count], const bool (&valid)[Count]) {
  constexpr int kChains = Count >= 16 ? 4 : 1;
  State chains[kChains];
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    if (i < kChains)
      chains[i] = valid[i] ? values[i] : Reducer::none();
    else if (valid[i])
      chains[i % kChains] = Reducer::merge(chains[i % kChains], values[i]);
  }
#pragma unroll
  for (int i = 1; i < kChains; ++i) chains[0] = Reducer::merge(chains[0], chains[i]);
  return chains[0];
}

// Measures from the first value, so that a large mean does not cancel the variance. That one is valid if any is.
template <int Count>
DEVICE Moments fold(MeanAndVariance, const float (&values)[Count], const bool (&valid)[Count]) {
  float count = 1, sum = 0, squares = 0;
#pragma unroll
  for (int i = 1; i < Count; ++i) {
    const float gap = subtract(values[i], values[0]);
    if (valid[i]) count += 1, sum += gap, squares = fmaf(gap, gap, squares);
  }
  const float mean_gap = sum * rcp(count);
  const Moments moments{count, values[0] + mean_gap, maximum(fmaf(-sum, mean_gap, squares), 0)};
  return valid[0] ? moments : MeanAndVariance::none();
}

template <int Count>
DEVICE ExpSum fold(PeakAndTotal, const float (&values)[Count], const bool (&valid)[Count]) {
  const float peak = fold(Max{}, values, valid);
  float terms[Count];
#pragma unroll
  for (int i = 0; i < Count; ++i) terms[i] = exponential(subtract(values[i], PeakAndTotal::centre(peak)));
  return {peak, fold(Sum{}, terms, valid)};
}

template <class Reducer, class State, int Count>
DEVICE void clear(State (&states)[Count]) {
#pragma unroll
  for (State& state : states) state = Reducer::none();
}

// Merges over the bits of the lane index that `Lanes` has set. All those lanes get the result.
template <class Reducer, int Lanes, class State, int Count>
DEVICE void merge_lanes(State (&states)[Count]) {
#pragma unroll
  for (int bit = 1; bit < 32; bit *= 2) {
    if ((Lanes & bit) == 0) continue;
#pragma unroll
    for (State& state : states) state = Reducer::merge(state, shuffle_xor(state, bit));
  }
}

// The same, but lanes trade halves of their states while those divide, which takes far fewer merges. Each result ends
// up with one lane, which writes it to `results`.
template <class Reducer, int Lanes, class State, int Count>
DEVICE void merge_lanes_into(State* results, State (&states)[Count]) {
  if constexpr (Lanes != 0 && Count % 2 == 0) {
    constexpr int kBit = Lanes & -Lanes, kHalf = Count / 2;
    const bool odd = (lane_index() & kBit) != 0;
    State half[kHalf];
#pragma unroll
    for (int i = 0; i < kHalf; ++i) {
      const State low = states[i], high = states[kHalf + i];
      half[i] = Reducer::merge(odd ? high : low, shuffle_xor(odd ? low : high, kBit));
    }
    merge_lanes_into<Reducer, Lanes - kBit>(results + (odd ? kHalf : 0), half);
  } else {
    merge_lanes<Reducer, Lanes>(states);
#pragma unroll
    for (int i = 0; i < Count; ++i)
      if ((lane_index() & Lanes) == 0) results[i] = states[i];
  }
}

// Merges `Parts` arrays of `Count` states, which lie end to end, with a team's threads.
template <class Reducer, int Parts, int Count, int Threads, class State>
DEVICE void merge_parts(State* merged, const State* parts, int thread) {
#pragma unroll
  for (int first = 0; first < Count; first += Threads) {
    const int i = min(first + thread, Count - 1);
    State state = parts[i];
#pragma unroll
    for (int part = 1; part < Parts; ++part) state = Reducer::merge(state, parts[part * Count + i]);
    if (first + thread < Count) merged[i] = state;
  }
}
