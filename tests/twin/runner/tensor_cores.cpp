#include "tests/twin/runner/tensor_cores.hpp"

#include <fmt/core.h>

#include <bit>
#include <deque>
#include <span>

#include "tests/twin/runner/memory.hpp"
#include "tests/twin/runner/threads.hpp"

namespace convfuse::twin {
namespace {

constexpr unsigned kWarpsPerGroup = 4, kWarpRows = 16, kTileColumns = 8;

/// The 32 bytes of K that one instruction takes from a row of A or a column of B.
using Row = std::array<Chunk, 2>;
using Accumulators = std::array<float*, kWarpSize>;

float to_float(Tf32 x) { return std::bit_cast<float>(x.bits & ~0x1FFFU); }
float to_float(BFloat16 x) { return std::bit_cast<float>(unsigned{x.bits} << 16); }
float to_float(Half x) { return widen(x); }

/// One warp's share of an instruction: 16 rows of A times every column of B.
template <class Type>
void multiply(std::span<const Row> a, std::span<const Row> b, const Accumulators& d, bool accumulate) {
  constexpr unsigned kDepth = sizeof(Row) / sizeof(Type);
  using Elements = std::array<Type, kDepth>;
  using Quad = float __attribute__((vector_size(16)));

  std::array<std::array<Quad, kWarpRows / 4>, kDepth> left{};
  for (unsigned row = 0; row < kWarpRows; ++row) {
    const auto elements = std::bit_cast<Elements>(a[row]);
    for (unsigned k = 0; k < kDepth; ++k) left[k][row / 4][row % 4] = to_float(elements[k]);
  }
  for (unsigned column = 0; column < b.size(); ++column) {
    const auto elements = std::bit_cast<Elements>(b[column]);
    std::array<Quad, kWarpRows / 4> sums{};
    for (unsigned k = 0; k < kDepth; ++k) {
      const float right = to_float(elements[k]);
      for (unsigned quad = 0; quad < sums.size(); ++quad) sums[quad] += left[k][quad] * right;
    }
    for (unsigned row = 0; row < kWarpRows; ++row) {
      float& total = d[row % 8 * 4 + column % kTileColumns / 2][column / kTileColumns * 4 + row / 8 * 2 + column % 2];
      total = (accumulate ? total : 0) + sums[row / 4][row % 4];
    }
  }
}

template <class Type>
void warp_mma(float* d, uint4 a, uint2 b) {
  struct Fragments {
    float* d;
    uint4 a;
    uint2 b;
  } mine{d, a, b};
  meet_warp("mma in warp", &mine, [](const Lanes& lanes) {
    std::array<Row, kWarpRows> left{};
    std::array<Row, kTileColumns> right{};
    Accumulators totals{};
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const auto& from = *static_cast<const Fragments*>(lanes[lane]);
      const unsigned row = lane / 4, word = lane % 4;
      left[row][0][word] = from.a.x;
      left[row + 8][0][word] = from.a.y;
      left[row][1][word] = from.a.z;
      left[row + 8][1][word] = from.a.w;
      right[row][0][word] = from.b.x;
      right[row][1][word] = from.b.y;
      totals[lane] = from.d;
    }
    multiply<Type>(left, right, totals, true);
  });
}

template <unsigned Count>
Chunk load_matrices(unsigned row) {
  struct Request {
    const Chunk* row;
    Chunk words;
  } mine{this_lane() < 8 * Count ? matrix_row(row) : nullptr, {}};
  meet_warp("ldmatrix in warp", &mine, [](const Lanes& lanes) {
    for (unsigned source = 0; source < 8 * Count; ++source)
      for (unsigned word = 0; word < 4; ++word)
        static_cast<Request*>(lanes[source % 8 * 4 + word])->words[source / 8] =
            (*static_cast<Request*>(lanes[source])->row)[word];
  });
  return mine.words;
}

/// Calls `visit` with each of the rows that a descriptor names, from `first` on, and the chunks that it comes from.
template <class Visit>
void for_each_row(std::uint64_t descriptor, unsigned first, std::span<Row> rows, Visit visit) {
  constexpr std::uint64_t kField = 0x3FFF;
  if ((descriptor & ~(kField | kField << 16 | kField << 32 | std::uint64_t{3} << 62)) != 0)
    fail(fmt::format("the wgmma descriptor {:#x} has a field that overflowed", descriptor));
  const auto field = [&](int shift) { return static_cast<unsigned>(descriptor >> shift & kField) * kChunkBytes; };
  const auto swizzle = static_cast<unsigned>(4 - (descriptor >> 62)) % 4;
  for (unsigned group = 0; group < rows.size() / 8; ++group)
    for (unsigned half = 0; half < 2; ++half) {
      const unsigned start =
          field(0) + half * (swizzle == 0 ? field(16) : kChunkBytes) + (first / 8 + group) * field(32);
      for (unsigned row = 0; row < 8; ++row)
        visit(rows[group * 8 + row][half],
              *shared_chunks(swizzled(start + (row * kChunkBytes << swizzle), swizzle), kChunkBytes, "wgmma"));
    }
}

struct Instruction {
  decltype(&multiply<Tf32>) execute;
  unsigned columns;
  std::uint64_t a, b;
  bool accumulate;
  unsigned group;
  bool operator==(const Instruction&) const = default;
};

/// A wgmma reads its operands at any time between its issue and the wait for it, and writes its result at the wait.
struct InFlight {
  Instruction instruction;
  Accumulators d{};
  std::vector<Row> rows;  // A's, then B's

