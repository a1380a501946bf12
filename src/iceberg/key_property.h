#pragma once

namespace tarn::iceberg {

// The table property with the field ids of the columns by which loads look rows up, joined by commas.
constexpr auto kKeyProperty = "tarn.key";

}  // namespace tarn::iceberg
