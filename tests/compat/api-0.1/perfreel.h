/* libperfreel: read, write and record Linux perf.data.
 *
 * A function that can fail gives false or NULL and fills its last argument, which may be NULL.
 * In a struct of options, set `size` to its sizeof; any field left zero takes its default, and so
 * do all of them for a NULL pointer. Structs that the library hands out may grow at the end.
 * A handle is for one thread at a time, and handles share nothing. */
#ifndef PERFREEL_H
#define PERFREEL_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum reel_status {
	REEL_OK = 0,
	REEL_INVALID,	  /* a wrong argument or option */
	REEL_SYSTEM,	  /* the system refused; errnum says why */
	REEL_NO_MEMORY,	  /* an allocation failed */
	REEL_CORRUPT,	  /* the input is damaged, or is no recording */
	REEL_UNSUPPORTED, /* sound, but past a limit or absent from this machine */
};

#define REEL_NO_OFFSET UINT64_MAX

/* What failed, where, and what to try. The caller owns it, so failing needs no allocation. */
struct reel_error {
	enum reel_status status;
	int errnum;	 /* an errno value, or 0 */
	uint64_t offset; /* in the input, or REEL_NO_OFFSET */
	char message[512];
	char advice[512]; /* may be empty */
};

/* Hears of what is amiss but no failure, such as a cut file. It may run on any thread. */
typedef void reel_warning_handler(void *context, const char *text);

/* The library's version, such as "0.1.0". */
const char *reel_version(void);

/* Reading */

struct reel_reader;

struct reel_reader_options {
	size_t size;
	reel_warning_handler *warn;
	void *context;
	uint64_t flags; /* REEL_READ_* */
};

#define REEL_READ_BY_TIME 1 /* in order of time, rather than of the file */

/* Lasts as long as its reader. */
struct reel_event {
	size_t index;
	const char *name;
	const struct perf_event_attr *attr; /* in this machine's byte order; see attr->size */
	const uint64_t *ids;
	size_t id_count;
};

/* Lasts until the next record is read. */
struct reel_record {
	uint32_t type; /* PERF_RECORD_*, or one of perf's own from 64 up */
	uint16_t misc;
	bool swapped;	   /* `bytes` are in the other byte order */
	const void *bytes; /* from the header on, with any AUX or tracing data; may be unaligned */
	size_t size;
	uint64_t time;			/* nanoseconds; 0 if it has none */
	uint64_t offset;		/* in the input: its own, or its compressed record's */
	const struct reel_event *event; /* NULL if it has none */
};

/* Lasts as long as its record. Numbers are in this machine's byte order; `raw` and `stack` are as
 * recorded. What attr->sample_type lacks is 0, except pid, tid and cpu (-1) and period. */
struct reel_sample {
	uint64_t ip, time, address, id, period, weight, data_source;
	int32_t pid, tid, cpu;
	const uint64_t *callchain; /* innermost first, with PERF_CONTEXT_* markers */
	size_t callchain_count;
	const void *raw;
	size_t raw_size;
	const struct perf_branch_entry *branches; /* newest first */
	size_t branch_count;
	const uint64_t *user_registers; /* one for each bit of attr->sample_regs_user */
	size_t user_register_count;
	const void *stack; /* from the user's stack pointer up */
	size_t stack_size;
};

/* Opens a recording of any kind. The path "-" is standard input. */
struct reel_reader *reel_reader_open(const char *path, const struct reel_reader_options *options,
				     struct reel_error *err);
/* Compressed records come unpacked. At the end this gives NULL, with REEL_OK in err unless the
 * input was damaged or could not be read; either way, all that was readable has been given. */
const struct reel_record *reel_reader_next(struct reel_reader *reader, struct reel_error *err);
/* Decodes the latest record, which must be a PERF_RECORD_SAMPLE. */
const struct reel_sample *reel_reader_sample(struct reel_reader *reader, struct reel_error *err);
/* NULL past the last event. A recording in pipe format may gain events as it is read. */
const struct reel_event *reel_reader_event(const struct reel_reader *reader, size_t index);
/* The bytes of a feature section, by perf's number for it, in the recording's byte order; NULL if
 * the recording has none. They last as long as the reader. */
const void *reel_reader_feature(const struct reel_reader *reader, unsigned feature, size_t *size);
/* Accepts NULL. */
void reel_reader_close(struct reel_reader *reader);

/* Writing */

struct reel_writer;

struct reel_writer_options {
	size_t size;
	reel_warning_handler *warn;
	void *context;
	/* The output gets this reader's events, features, build-ids and byte order. It must stay
	 * open until the writer is closed. */
	const struct reel_reader *source;
	uint64_t level; /* of zstd, 1 to 22; 0 is no compression */
};

/* A file takes its name only when finished. "-" (standard output), /dev/fd/N and FIFOs get pipe
 * format. */
struct reel_writer *reel_writer_open(const char *path, const struct reel_writer_options *options,
				     struct reel_error *err);
/* For a writer with no source, before its first record. attr->size must be set. A lone event needs
 * no ids. */
bool reel_writer_add_event(struct reel_writer *writer, const struct perf_event_attr *attr,
			   const char *name, const uint64_t *ids, size_t id_count,
			   struct reel_error *err);
/* One whole record, from its header on, in the output's byte order. */
bool reel_writer_add_record(struct reel_writer *writer, const void *bytes, size_t size,
			    struct reel_error *err);
bool reel_writer_finish(struct reel_writer *writer, struct reel_error *err);
/* Discards a file that was not finished. Accepts NULL. */
void reel_writer_close(struct reel_writer *writer);

/* Recording */

struct reel_recorder;

struct reel_recorder_options {
	size_t size;
	reel_warning_handler *warn;
	void *context;
	const char *events;	    /* as for -e; NULL: cycles, or else cpu-clock */
	const char *call_graph;	    /* as for --call-graph: "fp", "dwarf,16384", "live" */
	uint64_t frequency, period; /* as for -F and -c; at most one of them */
	uint64_t level;		    /* of zstd, 1 to 22; 0 is no compression */
	int64_t pid;		    /* 0: this process; -1: the whole machine */
};

struct reel_totals {
	uint64_t samples, lost, bytes;
};

/* Starts recording, on threads of the library's own. The file is readable from now on. One that
 * had the name becomes PATH.old. */
struct reel_recorder *reel_recorder_start(const char *path,
					  const struct reel_recorder_options *options,
					  struct reel_error *err);
/* Ends the recording and seals its file. NULL if it had failed, perhaps long ago; what was written
 * stays readable. The totals last as long as the recorder. */
const struct reel_totals *reel_recorder_stop(struct reel_recorder *recorder,
					     struct reel_error *err);
/* Stops it first if need be. Accepts NULL. */
void reel_recorder_close(struct reel_recorder *recorder);

#ifdef __cplusplus
}
#endif

#endif
