// cuDNN, the yardstick in `bench` and a second opinion in `verify`. No pipeline runs on it.
#pragma once

#include <memory>
#include <optional>

#include "codegen/graph/graph.hpp"
#include "runtime/measure/testbed.hpp"

namespace convfuse {

/// A conv as cuDNN sees it. A transposed one runs from the narrow side to the wide side.
struct CudnnConv {
  Conv conv;
  Dims wide, weights, narrow;

  /// With padding 0, and the wide side as large as that needs.
  static CudnnConv unpadded(const Graph& graph, NodeId id);
  /// With the node's own padding, if cuDNN can express it.
  static CudnnConv natural(const Graph& graph, NodeId id);

  const Dims& input() const { return conv.transposed ? narrow : wide; }
  const Dims& output() const { return conv.transposed ? wide : narrow; }
};

class Cudnn {
 public:
  static bool is_installed();
  /// It counts a tensor's elements in an int.
  static bool takes_convs_of(const Graph& graph);

  explicit Cudnn(Testbed& bed);

  /// The sum over a graph's convs of the fastest algorithm in the faster layout. Empty if cuDNN refuses one.
  std::optional<double> time_convs(const Graph& graph);

  /// In float32 without TF32, on tensors that are channels first.
  void run(const CudnnConv& conv, void* input, void* weights, void* output);

 private:
  Testbed& bed_;
  std::unique_ptr<void, int (*)(void*)> handle_;
};

/// A dense tensor with all five axes.
TensorInfo dense_tensor(Role role, DType dtype, const Dims& shape);

}  // namespace convfuse
