// The part of the graph that one kernel computes: as much as its tiles allow.
#pragma once

#include <optional>
#include <vector>

#include "codegen/schedule/site.hpp"
#include "codegen/schedule/tile_map.hpp"

namespace convfuse {

/// A node in the kernel's registers.
struct Placed {
  NodeId id = 0;
  Dims shape = kOnes;
  Dims block = kOnes;    // how many of the domain's elements each of its own stands for
  bool late = false;     // known only after a tile's last step
  bool partial = false;  // a Reduce or a conv that a later kernel must finish; `shape` is that of the partials
  bool needed = false;   // by a sink
};

struct Sink {
  NodeId id = 0;
  Destination to;
};

struct Region {
  TileMap map;  // with a digit ending wherever a block does
  std::vector<Placed> nodes;
  std::vector<Sink> sinks;

  const Placed* find(NodeId id) const;
};

/// How the partials of a Reduce or a conv are merged.
inline Reducer merged_by(const Node& node) { return node.is<Reduce>() ? node.as<Reduce>()->reducer : Reducer::Sum; }

/// Whether it takes a maximum or minimum. A value that meets that again must come out the same, bit for bit.
bool selects(const Site& site, const Region& region);

/// With `recompute`, what waits for a reduction to finish is not stored. Empty if the kernel would achieve nothing.
std::optional<Region> grow_region(const Site& site, TileMap map, bool recompute);

/// A conv alone, whose `parts` of K leave partials side by side along N.
Region split_region(const Site& site, TileMap map, Int parts);

}  // namespace convfuse
