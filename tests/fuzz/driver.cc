// libFuzzer's entry points, for a program that is linked with one target.

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <random>

#include "base/log.h"
#include "fuzz/json_mutator.h"
#include "fuzz/target.h"

using tarn::fuzz::targets;

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter): libFuzzer chooses these.
extern "C" {

std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t largest);

// A folder as the last argument is the corpus, to which the seeds are added.
int LLVMFuzzerInitialize(int* count, char*** arguments) {
  tarn::log::set_level(tarn::log::Level::kError);
  const std::filesystem::path corpus = (*arguments)[*count - 1];
  if (!is_directory(corpus)) return 0;
  for (int number = 0; const std::string& seed : targets().at(0).seeds()) {
    std::ofstream(corpus / fmt::format("seed-{}", ++number)) << seed;
  }
  return 0;
}

int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  targets().at(0).check({data, size});
  return 0;
}

std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t largest, unsigned seed) {
  std::minstd_rand random(seed);
  const auto mutate_bytes = [](std::string& bytes) {
    const std::size_t before = bytes.size();
    bytes.resize(before + 16);
    bytes.resize(LLVMFuzzerMutate(bytes.data(), before, bytes.size()));
  };
  if (random() % 4 != 0) {
    const auto mutant = tarn::fuzz::mutate_json({data, size}, random, mutate_bytes);
    if (mutant && mutant->size() <= largest) return mutant->copy(data, largest);
  }
  return LLVMFuzzerMutate(data, size, largest);
}
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
