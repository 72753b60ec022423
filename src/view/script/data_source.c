#include "view/script/data_source.h"

#include <inttypes.h>

/* The low bits of most fields of perf_mem_data_src: *_NA, *_HIT and *_MISS. */
enum { NOT_AVAILABLE = 1, HIT = 2, MISS = 4 };

static unsigned bits(uint64_t source, unsigned first, unsigned width)
{
	return source >> first & ((1U << width) - 1);
}

/* Appends the names of the bits that are set, as in "L1 or L2". */
static void put_alternatives(struct buffer *out, unsigned set, const char *const names[])
{
	if (!set)
		put_text(out, "N/A");
	for (; set; set &= set - 1) {
		put_text(out, names[__builtin_ctz(set)]);
		put_text(out, set & (set - 1) ? " or " : "");
	}
}

static void put_level(struct buffer *out, uint64_t source)
{
	static const char *const level_numbers[16] = {
		NULL,	"L1",	    "L2",  "L3",  "L4",	       "L2 MHB",  "Memory-side Cache",
		"L0",	"Uncached", "CXL", "I/O", "Any cache", "LFB/MAB", "RAM",
		"PMEM",
	};
	static const char *const hops[8] = {
		"",
		"core, same node ",
		"node, same socket ",
		"socket, same board ",
		"board ",
		"",
		"",
		"",
	};
	static const char *const level_flags[] = {
		"L1",
		"LFB/MAB",
		"L2",
		"L3",
		"Local RAM",
		"Remote RAM (1 hop)",
		"Remote RAM (2 hops)",
		"Remote Cache (1 hop)",
		"Remote Cache (2 hops)",
		"I/O",
		"Uncached",
	};
	const char *level = level_numbers[bits(source, 33, 4)];
	unsigned flags = bits(source, 5, 14);

	if (level)
		put_format(out, "%s%s%s", bits(source, 37, 1) ? "Remote " : "",
			   hops[bits(source, 43, 3)], level);
	else
		put_alternatives(out, flags >> 3, level_flags);
	if (level || flags >> 3)
		put_text(out, flags & HIT ? " hit" : flags & MISS ? " miss" : " ");
}

void put_data_source(struct buffer *out, uint64_t source)
{
	static const char *const operations[] = { "N/A", "LOAD", "STORE", "PFETCH", "EXEC", "No" };
	static const char *const snoops[] = { "N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer" };
	static const char *const tlb_levels[] = {
		"N/A", NULL, NULL, "L1", "L2", "Walker", "Fault"
	};
	unsigned lock = bits(source, 24, 2), tlb = bits(source, 26, 7), block = bits(source, 40, 3);

	put_format(out, "%16" PRIx64 " |OP %s|LVL ", source,
		   operations[__builtin_ctz(bits(source, 0, 5) | 1 << 5)]);
	put_level(out, source);
	put_text(out, "|SNP ");
	put_alternatives(out, bits(source, 19, 5) | bits(source, 38, 2) << 5, snoops);
	put_text(out, "|TLB ");
	put_alternatives(out, tlb & ~(HIT | MISS), tlb_levels);
	put_format(out, "%s%s|LCK %s|BLK ", tlb & HIT ? " hit" : "", tlb & MISS ? " miss" : "",
		   lock & NOT_AVAILABLE ? "N/A"
		   : lock		? "Yes"
					: "No");
	if (!block || block & NOT_AVAILABLE)
		put_text(out, " N/A");
	else
		put_format(out, "%s%s", block & 2 ? " Data" : "", block & 4 ? " Addr" : "");
}
