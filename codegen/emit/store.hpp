#pragma once

#include <functional>

#include "codegen/emit/tile_scope.hpp"

namespace convfuse {

/// Writes what is needed for the sink's element at a position, and returns its name.
using ValueAt = std::function<std::string(const Position&)>;

/// Stores a schedule's sink number `number`, whose buffer is known by now.
void emit_store(KernelWriter& kernel, const Schedule& schedule, std::size_t number, const ValueAt& value_at);

/// The same for a schedule that gathers a pool from its one sink.
void emit_gather(KernelWriter& kernel, const Schedule& schedule, const ValueAt& value_at);

/// And for one whose sink is the input of its follower, which then runs.
void emit_hand_over(KernelWriter& kernel, const Schedule& schedule, const ValueAt& value_at);

}  // namespace convfuse
