// The two passes of a conv with half operands, as lists of tiles for `Pipeline`.

template <class Conv>
struct TilesInHalves : EveryTile<Conv> {
  Guard guard;
  float unscale;

  // The input's scale comes from a sample, and leaves room for values 32 times as large.
  DEVICE explicit TilesInHalves(const Conv& conv) : EveryTile<Conv>(conv) {
    Magnitudes sample;
    sample.add(conv.sample(threadIdx.x));
    const Magnitudes weights = conv.weight_magnitudes();
    sample = merged_over_block<Conv::kWarps>(sample, reinterpret_cast<Magnitudes*>(shared_memory() + Conv::kBoxesAt));
    const float scale = sample.scale_to(9);
    guard = Guard::at_scale(scale, weights);
    unscale = inverse_scale(scale * weights.weight_scale());

    const bool hopeless = !sample.are_halves(scale) || !weights.are_halves(weights.weight_scale());
    Marks<Conv>& marks = Marks<Conv>::of_block(conv);
    for (int nth = threadIdx.x; nth < this->count; nth += Conv::kWarps * 32)
      marks.is_marked[nth] = 0, marks.list[nth] = nth;
    if (threadIdx.x == 0) marks.count = hopeless ? this->count : 0;
    if (uniform(hopeless)) this->count = 0;
  }

  template <class... Arguments>
  DEVICE void load_box(int nth, Arguments... arguments) const {
    Guard of_box = guard;
    this->conv.load_box(arguments..., of_box);
    if (!of_box.seen.are_halves(guard.scale)) Marks<Conv>::of_block(this->conv).mark(nth);
  }

  DEVICE float true_sum(float sum) const { return sum * unscale; }
};

template <class Conv>
struct MarkedTiles : EveryTile<Conv> {
  DEVICE explicit MarkedTiles(const Conv& conv) : EveryTile<Conv>(conv) {
    this->count = uniform(Marks<Conv>::of_block(conv).count);
  }

  DEVICE Tile operator[](int nth) const {
    return EveryTile<Conv>::operator[](Marks<Conv>::of_block(this->conv).list[min(nth, this->count - 1)]);
  }
};
