// Puts the fixed templates, a generated struct and an entry point together.
#pragma once

#include "codegen/emit/kernel.hpp"
#include "codegen/emit/values.hpp"

namespace convfuse {

/// The templates that a kernel needs besides the common ones.
struct Templates {
  bool runs = false, pipeline = false, half_operands = false;
};

/// The statement that waits for earlier kernels, if the code so far uses a buffer that one may still be using.
std::string early_wait(const KernelWriter& writer);

/// An entry point's body with that wait before it, or else one after it.
std::string with_wait(const KernelWriter& writer, const std::string& entry);

Emitted assemble(const KernelWriter& writer, Kernel kernel, const Templates& templates, const std::string& entry);

}  // namespace convfuse
