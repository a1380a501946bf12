#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "decode/reading.h"
#include "http/client.h"

namespace tarn::crawl {

// Takes off the gzip or zstd of a body that came with no Content-Encoding, as a file does. Returns the
// charset that its text is then in, unless that is UTF-8.
Result<std::string> unpack_body(http::Response& response, std::size_t limit);

// Fails if a credential may be in a body that hides it from redact(), as an archive or UTF-16 does.
Status check_hides_no_credential(std::string_view body, const decode::Reading& reading);

// Fails if an answer that should be CSV is a short message, which would pass for a header with no rows.
Status check_not_message(std::string_view body, std::int64_t records);

}  // namespace tarn::crawl
