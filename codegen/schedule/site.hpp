// A site is the place in the graph where the next kernel starts, with what is known about it before any tile is chosen.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "codegen/graph/transform.hpp"
#include "codegen/schedule/access.hpp"
#include "codegen/schedule/conv_form.hpp"
#include "codegen/schedule/knobs.hpp"
#include "codegen/schedule/parts.hpp"
#include "codegen/target.hpp"

namespace convfuse {

/// How a node is written to memory, if it is.
struct Destination {
  int buffer = -1;  // -1: a new one
  Element element = Element::Float32;
  Dims strides{};
};

/// A node that the kernel could compute.
struct Member {
  NodeId id = 0;
  bool seed = false;                      // has the domain's shape, and is where the epilogue starts
  std::vector<Destination> destinations;  // later kernels read the last
  Access other_operands;                  // those that come from memory and are as large as this node
  int small_operands = 0;

  /// Whether it must be stored even if the kernel also computes all its users.
  bool is_wanted() const { return destinations.front().buffer >= 0; }
};

/// A pool with overlapping windows that alone uses a member, and the last of the maps after it.
struct Pool {
  NodeId window = 0, result = 0;
  Destination to;
};

/// A pass that ran a conv for its statistics. Those cancel the conv's result only if the next pass rounds alike.
struct EarlierPass {
  Knobs knobs;
  bool selects = false;  // it took a maximum or a minimum, so the next must repeat its sums bit for bit
};

struct Site {
  enum class Kind {
    Conv,
    Reduce,  // no main loop; the domain is the operand of the root
    Store,   // no main loop; the root is evaluated element by element
  };

  Kind kind = Kind::Store;
  std::string name;
  Graph graph;
  const Buffers* buffers = nullptr;
  Target target;
  NodeId root = 0;
  Dims domain = kOnes;
  PerNode<bool> ready;  // can be evaluated in place, from memory
  PerNode<std::vector<NodeId>> users;
  std::vector<Member> members;  // in graph order
  Access input;                 // of the conv's first operand, or of the seeds

  std::optional<ConvForm> form;
  std::vector<Part> parts;  // of the conv's input
  std::optional<Pool> pool;
  std::shared_ptr<const Site> follower;  // a 1x1 conv that the kernel could also run
  bool follows = false;                  // this is one, and finds its input in shared memory
  std::optional<EarlierPass> earlier;    // of a conv that runs again

  const Member* member(NodeId id) const;
  /// The conv's input as a kernel with these knobs finds it.
  Access conv_input(const Knobs& knobs) const;
  /// How many of the tensor cores' operands make 16 bytes.
  Int chunk_elements(const Knobs& knobs) const {
    return graph.signature.dtype == DType::Float32 && knobs.half_operands == 0 ? 4 : 8;
  }
  bool allows_half_operands() const {
    return graph.signature.dtype == DType::Float32 && form->inputs_per_group > 4 && !repeats_sums();
  }
  bool repeats_sums() const { return earlier && earlier->selects; }
};

/// Without fusion, a node is not ready for another op until it is in memory.
PerNode<bool> find_ready(const Graph& graph, const Buffers& buffers, bool fuse);

/// The next conv, reduction or other node that needs a kernel; once there is none, a result.
NodeId next_root(const Graph& graph, const PerNode<bool>& ready);

/// `forced` makes the site store its root, in that way, even if it is ready.
Site make_site(const Graph& graph, const Buffers& buffers, const Target& target, NodeId root, bool fuse,
               const std::optional<Destination>& forced = std::nullopt);

/// Whether tensor cores may run this conv.
bool allows_tensor_cores(const Graph& graph, NodeId conv);

}  // namespace convfuse
