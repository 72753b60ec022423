/* What an input is, learned from its header and its first records. */
#pragma once

#include "analysis/time_ranges.h"
#include "format/feature_values.h"
#include "import/import.h"
#include "stream/read/reader.h"
#include "unwind/unwind.h"

/* What all the files that one run of a recorder wrote have in common. */
struct run_info {
	/* Files are of one run if these three agree. An id or an address of zero agrees with any.
	 */
	uint64_t fingerprint;
	struct build_id kernel_id;
	uint64_t kernel_address;

	uint64_t host;	   /* a hash of the hostname */
	char release[128]; /* empty if unknown */
	enum unwind_arch arch;
	struct clock_data clock;
	struct boot_id boot;
	bool has_clock, has_times;
	bool is_local, is_64_bit; /* its hostname is ours; its architecture is known to be 64-bit */
	bool is_ours;	     /* perfreel recorded it, so each file restates the threads that wait */
	bool reads_counters; /* a sample's weight depends on the sample before it */
	bool defers_callchains;
};

struct input_info {
	struct run_info run;
	uint64_t id; /* see recording_id; 0 after PROBE_HEADER */
	uint64_t size;
	time_t mtime;

	uint64_t start; /* no record with a time is earlier; 0 if there is none */
	bool has_span;
	/* Of the samples, or without has_span of those seen. With none, `first` is above `last`. */
	struct time_range span;
	struct wall_extent wall; /* of that span */
	uint64_t wall_start;	 /* of `start` */

	/* These describe what comes before the first sample. */
	bool restates;	   /* it starts with the threads and maps of its time, so it stands alone */
	bool has_sideband; /* of threads or maps */
	bool has_symbols;  /* embedded by `inject --symbols`, simpleperf or hiperf */
	/* `perf record -z --switch-output` runs one zstd stream through all its files. */
	bool continues_zstd;
};

enum probe_depth {
	PROBE_HEADER, /* reads no record, so the reader can still be used */
	PROBE_START,  /* as far as is needed to know `start` */
	PROBE_SPAN,   /* to the end, if the header does not give the span */
};

/* Beyond PROBE_HEADER, the reader must be in file order and with_compressed. Corruption is left for
 * the real reading to report, so this fails only for lack of memory. */
bool probe_recording(struct reader *reader, enum probe_depth depth, struct input_info *info,
		     struct reel_error *err);

/* The id of a finished recording, and so of its summary. It is never 0. It does not depend on the
 * file's name or date, nor on a rewrite that keeps the samples. The last two arguments, as in
 * input_info, are used only if the header does not give the samples' span. */
uint64_t recording_id(const struct metadata *metadata, uint64_t start, uint64_t size);

bool runs_agree(const struct run_info *a, const struct run_info *b);

/* The flag is newer than the system's header may be. */
static inline bool attr_defers_callchains(const struct perf_event_attr *attr)
{
	enum { DEFER_CALLCHAIN_BIT = 38 };

	return load_u64(&attr->read_format + 1, false) >> DEFER_CALLCHAIN_BIT & 1;
}

static inline bool attr_reads_counters(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_READ && attr->read_format & PERF_FORMAT_ID;
}
