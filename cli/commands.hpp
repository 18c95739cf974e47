// One function for each subcommand. Each returns the exit status, or throws.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "convfuse/options.hpp"
#include "convfuse/tune.hpp"

namespace convfuse::cli {

struct Arguments {
  std::vector<std::filesystem::path> specs;
  Options options;
  bool on_cpu = false;
  std::filesystem::path tensors, output, json, log, save, archive;
  std::string reference;
  double budget_seconds = kDefaultTuningSeconds;
  bool frozen = false, kernels = false, no_cudnn = false, keep_tuning = false;
  char** argv = nullptr;
};

int run(const Arguments& arguments);
int compile(const Arguments& arguments);
int explain(const Arguments& arguments);
int export_kernels(const Arguments& arguments);
int tune(const Arguments& arguments);
int bench(const Arguments& arguments);
int verify(const Arguments& arguments);
int schema(const Arguments& arguments);

int cache_list(const Arguments& arguments);
int cache_clear(const Arguments& arguments);
int cache_export(const Arguments& arguments);
int cache_import(const Arguments& arguments);

}  // namespace convfuse::cli
