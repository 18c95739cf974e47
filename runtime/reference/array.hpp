// The reference's values, and the kinds of node that act on them.
#pragma once

#include <memory>
#include <vector>

#include "codegen/graph/graph.hpp"
#include "runtime/reference/parallel.hpp"

namespace convfuse::reference {

constexpr Int dot(const Dims& a, const Dims& b) {
  return a[N] * b[N] + a[C] * b[C] + a[D] * b[D] + a[H] * b[H] + a[W] * b[W];
}

/// Dense and channels first. Copies share the elements.
class Array {
 public:
  explicit Array(const Dims& dims)
      : shape(dims),
        strides(dense_strides(dims, Layout::ChannelsFirst)),
        elements_(std::allocator<double>().allocate(size()),
                  [n = size()](double* p) { std::allocator<double>().deallocate(p, n); }) {}

  double* data() const { return elements_.get(); }
  double* at(const Dims& position) const { return data() + dot(position, strides); }

  Dims shape, strides;

 private:
  std::size_t size() const { return static_cast<std::size_t>(volume(shape)); }

  std::shared_ptr<double> elements_;  // left unset, so that the thread that fills a page is the first to touch it
};

/// One array, or the fields of a Moments (mean, variance, count) or an ExpSum (peak, total).
using Fields = std::vector<Array>;

/// Calls `visit` with the position of the first element of each row along W. `cost` is per element.
template <class Visit>
void for_each_row(const Dims& shape, Int cost, const Visit& visit) {
  parallel_for(volume(shape) / shape[W], cost * shape[W], [&](Int begin, Int end) {
    for (Int row = begin; row < end; ++row) {
      const Int plane = row / shape[H], channel = plane / shape[D];
      visit(Dims{channel / shape[C], channel % shape[C], plane % shape[D], row % shape[H], 0});
    }
  });
}

/// The array of `element(position)`.
template <class Element>
Array generate(const Dims& shape, const Element& element) {
  Array result(shape);
  for_each_row(shape, 4, [&](Dims position) {
    for (double* out = result.at(position); position[W] < shape[W]; ++position[W]) *out++ = element(position);
  });
  return result;
}

/// `in_float32` rounds the running sums after every few products.
Array convolve(const Conv& conv, const Dims& shape, const Array& input, const Array& weights, bool in_float32);
Fields reduce(const Reduce& reduce, const Dims& shape, const Fields& input);
Array gather(const Window& window, const Dims& shape, const Array& input);

}  // namespace convfuse::reference
