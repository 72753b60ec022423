#include "events/registers.h"

/* By bit of the mask. The kernel refuses x86-64's DS, ES, FS and GS. */
/* clang-format off */
#if defined(__x86_64__)
static const char *const register_names[64] = {
	"AX", "BX", "CX", "DX", "SI", "DI", "BP", "SP", "IP", "FLAGS", "CS", "SS",
	[16] = "R8", "R9", "R10", "R11", "R12", "R13", "R14", "R15",
	[32] = "XMM0", NULL, "XMM1", NULL, "XMM2", NULL, "XMM3", NULL, "XMM4", NULL, "XMM5", NULL,
	"XMM6", NULL, "XMM7", NULL, "XMM8", NULL, "XMM9", NULL, "XMM10", NULL, "XMM11", NULL,
	"XMM12", NULL, "XMM13", NULL, "XMM14", NULL, "XMM15",
};
#else
static const char *const register_names[64] = {
	"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13",
	"x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26",
	"x27", "x28", "x29", "lr", "sp", "pc", [46] = "vg",
};
#endif
/* clang-format on */

/* The extended registers need particular hardware, and each is in only one of the two sets. */
#if defined(__x86_64__)
enum { FIRST_EXTENDED = 32, EXTENDED_WORDS = 2 };
#define EXTENDED_SET REGISTERS_INTERRUPT
#else
enum { FIRST_EXTENDED = 33, EXTENDED_WORDS = 1 };
#define EXTENDED_SET REGISTERS_USER
#endif

static unsigned end_of(enum register_set set)
{
	return set == EXTENDED_SET ? ARRAY_SIZE(register_names) : FIRST_EXTENDED;
}

/* Returns the register's bits, or 0 if there is no such register. */
static uint64_t find_register(const char *name, size_t length, enum register_set set)
{
	for (unsigned bit = 0; bit < end_of(set); bit++) {
		const char *known = register_names[bit];

		if (known && strlen(known) == length && strncasecmp(known, name, length) == 0)
			return ((UINT64_C(1) << (bit < FIRST_EXTENDED ? 1 : EXTENDED_WORDS)) - 1)
			       << bit;
	}
	return 0;
}

bool parse_registers(const char *names, enum register_set set, uint64_t *mask,
		     struct reel_error *err)
{
	*mask = 0;
	if (!names) {
		for (unsigned bit = 0; bit < FIRST_EXTENDED; bit++)
			*mask |= (uint64_t)(register_names[bit] != NULL) << bit;
		return true;
	}
	do {
		int length = strcspn(names, ",");
		uint64_t bits = find_register(names, length, set);

		if (!bits) {
			fail(err, REEL_INVALID, "unknown register '%.*s'", length, names);
			return advise(err, "the value '?' lists the registers");
		}
		*mask |= bits;
		names += length;
	} while (*names++);
	return true;
}

void put_register_names(struct buffer *b, enum register_set set)
{
	for (unsigned bit = 0; bit < end_of(set); bit++)
		if (register_names[bit])
			put_format(b, "%s%s", bit ? " " : "", register_names[bit]);
}

bool has_extended_registers(uint64_t mask)
{
	return mask >> FIRST_EXTENDED;
}
