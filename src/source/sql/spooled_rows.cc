#include "source/sql/spooled_rows.h"
#include <arrow/io/file.h>
#include <arrow/ipc/api.h>
#include <unistd.h>
#include "base/posix.h"
#include "storage/arrow_status.h"

namespace tarn {

Result<std::function<Result<decode::BatchSource>()>> spool_rows(query::Rows& rows) {
  const auto file = std::make_shared<Descriptor>(TRY(Descriptor::scratch()));
  // Arrow closes the descriptors that it is given.
  const auto output = TRY_ARROW(arrow::io::FileOutputStream::Open(dup(file->number())));
  const auto writer = TRY_ARROW(arrow::ipc::MakeStreamWriter(output, rows.schema()));
  while (const iceberg::Batch batch = TRY(rows.next())) TRY_ARROW(writer->WriteRecordBatch(*batch));
  TRY_ARROW(writer->Close());
  const std::int64_t size = TRY_ARROW(output->Tell());

  return [file, size]() -> Result<decode::BatchSource> {
    const auto input = TRY_ARROW(arrow::io::ReadableFile::Open(dup(file->number())));
    const auto reader = TRY_ARROW(arrow::ipc::RecordBatchStreamReader::Open(
        TRY_ARROW(arrow::io::RandomAccessFile::GetStream(input, 0, size))));
    return [reader] { return from_arrow(reader->Next()); };
  };
}

}  // namespace tarn
