/* The DSOs of one machine. Thread-safe. */
#pragma once

#include <pthread.h>

#include "analysis/frame.h"
#include "base/intern.h"
#include "process/mapped_file.h"

struct dso_table {
	struct binaries *binaries;
	struct serials *serials;
	struct dso unknown[CODE_KIND_COUNT];

	pthread_mutex_t lock; /* for the rest */
	struct intern keys;
	ARRAY(struct dso *) by_key;
	struct arena storage;
};

void dso_table_init(struct dso_table *table, struct binaries *binaries, struct serials *serials);
void dso_table_free(struct dso_table *table);

/* Where a file is mapped. */
struct dso_mapping {
	uint64_t start, end, file_offset;
};

/* The DSO of a mapped file, under the build-id that the file has now. */
const struct dso *dso_table_file(struct dso_table *table, const struct mapped_file *file,
				 struct dso_mapping mapping, struct reel_error *err);
/* The DSO of all the JIT code of a process. */
const struct dso *dso_table_jit(struct dso_table *table, int32_t pid, struct reel_error *err);
