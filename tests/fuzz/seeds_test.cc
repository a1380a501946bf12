#include <gtest/gtest.h>

#include "base/text.h"
#include "fuzz/target.h"

namespace tarn::fuzz {
namespace {

// By index, since the targets enlist before main() but in no order with this file's globals.
class FuzzTargets : public testing::TestWithParam<std::size_t> {};

TEST_P(FuzzTargets, TakeTheirSeeds) {
  const Target& target = targets()[GetParam()];
  const Seeds seeds = target.seeds();
  ASSERT_FALSE(seeds.empty());
  for (const std::string& seed : seeds) {
    SCOPED_TRACE(excerpt(seed, 300));
    EXPECT_TRUE(target.check(seed));
  }
}

INSTANTIATE_TEST_SUITE_P(All, FuzzTargets, testing::Range<std::size_t>(0, targets().size()),
                         [](const auto& one) { return std::string(targets()[one.param].name); });

}  // namespace
}  // namespace tarn::fuzz
