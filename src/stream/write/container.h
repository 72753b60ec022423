/* Lays out metadata and batches of encoded records as perf.data. Not thread-safe. */
#pragma once

#include "base/error.h"
#include "format/feature.h"
#include "format/sideband.h"

struct container;

enum container_kind {
	CONTAINER_PIPE, /* pipe format, to any fd */
	CONTAINER_FILE, /* file format, unreadable until finished; for staged output */
	/* Pipe format, converted in place to file format ("sealed") at the end. Always readable. */
	CONTAINER_LIVE,
};

struct container_options {
	enum container_kind kind;
	int fd;		  /* not owned; an empty regular file unless the kind is PIPE */
	const char *name; /* for messages */
	bool swap;
	int level;		/* the zstd level of its compressed records; 0 if there are none */
	bool sync;		/* call fdatasync when finishing */
	struct notices notices; /* receives warnings about what pipe format cannot store */
};

struct container *container_open(const struct container_options *options, struct reel_error *err);
/* Accepts NULL. */
void container_free(struct container *container);

/* Metadata may be added at any time, except that a LIVE file's events must precede its records. In
 * pipe format, readers see it only from that point on. */
bool container_add_event(struct container *container, const void *attr, size_t attr_size,
			 const uint64_t *ids, size_t id_count, struct reel_error *err);
/* Replaces an event's ids. This works only for CONTAINER_FILE. */
bool container_replace_ids(struct container *container, size_t index, const uint64_t *ids,
			   size_t id_count, struct reel_error *err);
/* Adding a feature again replaces it. Four features are ignored: BUILD_ID, AUXTRACE and COMPRESSED,
 * which the container generates, and DIR_FORMAT, which never applies. */
bool container_add_feature(struct container *container, enum feature feature, const void *bytes,
			   size_t size, struct reel_error *err);
/* A duplicate is ignored. */
bool container_add_build_id(struct container *container, const struct build_id_record *entry,
			    struct reel_error *err);

/* Returns how many ids fit in an ATTR record. With more, pipe format repeats the event. */
size_t container_ids_per_record(size_t attr_size);
/* Adds an AUX index even if no AUX data follows, because perf expects one with AUXTRACE_INFO. */
void container_expect_aux(struct container *container);
/* Sets the ratio in a file's COMPRESSED feature: the original size over the compressed size. */
void container_set_ratio(struct container *container, uint32_t ratio);

/* Appends complete records. If the write fails, a file is truncated to its last complete record. */
bool container_append(struct container *container, const void *records, size_t size,
		      struct reel_error *err);
/* Appends one AUXTRACE record with its payload, and adds it to the AUX index. */
bool container_append_aux(struct container *container, const void *record, size_t size,
			  struct reel_error *err);
/* Ends the stream, or seals the file. A LIVE file can be sealed even after a failed append. */
bool container_finish(struct container *container, struct reel_error *err);
uint64_t container_size(const struct container *container);
