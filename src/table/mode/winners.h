#pragma once

#include <vector>

#include "table/mode/mode.h"

namespace tarn {

// Of the rows and tombstones that share a key with an added one, keeps the greatest by (order_by, slot, page,
// position).
Status keep_winners(const ModeContext& context);

// Mode::may_uncover_rows() for that rule.
Result<bool> merge_may_uncover_rows(const ModeContext& context, const RowOrigins& outdated,
                                    const std::vector<Incoming>& incoming);

}  // namespace tarn
