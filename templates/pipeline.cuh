// The skeleton of a tensor-core conv: persistent blocks whose producer warps fill rings in shared memory with boxes of
// the input and with weights, while teams of consumer warps take tiles in turn, so that one team's epilogue hides
// under another's products. A tile has steps, each ending in an epilogue; a step has stages, each a part of K.
// `Conv` is the generated description of one kernel.

// Where a stage lies in K: a tap along each axis whose taps take a box each, and a slice of the input channels.
struct Stage {
  int d, h, w, slice;
};

struct TapRange {
  int first, count;

  // Moves a tap on, and says whether it has come round to the first.
  DEVICE bool wraps(int& tap) const {
    const bool is_last = count == 1 || tap == first + count - 1;
    tap = is_last ? first : tap + 1;
    return is_last;
  }
};

// Which of `taps` boxes, `spacing` apart, reach into [0, size) when the first covers [low, high]. At least one.
DEVICE TapRange taps_in_range(int taps, int spacing, int low, int high, int size) {
  const int first = min(high < 0 ? (spacing - 1 - high) / spacing : 0, taps - 1);
  return {first, clamp(max(size - 1 - low, 0) / spacing + 1 - first, 1, taps - first)};
}

// Taps come before slices, so that a slice of the input is still in L2 for its next tap.
template <int Slices>
struct Stages {
  TapRange d, h, w;
  int first_slice = 0;

  DEVICE int count() const { return d.count * h.count * w.count * Slices; }
  DEVICE Stage first() const { return {d.first, h.first, w.first, first_slice}; }
  DEVICE void advance(Stage& stage) const {
    if (w.wraps(stage.w) && h.wraps(stage.h) && d.wraps(stage.d) && Slices > 1) ++stage.slice;
  }
};

// How boxes get to shared memory.
enum class Loading { ThroughRegisters, Copies, TensorCopies };

template <int Index>
struct Phase {};

// One instruction's worth of K, for one phase's accumulators: where its two halves lie in the box, in units of 16
// bytes.
struct Product {
  unsigned number;  // among the stage's packed weights
  int phase;
  unsigned offset, half_stride;
  bool first;  // of those that add to these accumulators
};

// Part of the packed weights, in bytes.
struct Span {
  unsigned offset, size;
};

// Use number i of a ring goes to slot i % Slots. For wgmma one lane speaks for its warp.
template <int Slots, int SlotBytes, int LanesThatRead>
struct Ring {
  unsigned slots, barriers;

  DEVICE unsigned offset(unsigned use) const { return use % Slots * SlotBytes; }
  DEVICE unsigned full(unsigned use) const { return barriers + use % Slots * 8; }
  DEVICE unsigned empty(unsigned use) const { return full(use) + Slots * 8; }

  DEVICE void init(int fillers, int reading_warps) const {
    for (int slot = 0; slot < Slots; ++slot)
      barrier_init(full(slot), fillers), barrier_init(empty(slot), reading_warps * LanesThatRead);
  }
  DEVICE void wait_until_empty(unsigned use) const { barrier_wait(empty(use), (use / Slots & 1) ^ 1); }
  DEVICE unsigned wait_until_full(unsigned use) const {
    barrier_wait(full(use), use / Slots & 1);
    return slots + offset(use);
  }
  DEVICE void release(unsigned use) const {
    __syncwarp();
    if (lane_index() < LanesThatRead) barrier_arrive(empty(use));
  }
};

// The tiles that a block takes, and how their operands get to the tensor cores.
template <class Conv>
struct EveryTile {
  const Conv& conv;
  int count = (Conv::kTiles - 1 - blockIdx.x) / Conv::kBlocks + 1;

  DEVICE explicit EveryTile(const Conv& described) : conv(described) {}
  DEVICE Tile operator[](int nth) const { return Conv::locate(blockIdx.x + nth * Conv::kBlocks); }

  template <class... Arguments>
  DEVICE void load_box(int /*nth*/, Arguments... arguments) const {
    conv.load_box(arguments...);
  }
  DEVICE float true_sum(float sum) const { return sum; }
};

template <class Conv, template <class> class Tiles>
struct Pipeline {
  static constexpr int kTeams = Conv::kTeams, kConsumerWarps = kTeams * Conv::kTeamWarps;
  static constexpr bool kAsynchronous = Conv::Core::kAsynchronous;
  static constexpr int kLanesThatRead = kAsynchronous ? 1 : 32;
  static constexpr bool kCopiesBoxes = Conv::kLoading == Loading::Copies,
                        kTensorCopies = Conv::kLoading == Loading::TensorCopies;

  const Conv& conv;
  const Tiles<Conv> tiles{conv};
  const unsigned shared = shared_address(shared_memory());
  const unsigned turns = shared;  // the barriers come first
  const Ring<Conv::kBoxSlots, Conv::kBoxBytes, kLanesThatRead> boxes{shared + Conv::kBoxesAt, turns + kTeams * 8};
  const Ring<Conv::kWeightSlots, Conv::kWeightBytes, kLanesThatRead> weights{shared + Conv::kWeightsAt,
                                                                             boxes.barriers + Conv::kBoxSlots * 16};

