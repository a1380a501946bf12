// The model of the disk, under the real calls.

#include "simulation/disk.h"

#include <fcntl.h>
#include <gmock/gmock.h>

#include <set>

#include "simulation/process.h"
#include "storage/local_store.h"

namespace tarn::simulation {
namespace {

using test::must;

struct DiskModel : testing::Test {
  DiskModel() { disk.restore({{"old", "first"}}); }

  Descriptor write(const std::string& name, std::string_view bytes) const {
    Descriptor file = must(Descriptor::open(folder.path() + "/" + name, O_WRONLY | O_CREAT));
    must(file.write_at(0, bytes));
    return file;
  }

  test::TempFolder folder;
  Disk disk{folder.path()};
};

TEST_F(DiskModel, AFileNeedsItsBytesAndItsNameSynced) {
  const Process process(disk, 0, std::nullopt);
  must(write("bytes only", "a").sync());
  EXPECT_EQ(disk.durable(), (Image{{"old", "first"}}));
  write("name only", "b");
  write("old", "later");
  must(sync_folder(folder.path()));
  EXPECT_EQ(disk.durable(), (Image{{"bytes only", "a"}, {"name only", ""}, {"old", "first"}}));
}

TEST_F(DiskModel, AFolderThatIsNotNamedTakesItsFilesWithIt) {
  const Process process(disk, 0, std::nullopt);
  std::filesystem::create_directory(folder.path() + "/new");
  must(write("new/file", "a").sync());
  must(sync_folder(folder.path() + "/new"));
  EXPECT_EQ(disk.durable(), (Image{{"old", "first"}}));
  must(sync_folder(folder.path()));
  EXPECT_EQ(disk.durable(), (Image{{"new/", ""}, {"new/file", "a"}, {"old", "first"}}));
}

TEST_F(DiskModel, APowerCutMayUndoADeletionAndLeaveAnyPartOfAWrite) {
  const std::string bytes(2048, 'x');
  std::filesystem::remove(folder.path() + "/old");
  write("new", bytes);
  std::set<std::string> seen;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const Image image = disk.torn(seed);
    seen.insert(image.contains("old") ? image.at("old") : "deleted");
    if (!image.contains("new")) {
      seen.insert("absent");
    } else if (const std::string& left = image.at("new"); left.size() < bytes.size()) {
      seen.insert("short");
    } else {
      seen.insert(left == bytes ? "whole" : "with a hole");
    }
  }
  EXPECT_THAT(seen,
              testing::UnorderedElementsAre("first", "deleted", "absent", "short", "whole", "with a hole"));
}

TEST_F(DiskModel, NothingReachesItAfterACrash) {
  {
    const Process process(disk, 0, Blow{Fault::kKill, 0});
    EXPECT_FALSE(make_local_store()->put(file_uri(folder.path() + "/new"), "a"));
    EXPECT_FALSE(make_local_store()->remove(file_uri(folder.path() + "/old")));
  }
  EXPECT_EQ(disk.visible(), (Image{{"old", "first"}}));
}

}  // namespace
}  // namespace tarn::simulation
