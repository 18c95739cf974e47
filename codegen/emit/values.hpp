// Evaluating a node at an index. Loaders, epilogues and weight packing all get their scalar code from here.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "codegen/emit/coord.hpp"
#include "codegen/schedule/site.hpp"

namespace convfuse {

/// A tile of a node's values in shared memory.
struct InShared {
  NodeId id = 0;
  std::string pointer;
  Element element = Element::Float32;
  Dims extent{}, strides{};
  Index origin;
};

/// The generated struct that a kernel's parts are members of.
class KernelWriter {
 public:
  explicit KernelWriter(const Site& kernel_site) : site(kernel_site) {}

  const Site& site;
  Code preamble;                 // before the struct
  Code code{1};                  // its members
  std::map<int, bool> buffers;   // those used, and whether each is written
  std::map<NodeId, Int> tables;  // nodes whose values wait in shared memory, and where

  std::optional<InShared> in_shared;
  std::vector<std::pair<int, TensorMap>> maps;                          // each with its buffer
  std::map<std::pair<std::string, Int>, std::set<std::size_t>> wgmmas;  // the lengths of chains, by type and columns
  std::unique_ptr<KernelWriter> follower;

  const std::string& read(int buffer);
  const std::string& write(int buffer);
};

/// The text for a node that is in registers at the present position, if it is.
using InRegisters = std::function<std::optional<std::string>(NodeId)>;

/// Writes what is needed for a node's element, and returns its name. An index out of range gives some other element.
std::string evaluate(KernelWriter& kernel, NodeId id, const Index& index, const InRegisters& in_registers = nullptr);

/// The same, but zero where the index is out of range along a `padded` axis.
std::string evaluate_padded(KernelWriter& kernel, NodeId id, const Index& index, const PerAxis<bool>& padded);

struct Address {
  std::string pointer;
  std::string inside;  // where this fails, the element is zero
};

/// Where an addressable node's element is. For an index out of range, that may be outside all buffers.
Address address_of(KernelWriter& kernel, NodeId id, const Index& index);

/// An element's offset, as a 64-bit sum where it needs to be one.
std::string offset_of(const Index& index, const Dims& shape, const Dims& strides);

/// Adds the unrolled part of the offset last, so that it becomes a constant in the instruction.
std::string pointer_to(const std::string& buffer, const Index& index, const Dims& shape, const Dims& strides);

std::string type_name(Element element);

}  // namespace convfuse
