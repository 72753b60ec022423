/* Finds the aarch64 functions whose caller a frame-pointer walk skips. */
#include "symbol/embedded/embedded.h"
#include "unwind/arch.h"
#include "unwind/go.h"
#include "unwind/unwind.h"

bool binary_returns_by_link(struct binary *binary, uint64_t offset)
{
	struct frame_rule rule;
	bool stored;

	if (embedded_returns_by_link(binary, offset, &stored))
		return stored;
	struct object_file *file = binary_object_file(binary);
	const struct elf_file *layout = object_file_layout(file);
	return layout && layout->machine == arch_aarch64.elf_machine &&
	       (go_rule_at_offset(file, offset, &rule) ||
		cfi_rule_at_offset(file, offset, &rule)) &&
	       !rule.is_signal && !rule_for(&rule, rule.return_register);
}

bool binaries_start_embedding(struct binaries *binaries, struct reel_error *err)
{
	return embedded_writer_start(binaries, binary_returns_by_link, err);
}
