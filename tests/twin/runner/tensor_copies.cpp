// The tensor copy engine.
#include <algorithm>
#include <bit>
#include <cstring>

#include "codegen/graph/dims.hpp"
#include "tests/twin/runner/memory.hpp"
#include "tests/twin/runner/threads.hpp"

using namespace convfuse;        // NOLINT(google-build-using-namespace): the function below is the kernels' own
using namespace convfuse::twin;  // NOLINT(google-build-using-namespace)

namespace {

void check(const TensorMap& map, unsigned to) {
  const bool fits = std::ranges::max(map.box) <= 256 && std::ranges::max(map.steps) <= 8 &&
                    map.box[0] * map.element_bytes == kChunkBytes << map.swizzle &&
                    std::ranges::all_of(map.strides, [](auto stride) { return stride % kChunkBytes == 0; });
  if (!fits) fail("the driver would refuse this tensor map");
  if (to % (128U << map.swizzle) != 0) fail("tensor_load is misaligned in shared memory");
}

/// The chunk that starts at a position, with zeros for what lies outside.
Chunk read(const TensorMap& map, const Dims& at) {
  Chunk chunk{};
  const auto* from = static_cast<const char*>(map.data);
  for (std::size_t i = 0; i < at.size(); ++i) {
    if (static_cast<std::uint64_t>(at[i]) >= map.extents[i]) return chunk;
    from += at[i] * (i == 0 ? map.element_bytes : map.strides[i - 1]);
  }
  const auto bytes = std::min<unsigned>(kChunkBytes, (map.extents[0] - at[0]) * map.element_bytes);
  check_global(from, bytes, "tensor_load");
  std::memcpy(&chunk, from, bytes);
  if (map.element_bytes == 4)
    for (std::uint32_t& word : chunk) word = ::round_to_tf32(std::bit_cast<float>(word));
  return chunk;
}

}  // namespace

void tensor_load(unsigned to, const TensorMap* map, int c, int w, int h, int d, int n, unsigned barrier) {
  check(*map, to);
  Dims counts{}, steps{};
  for (std::size_t i = 0; i < counts.size(); ++i) {
    steps[i] = i == 0 ? kChunkBytes / map->element_bytes : map->steps[i];
    counts[i] = ceil_div(map->box[i], steps[i]);
  }
  std::vector<Chunk> chunks(volume(counts));
  for (unsigned nth = 0; nth < chunks.size(); ++nth) {
    Dims at{c, w, h, d, n};
    for (std::size_t i = 0, rest = nth; i < at.size(); rest /= counts[i++])
      at[i] += static_cast<Int>(rest % counts[i]) * steps[i];
    chunks.at(swizzled(nth * kChunkBytes, map->swizzle) / kChunkBytes) = read(*map, at);
  }
  land_later(to, std::move(chunks), barrier, "tensor_load");
}
