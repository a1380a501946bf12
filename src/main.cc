#include "cli/command.h"

int main(int argc, char** argv) { return tarn::cli::main(argc, argv); }
