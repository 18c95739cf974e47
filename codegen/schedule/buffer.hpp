#pragma once

#include <array>
#include <string>
#include <vector>

#include "codegen/graph/graph.hpp"
#include "codegen/plan.hpp"

namespace convfuse {

/// The first three are those of DType.
enum class Element { Float32, Float16, BFloat16, Moments, ExpSum };

constexpr Element element_of(DType dtype) { return static_cast<Element>(dtype); }
constexpr Element state_of(Reducer reducer) {
  return reducer == Reducer::Moments  ? Element::Moments
         : reducer == Reducer::ExpSum ? Element::ExpSum
                                      : Element::Float32;
}
constexpr bool is_number(Element element) { return element <= Element::BFloat16; }
constexpr Int size_of(Element element) { return std::array{4, 2, 2, 16, 8}.at(static_cast<std::size_t>(element)); }

/// Memory that kernels read or write. While a graph is partitioned, Source::tensor and Result::tensor count these:
/// first the caller's tensors, then whatever earlier kernels have stored.
struct Buffer {
  std::string name;  // in generated source
  Argument::Space space = Argument::Space::Tensor;
  Element element = Element::Float32;
  Int elements = 1;
  bool from_parameters = false;
  bool read_only = false;  // no kernel of the plan writes it

  Int bytes() const { return elements * size_of(element); }
};

/// What a conv on tensor cores uses besides the graph's values; -1 where it needs none.
struct ConvBuffers {
  int packed = -1;      // its weights, from a kernel before it
  int magnitudes = -1;  // of the weights, likewise, for half operands
  int follower_packed = -1;
  int marks = -1;  // the tiles to do again
};

class Buffers {
 public:
  const Buffer& operator[](int index) const { return all_.at(static_cast<std::size_t>(index)); }
  int size() const { return static_cast<int>(all_.size()); }
  /// Numbers the name, unless it is the only one of its kind.
  int add(Buffer buffer) {
    for (const Buffer& other : all_)
      if (other.name == buffer.name) buffer.name += "_b" + std::to_string(size());
    all_.push_back(std::move(buffer));
    return size() - 1;
  }

 private:
  std::vector<Buffer> all_;
};

}  // namespace convfuse