  DEVICE void run() const {
    if (tiles.count == 0) return;
    if (threadIdx.x == 0) {
      for (int team = 0; team < kTeams; ++team) barrier_init(turns + team * 8, Conv::kTeamWarps);
      boxes.init(kTensorCopies ? 1 : Conv::kCrewWarps * 32, Conv::kTeamWarps);
      weights.init(Conv::kBulkCopies ? 1 : 32, Conv::kTeamWarps);
    }
    conv.prologue(tiles[0]);
    wait_for_earlier_kernels();  // if the prologue could do without them
    fence_async_proxy();
    if constexpr (Conv::kAwaitsWeights) {
      if (threadIdx.x == 0) {
        barrier_expect(weights.full(0), Conv::kWeightBytes);
        bulk_load(weights.slots, conv.packed_weights(tiles[0]), Conv::kWeightBytes, weights.full(0));
      }
    }
    __syncthreads();

    if (const int warp = warp_index(); warp < kConsumerWarps) {
      if constexpr (Conv::kConsumerRegisters > 0) grow_registers<Conv::kConsumerRegisters>();
      consume(kTeams == 1 ? 0 : warp / Conv::kTeamWarps, warp % Conv::kTeamWarps);
    } else {
      if constexpr (Conv::kProducerRegisters > 0) shrink_registers<Conv::kProducerRegisters>();
      constexpr int kLoaders = Conv::kCrews * Conv::kCrewWarps;
      const int producer = warp - kConsumerWarps;
      if (producer < kLoaders) load_boxes(producer / Conv::kCrewWarps, producer % Conv::kCrewWarps * 32 + lane_index());
      if constexpr (!Conv::kResidentWeights) {
        if (producer == kLoaders) stream_weights();
      }
    }
  }

  // The order in which teams take their turns; producers fill the rings in the same order.
  template <int Steps, class Visit>
  DEVICE void for_each_turn(Visit visit) const {
    for (int first = 0; first < tiles.count; first += kTeams) {
#pragma unroll 1
      for (int step = 0; step < Steps; ++step) {
#pragma unroll 1
        for (int nth = first; nth < min(first + kTeams, tiles.count); ++nth) visit(nth, step);
      }
    }
  }

  // Crews take the ring's uses in turn, so that several boxes are on their way at once.
  DEVICE void load_boxes(unsigned crew, int thread) const {
    if (kTensorCopies && thread != 0) return;
    unsigned use = 0;
    for_each_turn<Conv::kHoldsBox ? 1 : Conv::kSteps>([&](int nth, int step) {
      const Tile tile = tiles[nth];
      const auto stages = Conv::stages(tile, step);
      const unsigned count = Conv::kHoldsBox ? 1 : stages.count();
      Stage stage = stages.first();
#pragma unroll 1
      for (unsigned i = 0; i < count; ++i, ++use, stages.advance(stage)) {
        if (Conv::kCrews > 1 && use % Conv::kCrews != crew) continue;
        if constexpr (Conv::kPrefetches) {
          if (nth + kTeams < tiles.count) conv.prefetch_box(tiles[nth + kTeams], step, stage, thread);
        }
        fill_box(use, nth, tile, step, stage, thread);
      }
    });
    if constexpr (kCopiesBoxes) wait_for_copies();
  }

  DEVICE void fill_box(unsigned use, int nth, Tile tile, int step, Stage stage, int thread) const {
    if constexpr (kTensorCopies) {
      boxes.wait_until_empty(use);
      conv.request_box(boxes.slots + boxes.offset(use), tile, step, stage, boxes.full(use));
    } else {
      unsigned char* box = shared_memory() + Conv::kBoxesAt + boxes.offset(use);
      tiles.load_box(nth, box, tile, step, stage, thread, [&] { boxes.wait_until_empty(use); });
      if constexpr (kCopiesBoxes) {
        barrier_arrive_after_copies(boxes.full(use));
      } else {
        if constexpr (kAsynchronous) fence_async_proxy();
        barrier_arrive(boxes.full(use));
      }
    }
  }

  DEVICE void stream_weights() const {
    if (Conv::kBulkCopies && lane_index() != 0) return;
    unsigned use = 0;
    for_each_turn<Conv::kSteps>([&](int nth, int step) {
      const Tile tile = tiles[nth];
      const auto stages = Conv::stages(tile, step);
      Stage stage = stages.first();
#pragma unroll 1
      for (int i = 0; i < stages.count(); ++i, ++use, stages.advance(stage)) {
        const Span span = Conv::weights_of(step, stage);
        const uint4* from = conv.packed_weights(tile) + span.offset / 16;
        const unsigned to = weights.slots + weights.offset(use);
        weights.wait_until_empty(use);
        if constexpr (Conv::kBulkCopies) {
          barrier_expect(weights.full(use), span.size);
          bulk_load(to, from, span.size, weights.full(use));
        } else {
          for (unsigned j = lane_index(); j < span.size / 16; j += 32) copy_async(to + j * 16, from + j, true);
          barrier_arrive_after_copies(weights.full(use));
        }
      }
    });
    if constexpr (!Conv::kBulkCopies) wait_for_copies();
  }

