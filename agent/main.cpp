#include "hubtether/cli/cli.h"

int main(int argc, char** argv) { return hubtether::cli::main(argc, argv); }