  template <class Visit>
  void read_operands(Visit visit) {
    for_each_row(instruction.a, this_warp() % kWarpsPerGroup * kWarpRows, std::span(rows).first(kWarpRows), visit);
    for_each_row(instruction.b, 0, std::span(rows).subspan(kWarpRows), visit);
  }
};

struct WarpQueue {
  std::deque<InFlight> in_flight;
  unsigned groups_committed = 0;
  bool fenced = false;
  std::uint64_t history = 0;  // a hash of all that was issued
};

std::array<WarpQueue, kMostThreads / kWarpSize> queues;

template <class Type>
void issue_wgmma(unsigned columns, float* d, std::uint64_t a, std::uint64_t b, bool accumulate) {
  struct Request {
    Instruction instruction;
    float* d;
  } mine{{multiply<Type>, columns, a, b, accumulate, queues[this_warp()].groups_committed}, d};
  meet_warp("wgmma in warp", &mine, [](const Lanes& lanes) {
    WarpQueue& queue = queues[this_warp()];
    if (!queue.fenced) fail("wgmma follows a use of its accumulators without a wgmma_fence");
    require_proxy_fence("wgmma");
    InFlight& issued = queue.in_flight.emplace_back(InFlight{static_cast<Request*>(lanes[0])->instruction});
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const auto& request = *static_cast<const Request*>(lanes[lane]);
      if (request.instruction != issued.instruction) fail("the lanes of a warp give wgmma different operands");
      issued.d[lane] = request.d;
    }
    issued.rows.resize(kWarpRows + issued.instruction.columns);
    issued.read_operands([](Chunk& copy, const Chunk& now) { copy = now; });
    queue.history = (queue.history * 31 + issued.instruction.a) * 31 + issued.instruction.b;
  });
}

}  // namespace

void check_tensor_cores_at_exit() {
  for (unsigned warp = 0; warp < queues.size(); ++warp) {
    if (!queues[warp].in_flight.empty()) fail(fmt::format("warp {} ended with a wgmma in flight", warp));
    if (queues[warp].history != queues[warp - warp % kWarpsPerGroup].history)
      fail(fmt::format("warp {} issued other wgmmas than the first of its warpgroup", warp));
  }
  for (WarpQueue& queue : queues) queue.fenced = false, queue.history = 0;
}

}  // namespace convfuse::twin

using namespace convfuse::twin;  // NOLINT(google-build-using-namespace): the functions below are the kernels' own

uint2 load_two_matrices(unsigned row) {
  const Chunk words = load_matrices<2>(row);
  return {words[0], words[1]};
}
uint4 load_four_matrices(unsigned row) { return std::bit_cast<uint4>(load_matrices<4>(row)); }

// NOLINTBEGIN(bugprone-macro-parentheses)
#define CONVFUSE_TENSOR_CORES(Type)                                                                           \
  void mma(Type, float* d, uint4 a, uint2 b) { warp_mma<Type>(d, a, b); }                                     \
  void wgmma(Type, unsigned columns, float* d, unsigned long long a, unsigned long long b, bool accumulate) { \
    issue_wgmma<Type>(columns, d, a, b, accumulate);                                                          \
  }
// NOLINTEND(bugprone-macro-parentheses)
CONVFUSE_TENSOR_CORES(Tf32)
CONVFUSE_TENSOR_CORES(Half)
CONVFUSE_TENSOR_CORES(BFloat16)

void wgmma_fence() {
  meet_warp("wgmma_fence in warp", nullptr, [](const Lanes& /*lanes*/) { queues[this_warp()].fenced = true; });
}

void wgmma_commit() {
  meet_warp("wgmma_commit in warp", nullptr, [](const Lanes& /*lanes*/) { ++queues[this_warp()].groups_committed; });
}

void wgmma_wait(unsigned pending) {
  meet_warp("wgmma_wait in warp", &pending, [](const Lanes& lanes) {
    WarpQueue& queue = queues[this_warp()];
    const unsigned left_pending = *static_cast<unsigned*>(lanes[0]);
    for (; !queue.in_flight.empty(); queue.in_flight.pop_front()) {
      InFlight& oldest = queue.in_flight.front();
      if (oldest.instruction.group + left_pending >= queue.groups_committed) return;
      oldest.read_operands([](Chunk& copy, const Chunk& now) { copy = settled(copy, now); });
      const std::span<const Row> rows = oldest.rows;
      oldest.instruction.execute(rows.first(kWarpRows), rows.subspan(kWarpRows), oldest.d,
                                 oldest.instruction.accumulate);
    }
    queue.fenced = false;
  });
}
