// What NVRTC makes of generated source, where a harmless-looking change would go unnoticed on the twin.
#include <bit>
#include <cstring>

#include "codegen/spec/parse.hpp"
#include "runtime/cuda/nvrtc.hpp"
#include "tests/twin/suite.hpp"

namespace convfuse::twin {
namespace {

/// Counts the sm_90 instructions with this opcode, and with these bits of their second half set as in `fields`.
int count_instructions(const std::string& cubin, std::uint64_t opcode, std::uint64_t mask = 0,
                       std::uint64_t fields = 0) {
  int count = 0;
  for (std::size_t at = 0; at + 16 <= cubin.size(); at += 16) {
    std::array<std::uint64_t, 2> halves{};
    std::memcpy(halves.data(), cubin.data() + at, sizeof(halves));
    count += (halves[0] & 0xFFFF) == (0x7000 | opcode) && (halves[1] & mask) == fields ? 1 : 0;
  }
  return count;
}

std::string cubin_of(const std::string& text, const std::string& choice) {
  const Tuning tuning = parse_tuning(choice);
  const Plan plan = lower(parse_spec(text, "spec"), target_for("sm_90a"), {tuning});
  REQUIRE(plan.tuning == tuning);
  const auto kernel = std::ranges::find(plan.kernels, tuning.begin()->first, &Kernel::site);
  return compile_source(kernel->source, "sm_90a").cubin;
}

TEST_CASE("a vector is loaded by one instruction" * doctest::skip(!compiler_identity())) {
  constexpr std::uint64_t kLoadGlobal = 0x981, kSize = 7 << 9, kSixteenBytes = 6 << 9;
  const std::string cubin = cubin_of("{input: [2, 8, 4096], ops: [relu]}", "relu:values=16,vector=4,warps=4");
  CHECK(count_instructions(cubin, kLoadGlobal, kSize, kSixteenBytes) == 4);
  CHECK(count_instructions(cubin, kLoadGlobal) == 4);
}

TEST_CASE("the sine's table is filled in" * doctest::skip(!compiler_identity())) {
  const auto inverse_turn = std::bit_cast<std::array<char, 8>>(0x28BE60DB9391054AULL);  // 2^64 / (2 pi)
  CHECK(cubin_of("{input: [1, 4, 256], ops: [cos]}", "cos:warps=4").contains(std::string_view(inverse_turn)));
}

TEST_CASE("the descriptors of half operands stay in uniform registers" * doctest::skip(!compiler_identity())) {
  constexpr std::uint64_t kWgmma = 0x9F0, kToUniform = 0x2CA;
  const std::string cubin = cubin_of(
      "{input: [9, 16, 9, 66, 66], ops: [conv: {out_channels: 32, kernel_size: 3}]}",
      "conv:half_operands=1,loop=2,pixels_on_m=1,channels=32,tile_d=3,tile_h=8,tile_w=8,teams=2,chunks=2,resident=1");
  CHECK(count_instructions(cubin, kWgmma) == 81);
  CHECK(count_instructions(cubin, kToUniform) < 20);
}

TEST_CASE("the steps of a tile share one copy of their products" * doctest::skip(!compiler_identity())) {
  constexpr std::uint64_t kMma = 0x23C;
  const std::string cubin = cubin_of(
      "{input: [64, 8, 32, 64, 64], tensors: {b: [32, 1, 1, 1]}, "
      "ops: [conv: {out_channels: 32, kernel_size: 3}, gelu, gelu, add: b]}",
      "conv:loop=1,channels=32,channel_warps=2,tile_h=4,tile_w=64,walk=2,teams=4,chunks=2,producer_registers=104,"
      "store=2,store_rounds=2");
  CHECK(count_instructions(cubin, kMma) == 27 * 32);
}

TEST_CASE("taps that meet the same pixels share their loads" * doctest::skip(!compiler_identity())) {
  constexpr std::uint64_t kLoadMatrices = 0x83B;
  const std::string cubin = cubin_of(
      "{input: [128, 64, 128, 128], ops: [conv: {out_channels: 128, kernel_size: 3}, hardswish, max_pool: 2]}",
      "conv:loop=1,half_operands=1,channels=128,channel_warps=4,tile_h=6,tile_w=16,teams=2,chunks=2,looped_axes=1,"
      "resident=1,crews=4,box_slots=8");
  // For each column of taps: 8 rows of the box, and 3 taps of 2 fragments of weights.
  CHECK(count_instructions(cubin, kLoadMatrices) == 3 * (8 + 3 * 2));
}

}  // namespace
}  // namespace convfuse::twin
