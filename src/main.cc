#include <malloc.h>

#include "cli/command.h"

int main(int argc, char** argv) {
  // Left to itself, glibc hands the memory of each response back to the kernel, and faults it in for the
  // next.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
  return tarn::cli::main(argc, argv);
}
