#include "codegen/passes/rewrite.hpp"

#include <set>

namespace convfuse {

Rewritten rewrite(const Graph& graph) {
  Rewritten state{graph, {}};
  name_activations(state);
  fold_views_into_convs(state);
  fold_shuffles_into_convs(state);
  reduce_before_maps(state);
  fold_sums_into_convs(state);
  flatten_patches(state);
  split_small_softmaxes(state);
  merge_affine_maps(state);
  inline_stencils(state);
  widen_narrow_groups(state);

  std::set<std::string> seen;
  std::erase_if(state.applied, [&](const std::string& line) { return !seen.insert(line).second; });
  return state;
}

}  // namespace convfuse
