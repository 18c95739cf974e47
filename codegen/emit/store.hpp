#pragma once

#include <functional>

#include "codegen/emit/tile_scope.hpp"

namespace convfuse {

/// Writes what is needed for the sink's element at a position, and returns its name.
using ValueAt = std::function<std::string(const Position&)>;

/// Stores a schedule's sink number `number`, whose buffer is known by now.
void emit_store(KernelWriter& kernel, const Schedule& schedule, std::size_t number, const ValueAt& value_at);

/// Puts the one sink's tile in shared memory, each vector at `pointer` plus its place.
void emit_stash(Code& code, const Schedule& schedule, const std::string& pointer, const ValueAt& value_at,
                const std::function<Coord(const Position&)>& place_of);

/// Stores for a schedule that gathers a pool from its one sink.
void emit_gather(KernelWriter& kernel, const Schedule& schedule, const ValueAt& value_at);

/// And for one whose sink is the input of its follower, which then runs.
void emit_hand_over(KernelWriter& kernel, const Schedule& schedule, const ValueAt& value_at);

}  // namespace convfuse
