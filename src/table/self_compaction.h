#pragma once

#include "table/pending_snapshot.h"

namespace tarn {

// Larger files are left to maintenance.
constexpr std::int64_t kSelfCompactedBytes = 8 << 20;

// Joins the small files that earlier loads have left in the partitions that this one adds to. It is
// part of the load's own snapshot, so it adds no commit and races nothing.
//
// It comes last, since the rows that it moves then count as added. A failure is logged, and leaves the
// snapshot as it was.
void compact_small_files(PendingSnapshot& pending);

}  // namespace tarn
