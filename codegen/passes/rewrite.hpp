#pragma once

#include <string>
#include <vector>

#include "codegen/graph/graph.hpp"

namespace convfuse {

struct Rewritten {
  Graph graph;
  std::vector<std::string> applied;  // in words, such as "avg_pool: folded into the weights of conv"
};

/// A cheaper graph with the same results for all finite inputs and weights, up to rounding.
Rewritten rewrite(const Graph& graph);

// The passes, in the order in which `rewrite` runs them. Each adds what it did to `applied`.

/// A spelled-out Mish or hardswish becomes the op, whose own formula is several times shorter.
void name_activations(Rewritten& state);

/// Zero padding and nearest upsampling before a conv become its padding and its phases.
void fold_views_into_convs(Rewritten& state);

/// A pixel shuffle after a conv becomes its phases, so that it happens in the store.
void fold_shuffles_into_convs(Rewritten& state);

/// Sums move ahead of the affine maps before them, and maxima and minima ahead of monotone ones.
/// A sum of a norm's deviations becomes the zero that it is.
void reduce_before_maps(Rewritten& state);

/// A sum that alone uses a conv's results becomes a smaller conv, on summed inputs or with summed weights.
void fold_sums_into_convs(Rewritten& state);

/// A patch embedding of few channels becomes a 1x1 conv of many, which wastes none of the tensor cores' depth.
void flatten_patches(Rewritten& state);

/// A softmax small enough for one tile takes its maximum first, and then needs each exponential only once.
void split_small_softmaxes(Rewritten& state);

/// A chain of shifts and scales becomes at most (x - centre) * scale + shift.
void merge_affine_maps(Rewritten& state);

/// A conv of a few terms before a small depthwise one, as in a separable filter, becomes maps that the second
/// evaluates.
void inline_stencils(Rewritten& state);

/// A conv whose groups have many inputs, but a count of outputs that tensor cores cannot take, repeats its filters.
void widen_narrow_groups(Rewritten& state);

}  // namespace convfuse
