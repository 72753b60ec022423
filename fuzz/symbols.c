/* Fuzzes an ELF binary: looks up symbols and DWARF in it, and unwinds with its CFI. */
#include <linux/perf_event.h>

#include "input.h"
#include "unwind/cfi.h"
#include "unwind/unwind.h"

enum { PROBES = 64, MAX_FRAMES = 32 };

static bool find_region(void *binary, UNUSED uint64_t address, struct code_region *region)
{
	*region = (struct code_region){ .end = UINT64_MAX, .binary = binary };
	return true;
}

/* Every register and every word of the stack holds the offset. */
static void unwind_from(struct unwinder *unwinder, struct binary *binary, uint64_t offset)
{
	const struct elf_file *layout = object_file_layout(binary_object_file(binary));
	uint64_t words[RULE_REGISTERS], addresses[MAX_FRAMES];
	enum stack_end end;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = offset;
	struct unwind_request request = {
		.arch = layout->machine == EM_AARCH64 ? UNWIND_AARCH64 : UNWIND_X86,
		.abi = layout->is_64 ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32,
		.register_mask = UINT64_MAX,
		.registers = (const uint8_t *)words,
		.stack = (const uint8_t *)words,
		.stack_size = sizeof words,
		.stack_capacity = sizeof words,
		.find_region = find_region,
		.context = binary,
	};
	unwind(unwinder, &request, addresses, ARRAY_SIZE(addresses), &end);
}

static void probe_binary(int fd, size_t size)
{
	struct source_frame frames[SOURCE_MAX_FRAMES];
	struct reel_error err;
	struct symbol_cache *cache =
		symbol_cache_new(&(struct symbol_options){ .symfs = "/proc" }, &err);
	struct binaries *binaries = binaries_open(cache, NULL, 0, &err);
	struct binary *binary = binaries_file(binaries, "[input]", &(struct build_id){ 0 }, &err);
	struct unwinder *unwinder = unwinder_new(&err);
	struct symbol symbol;

	binary_attach(binary, fd);
	for (size_t offset = 0; object_file_layout(binary_object_file(binary)) && offset < size;
	     offset += size / PROBES + 1) {
		binary_symbol(binary, offset, &symbol);
		binary_source(binary, offset, true, frames);
		unwind_from(unwinder, binary, offset);
	}
	unwinder_free(unwinder);
	binaries_free(binaries);
	symbol_cache_free(cache);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_INPUT input = input_of(data, size);

	probe_binary(input.fd, size);
	return 0;
}
