/* The object behind a mapping. All mappings of one file, in every process, share one
 * mapped_file. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"
#include "base/map.h"
#include "format/sideband.h"

struct dso;
struct watched_file;

enum mapped_kind {
	MAPPED_USER, /* a file, or what the kernel calls //anon, [vdso], [heap]... */
	MAPPED_KERNEL,
	MAPPED_MODULE,
	MAPPED_KSYMBOL, /* BPF or other kernel-generated code; the path is its name */
};

struct mapped_file {
	/* These fields belong to the owner of the process table. */
	struct build_id build_id; /* recorded_id, unless the owner has found one that it lacked */
	const struct dso *dso;	  /* the analysis's DSO */
	struct watched_file *watched; /* what the recorder knows, once it is mapped executable */
	bool is_replaced; /* it was overwritten in place, so its next mapping is of a new file */
	bool has_hits;	  /* a sample's IP or call chain fell in the file */

	enum mapped_kind kind;
	uint32_t major, minor;
	uint64_t inode, generation;
	struct build_id recorded_id;
	bool is_compat_vdso;
	atomic_uint mappings;
	struct mapped_file *same_hash;
	char path[];
};

/* Either callback may be NULL. Both run on the thread that modifies the set. */
struct mapped_file_hooks {
	/* Called when a file is first mapped, before any other thread can see it. */
	bool (*added)(void *context, struct mapped_file *file, const struct mmap_record *mmap,
		      struct reel_error *err);
	/* Called before a file is freed, and also after `added` has failed. */
	void (*removed)(void *context, struct mapped_file *file);
	void *context;
};

/* A zeroed set is empty. */
struct mapped_files {
	struct map by_hash;
	struct mapped_file_hooks hooks;
};

/* Returns the file that the record maps, or NULL. */
struct mapped_file *mapped_files_find(const struct mapped_files *files, enum mapped_kind kind,
				      const struct mmap_record *mmap);
/* The same, but adds the file if it is new. */
struct mapped_file *mapped_files_get(struct mapped_files *files, enum mapped_kind kind,
				     const struct mmap_record *mmap, struct reel_error *err);
/* Frees the files that nothing maps any more. */
void mapped_files_sweep(struct mapped_files *files);
void mapped_files_free(struct mapped_files *files);
