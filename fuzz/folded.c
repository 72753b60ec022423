/* The folded importer, and the detection of its format. */
#include "imports.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_import(data, size, IMPORT_FOLDED);
	return 0;
}
