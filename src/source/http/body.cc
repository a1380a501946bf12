#include "source/http/body.h"

#include <algorithm>
#include <array>

#include "base/secret.h"
#include "base/text.h"
#include "decode/page.h"
#include "http/header_values.h"
#include "source/http/paging/envelope.h"
#include "storage/compression.h"
#include "storage/encoding.h"
#include "storage/zip.h"

namespace tarn::crawl {
namespace {

bool has_credential(const std::string& text) { return redact(text, Secrecy::kCredential) != text; }

// Without its NULs, ASCII in UTF-16 or UTF-32 is plain.
Result<bool> has_credential(ByteStream& stream) {
  constexpr std::size_t kBlock = 1 << 20;
  constexpr std::size_t kOverlap = 64 << 10;
  std::string text;
  for (std::size_t read = kBlock; read == kBlock;) {
    text.erase(0, text.size() - std::min(text.size(), kOverlap));
    const std::size_t kept = text.size();
    text.resize(kept + kBlock);
    read = TRY(stream.read(std::span(text).subspan(kept)));
    text.resize(kept + read);
    std::erase(text, '\0');
    if (has_credential(text)) return true;
  }
  return false;
}

// In any of its files, those that hold no records too.
Result<bool> archive_has_credential(std::string_view body) {
  const ZipArchive archive = TRY(ZipArchive::open(TRY(spool(*stream_of(body)))));
  constexpr std::uint64_t kMostGrowth = 1000;
  std::uint64_t left = kMostGrowth * body.size();
  for (const ZipArchive::Entry& entry : archive.entries()) {
    if (entry.size > left)
      return fail("it unpacks to over {} times its size, which is too much to search for credentials",
                  kMostGrowth);
    left -= entry.size;
    if (TRY(has_credential(*TRY(archive.read(entry))))) return true;
  }
  return false;
}

}  // namespace

Result<std::string> unpack_body(http::Response& response, std::size_t limit) {
  std::string charset = http::charset_in(response.headers);
  if (const Compression compression = compression_in(response.body); compression != Compression::kNone) {
    auto plain = decompress(compression, response.body, limit);
    if (failed_with(plain, ErrorKind::kUsage)) {
      return fail("decompressed, {}; ask for smaller pages, or raise source.http.max_page_size",
                  plain.error().message);
    }
    response.body = TRY(std::move(plain));
    // Some servers name one for any type at all.
    if (ascii_lower(response.headers.find("Content-Type").value_or("")).starts_with("application/"))
      charset.clear();
  }
  // As browsers take it, since many servers say the one and send the other.
  if (charset == "iso-8859-1" || charset == "latin1") return "windows-1252";
  return names_utf8(charset) || charset == "us-ascii" || charset == "binary" ? "" : charset;
}

Status check_hides_no_credential(std::string_view body, const decode::Reading& reading) {
  constexpr std::size_t kSniffedBytes = 256;
  const bool is_archive = ZipArchive::starts(body);
  if (!is_archive &&
      (reading.format == decode::Format::kParquet || !body.substr(0, kSniffedBytes).contains('\0')))
    return {};
  if (!knows_credentials()) return {};
  bool has_one = false;
  const auto look = [&](std::int64_t /*position*/, std::span<const decode::FieldValue> record) {
    has_one |= has_credential(record[0].text);
    return Status();
  };
  // What cannot be read to its end cannot be vouched for.
  TRY(decode::scan_page(body, reading, std::array{decode::Path()}, look));
  if (!has_one && !TRY(is_archive ? archive_has_credential(body) : has_credential(*stream_of(body))))
    return {};
  return fail(
      "it repeats a credential, which cannot be replaced inside an archive or in UTF-16, so the page "
      "is not kept; ask the server for plain UTF-8");
}

Status check_not_message(std::string_view body, std::int64_t records) {
  constexpr std::size_t kLongest = 1000;
  if (body.size() > kLongest || records > 1) return {};
  const std::string_view text = trim(body);
  const std::string first = ascii_lower(text.substr(0, text.find_first_of("\r\n")));
  const auto words = split(first, ' ');
  const auto tells_failure = [](std::string_view word) {
    return is_one_of(
        word_of(word),
        "error exception exceeded denied forbidden unauthorized unavailable invalid failed timeout busy");
  };
  const auto delimiters =
      std::ranges::count_if(first, [](char c) { return std::string_view(",;\t|").contains(c); });
  const bool is_sentence =
      records == 0 &&
      (delimiters == 0 ? words.size() > 2 : delimiters == 1 && words.size() > 3 && first.contains(", "));
  if (!is_sentence && (delimiters > 0 || std::ranges::none_of(words, tells_failure))) return {};
  return fail(
      "the answer is a message, and not CSV: {}. If it means that there are no rows, add a rule with "
      "`body_has` and `do: skip`",
      excerpt(text, 400));
}

}  // namespace tarn::crawl
