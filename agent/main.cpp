#include "hubtether/cli/cli.h"
#include "hubtether/daemon/process.h"

int main(int argc, char** argv) { return hubtether::cli::main(argc, argv, hubtether::daemon::run); }
