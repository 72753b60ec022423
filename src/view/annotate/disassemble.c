#include "view/annotate/disassemble.h"

#include <capstone/capstone.h>
#include <elf.h>

#include "base/lazy_library.h"

#define CAPSTONE_FUNCTIONS(X) \
	X(cs_open)            \
	X(cs_option)          \
	X(cs_malloc)          \
	X(cs_disasm_iter)     \
	X(cs_free)            \
	X(cs_close)

#define SONAME_OF(major) "libcapstone.so." #major
#define SONAME(major) SONAME_OF(major)

CAPSTONE_FUNCTIONS(LAZY_WEAK)

struct libcapstone {
	CAPSTONE_FUNCTIONS(LAZY_MEMBER)
};

static bool load_capstone(struct libcapstone *table, struct reel_error *err)
{
	struct lazy_library library = { .soname = SONAME(CS_API_MAJOR),
					.purpose = "disassembly",
					.package = "Capstone, or objdump",
					.err = err };

	CAPSTONE_FUNCTIONS(LAZY_BIND)
	return !library.has_failed;
}

bool disassembly_add(struct disassembly *out, uint64_t address, const char *mnemonic,
		     const char *operands)
{
	struct instruction instruction = { address, arena_strdup(&out->strings, mnemonic),
					   arena_strdup(&out->strings, operands) };

	out->undecoded += *mnemonic == '.' || strcmp(mnemonic, "(bad)") == 0;
	return instruction.mnemonic && instruction.operands &&
	       array_push(&out->instructions, instruction);
}

static bool disassemble_with_capstone(struct disassembly *out, const struct function_code *code,
				      bool is_intel, struct reel_error *err)
{
	bool is_arm = code->machine == EM_AARCH64;
	cs_mode mode = is_arm ? CS_MODE_ARM : code->machine == EM_386 ? CS_MODE_32 : CS_MODE_64;
	struct libcapstone cs;
	csh handle;

	if (!load_capstone(&cs, err))
		return false;
	if (cs.cs_open(is_arm ? CS_ARCH_ARM64 : CS_ARCH_X86, mode, &handle) != CS_ERR_OK)
		return fail(err, REEL_UNSUPPORTED, "this Capstone was built without that machine");
	if (!is_arm)
		cs.cs_option(handle, CS_OPT_SYNTAX,
			     is_intel ? CS_OPT_SYNTAX_INTEL : CS_OPT_SYNTAX_ATT);
	cs.cs_option(handle, CS_OPT_SKIPDATA, CS_OPT_ON);
	cs_insn *decoded = cs.cs_malloc(handle);
	const uint8_t *at = code->bytes.data;
	size_t left = code->bytes.size;
	bool ok = decoded;

	for (uint64_t address = code->address;
	     ok && cs.cs_disasm_iter(handle, &at, &left, &address, decoded);)
		ok = disassembly_add(out, decoded->address, decoded->mnemonic, decoded->op_str);
	if (decoded)
		cs.cs_free(decoded, 1);
	cs.cs_close(&handle);
	return ok || fail_no_memory(err);
}

/* Capstone 4 lacks much of AVX-512, SVE and memory tagging, and any version will lack the newest
 * instructions. On x86 one failure also loses the boundaries after it, so the whole function is
 * done again. */
bool disassemble(struct disassembly *out, const struct function_code *code,
		 const struct disassembler_options *options, struct reel_error *err)
{
	struct disassembly second = { 0 };
	struct reel_error ignored;

	if (code->machine != EM_X86_64 && code->machine != EM_386 && code->machine != EM_AARCH64) {
		fail(err, REEL_UNSUPPORTED, "its machine (%u) is neither x86 nor aarch64",
		     code->machine);
		return advise(err, "--source-only works for any machine");
	}
	if (options->objdump)
		return disassemble_with_objdump(out, code, options, err);
	bool ok = disassemble_with_capstone(out, code, options->is_intel, err);

	if ((ok && !out->undecoded) ||
	    !disassemble_with_objdump(&second, code, options, &ignored)) {
		disassembly_free(&second);
		return ok;
	}
	disassembly_free(out);
	*out = second;
	return true;
}

void disassembly_free(struct disassembly *disassembly)
{
	array_free(&disassembly->instructions);
	arena_free(&disassembly->strings);
}