  // A team waits on a ring only in its turn. That keeps it from mistaking an earlier use of a slot for its own.
  struct Turn {
    unsigned mine, next, parity;

    DEVICE void take() {
      if constexpr (kTeams > 1) barrier_wait(mine, parity), parity ^= 1;
    }
    DEVICE void pass() const {
      if constexpr (kTeams > 1) {
        __syncwarp();
        if (lane_index() == 0) barrier_arrive(next);
      }
    }
  };

  // With mma on streamed boxes and a long epilogue, NVRTC unrolls the steps in spite of the pragma, unless it cannot
  // count them. Other kernels run faster if it can.
  static DEVICE int next_step(int step) {
    constexpr bool kHidesCount = !kAsynchronous && !Conv::kHoldsBox && Conv::kSteps > 1;
    return (kHidesCount ? static_cast<int>(fresh(step)) : step) + 1;
  }

  DEVICE void consume(int team, int warp) const {
    constexpr bool kStreams = !Conv::kHoldsBox || !Conv::kResidentWeights;
    Turn turn{turns + team * 8, turns + (team + 1) % kTeams * 8, team == 0 ? 1U : 0U};
    unsigned use = 0, held_box = 0;
    if constexpr (Conv::kAwaitsWeights) weights.wait_until_full(0);

    for (int first = 0; first < tiles.count; first += kTeams) {
      const int nth = first + team;
      const bool active = nth < tiles.count;
      const Tile tile = tiles[nth];
      typename Conv::Carried carried;
#pragma unroll 1
      for (int step = 0; step < Conv::kSteps; step = next_step(step)) {
        unsigned my_use = use;
#pragma unroll
        for (int other = 0; other < kTeams; ++other) {
          if (other == team) my_use = use;
          if (first + other < tiles.count) use += Conv::stages(tiles[first + other], step).count();
        }
        float acc[Conv::kAccumulators];
        if constexpr (Conv::kStartsFromZero) {
#pragma unroll
          for (float& sum : acc) pin(sum = 0);
        }
        const bool takes_turn = kStreams || step == 0;
        if (takes_turn) turn.take();
        if (Conv::kHoldsBox && active && step == 0) held_box = boxes.wait_until_full(nth);
        if (takes_turn && (!kStreams || !active)) turn.pass();
        if (!active) continue;

        accumulate<0>(acc, tile, step, warp, my_use, held_box, [&] {
          if (kStreams) turn.pass();
        });
        if (Conv::kHoldsBox && step == Conv::kSteps - 1) boxes.release(nth);
#pragma unroll
        for (float& sum : acc) sum = tiles.true_sum(sum);
        conv.epilogue(acc, carried, tile, step, team, warp);
      }
      if (active) conv.finish(carried, tile, team, warp);
    }
    if constexpr (Conv::kBulkCopies) bulk_wait<0>();
  }

  // Each phase of the steps has its own taps, and so its own copy of this loop.
  template <int Nth, class PassTurn>
  DEVICE void accumulate(float (&acc)[Conv::kAccumulators], Tile tile, int step, int warp, unsigned use,
                         unsigned held_box, PassTurn pass_turn) const {
    if constexpr (Nth + 1 < Conv::kPhases) {
      if (step % Conv::kPhases != Nth) return accumulate<Nth + 1>(acc, tile, step, warp, use, held_box, pass_turn);
    }
    const auto release = [&](unsigned finished) {
      if constexpr (!Conv::kHoldsBox) boxes.release(finished);
      if constexpr (!Conv::kResidentWeights) weights.release(finished);
    };
    const auto stages = Conv::stages(tile, step);
    const int count = stages.count();
    Stage stage = stages.first();
    int i = 0;
#pragma unroll 1
    do {
      const unsigned box =
          Conv::kHoldsBox ? held_box + Conv::offset_in_box(step, stage) : boxes.wait_until_full(use + i);
      const unsigned filter = Conv::kResidentWeights ? weights.slots + Conv::weights_of(step, stage).offset
                                                     : weights.wait_until_full(use + i);

      if constexpr (kAsynchronous) {
        if constexpr (kCopiesBoxes) fence_async_proxy();
        wgmma_fence();
        Conv::multiply(Phase<Nth>{}, acc, box / 16, filter / 16, warp);
        wgmma_commit();
        if (i == count - 1) pass_turn();
        wgmma_wait<1>();
        if (i > 0) release(use + i - 1);
      } else {
        if (i == count - 1) pass_turn();
        Conv::multiply(Phase<Nth>{}, acc, box / 16, fresh(filter / 16), warp);
        // A barrier alone would let the next bulk copy overtake these reads.
        if constexpr (Conv::kBulkCopies && !Conv::kResidentWeights) fence_async_proxy();
        release(use + i);
      }
      stages.advance(stage);
    } while (++i < count);

    if constexpr (kAsynchronous) {
      wgmma_wait<0>();
#pragma unroll
      for (float& sum : acc) pin(sum);
      release(use + count - 1);
    }
  }
};
