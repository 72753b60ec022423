/* Lays metadata and finished runs of records out as perf.data. One thread uses it at a time. */
#pragma once

#include "base/error.h"
#include "format/feature.h"
#include "format/sideband.h"

struct container;

enum container_kind {
	CONTAINER_PIPE, /* pipe format, to any descriptor */
	CONTAINER_FILE, /* file format, unreadable until finished: for output that is staged */
	/* Pipe format, sealed in place into file format when finished. Readable at every moment. */
	CONTAINER_LIVE,
};

struct container_options {
	enum container_kind kind;
	int fd;		  /* stays the caller's; an empty regular file unless the kind is PIPE */
	const char *name; /* for messages */
	bool swap;
	int level;		/* of the compressed records that it will get; 0: there are none */
	bool sync;		/* finishing waits for the disk */
	struct notices notices; /* told what pipe format cannot hold */
};

struct container *container_open(const struct container_options *options, struct reel_error *err);
/* Accepts NULL. */
void container_free(struct container *container);

/* Metadata may come at any time, except that a LIVE file's events precede its records. Pipe format
 * readers see it only from there on. */
bool container_add_event(struct container *container, const void *attr, size_t attr_size,
			 const uint64_t *ids, size_t id_count, struct reel_error *err);
/* Only a FILE can take back the ids that an event came with. */
bool container_replace_ids(struct container *container, size_t index, const uint64_t *ids,
			   size_t id_count, struct reel_error *err);
/* A repeat replaces the earlier one. The container makes BUILD_ID, AUXTRACE and COMPRESSED itself,
 * and DIR_FORMAT is never true of it, so those four are ignored. */
bool container_add_feature(struct container *container, enum feature feature, const void *bytes,
			   size_t size, struct reel_error *err);
/* A repeat is ignored. */
bool container_add_build_id(struct container *container, const struct build_id_record *entry,
			    struct reel_error *err);

/* With more ids than this, pipe format must repeat an event. */
size_t container_ids_per_record(size_t attr_size);
/* Gives the file an AUX index even if no AUX data comes, as perf expects beside AUXTRACE_INFO. */
void container_expect_aux(struct container *container);
/* For the COMPRESSED feature of a file: original size to compressed. */
void container_set_ratio(struct container *container, uint32_t ratio);

/* Whole records. If the write fails, a file is cut back to its last whole record. */
bool container_append(struct container *container, const void *records, size_t size,
		      struct reel_error *err);
/* One AUXTRACE record with its payload, which the file's index will list. */
bool container_append_aux(struct container *container, const void *record, size_t size,
			  struct reel_error *err);
/* Ends the stream, or seals the file. A LIVE file can be sealed even after a failed append. */
bool container_finish(struct container *container, struct reel_error *err);
uint64_t container_size(const struct container *container);
