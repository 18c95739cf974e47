// A 1x1 conv that runs inside the kernel of the conv before it. Each team lays its results out in a box of its own, and
// multiplies that by weights which stay in shared memory. Either the first conv takes several steps, each a slice of
// this one's K, or this one takes several over its output channels.

template <class Conv>
struct Following {
  float sums[Conv::kAccumulators];  // over the slices so far

  DEVICE Following() {
#pragma unroll
    for (float& sum : sums)
      if constexpr (Conv::kSlices > 1) pin(sum = 0);
  }

  // Waits until the team is done with what its box holds.
  template <class Operand>
  static DEVICE Operand* empty_box(int team) {
    sync_threads(1 + team, Conv::kTeamWarps * 32);
    return reinterpret_cast<Operand*>(shared_memory() + Conv::kBoxesAt + team * Conv::kBoxBytes);
  }

  DEVICE void take_box(const Conv& conv, Tile tile, int slice, int team, int warp) {
    if constexpr (Conv::Core::kAsynchronous) fence_async_proxy();
    sync_threads(1 + team, Conv::kTeamWarps * 32);
    typename Conv::Carried carried;
#pragma unroll 1
    for (int step = 0; step < Conv::kSteps; ++step) {
      float of_step[Conv::kAccumulators];
      auto& acc = Conv::kSlices > 1 ? sums : of_step;
      multiply(acc, Conv::weights_of(step, {.slice = slice}).offset, team, warp);
      if (slice < Conv::kSlices - 1) return;
      conv.epilogue(acc, carried, tile, step, team, warp);
    }
    conv.finish(carried, tile, team, warp);
  }

  static DEVICE void multiply(float (&acc)[Conv::kAccumulators], unsigned weights_offset, int team, int warp) {
    const unsigned shared = shared_address(shared_memory());
    const unsigned box = shared + Conv::kBoxesAt + team * Conv::kBoxBytes;
    const unsigned filter = shared + Conv::kWeightsAt + weights_offset;
    if constexpr (Conv::Core::kAsynchronous) {
      wgmma_fence();
      Conv::multiply(Phase<0>{}, acc, box / 16, filter / 16, warp);
      wgmma_commit();
      wgmma_wait<0>();
#pragma unroll
      for (float& sum : acc) pin(sum);
    } else {
      Conv::multiply(Phase<0>{}, acc, box / 16, fresh(filter / 16), warp);
    }
  }
};
