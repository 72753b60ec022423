#include "capture/sink/data_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/kernel_names.h"
#include "capture/source/clock_log.h"
#include "capture/stage/corrections.h"
#include "stream/write/compressor.h"
#include "symbol/identity.h"

#define PARTIAL_WRITE_SIZE (8 * KIB)

static bool open_container(struct data_file *file, const char *path, struct reel_error *err)
{
	/* The file is private because recordings hold stack memory and command lines. */
	if (!output_file_open(&file->output, path, 0600, err))
		return false;
	file->fd = fcntl(file->output.fd, F_DUPFD_CLOEXEC, 3);
	if (file->fd < 0)
		return fail_write(err, path);

	struct container_options options = {
		.kind = file->output.is_stream ? CONTAINER_PIPE : CONTAINER_LIVE,
		.fd = file->fd,
		.name = path,
		.level = file->options->level,
		.sync = file->options->sync,
		.notices = file->options->notices,
	};
	return (file->container = container_open(&options, err)) &&
	       preamble_write(file->options->preamble, file->container, options.kind, err);
}

struct data_file *data_file_open(const struct data_file_options *options, const char *path,
				 struct reel_error *err)
{
	SCOPED(free_data_file) struct data_file *file = NEW(struct data_file, err);

	if (!file)
		return NULL;
	*file = (struct data_file){ .options = options, .output = OUTPUT_FILE_NONE, .fd = -1 };
	return open_container(file, path, err) ? MOVE(file) : NULL;
}

bool data_file_publish(struct data_file *file, struct reel_error *err)
{
	return output_file_commit(&file->output, err);
}

bool data_file_is_at(const struct data_file *file, const char *path)
{
	struct stat own, named;

	if (lstat(path, &named) != 0)
		return errno != ENOENT;
	return fstat(file->fd, &own) != 0 || same_inode(&own, &named);
}

void data_file_free(struct data_file *file)
{
	if (!file)
		return;
	container_free(file->container);
	output_file_close(&file->output);
	close_fd(&file->fd);
	free(file);
}

/* Returns false if the mapping has no build-id to list. */
static bool make_build_id_entry(const struct mmap_record *mmap, struct build_id_record *entry)
{
	char module[80];

	*entry = (struct build_id_record){
		.pid = -1,
		.cpumode = PERF_RECORD_MISC_USER,
		.build_id = mmap->build_id,
		.path = is_compat_vdso(mmap->path, mmap->start) ? COMPAT_VDSO_NAME : mmap->path,
	};
	if (mmap->pid != -1)
		return is_gnu_build_id(&mmap->build_id) && mmap->protection & PROT_EXEC;
	entry->cpumode = PERF_RECORD_MISC_KERNEL;
	if (mmap_path_is_kernel_image(mmap->path)) {
		entry->path = KERNEL_DSO_NAME;
		return build_id_of_kernel(&entry->build_id);
	}
	snprintf(module, sizeof module, "%.*s", (int)strlen(mmap->path) - 2, mmap->path + 1);
	return build_id_of_module(module, &entry->build_id);
}

static bool decode_mapping(const struct record *record, struct mmap_record *mmap)
{
	struct correction late;

	if (!correction_decode(record, &late))
		return (record->type == RECORD_MMAP || record->type == RECORD_MMAP2) &&
		       mmap_decode(record, mmap);
	*mmap = late.mmap;
	mmap->build_id = late.build_id;
	return late.kind == CORRECTION_BUILD_ID;
}

static bool add_build_ids(struct data_file *file, const struct buffer *sideband,
			  struct reel_error *err)
{
	records_for (record, sideband->data, file->options->lists_build_ids ? sideband->size : 0) {
		struct build_id_record entry;
		struct mmap_record mmap;

		if (decode_mapping(&record, &mmap) && make_build_id_entry(&mmap, &entry) &&
		    !container_add_build_id(file->container, &entry, err))
			return false;
	}
	return true;
}

/* After a full disk, writes the chunk in small pieces, since a block can be larger than a small
 * disk. This is not done for compressed chunks, which are small and whose samples cannot be
 * counted. */
static void write_what_fits(struct data_file *file, const struct record_chunk *chunk)
{
	struct cursor bytes = record_chunk_bytes(chunk);
	struct chunk_stats piece = { .first_time = chunk->stats.first_time,
				     .last_time = chunk->stats.last_time };
	struct reel_error again;
	size_t written = 0;

	records_for (record, bytes.data, bytes.size) {
		size_t end = record.offset + record.size;

		piece.samples += record.type == RECORD_SAMPLE;
		if (end - written < PARTIAL_WRITE_SIZE)
			continue;
		if (!container_append(file->container, bytes.data + written, end - written, &again))
			return;
		chunk_stats_add(&file->stats, &piece);
		piece.samples = 0;
		written = end;
	}
}

/* A stream has had the anchors in its rounds. */
static bool update_clock_data(struct data_file *file, struct reel_error *err)
{
	return file->output.is_stream || write_clock_data(file->options->preamble, file->container,
							  file->stats.first_time, err);
}

bool data_file_write(struct data_file *file, const struct record_chunk *chunk,
		     struct reel_error *err)
{
	struct cursor bytes = record_chunk_bytes(chunk);

	if (!add_build_ids(file, &chunk->sideband, err) ||
	    !(record_chunk_is_aux(chunk) ? container_append_aux : container_append)(
		    file->container, bytes.data, bytes.size, err)) {
		file->has_failed = true;
		if (!file->output.is_stream && !file->options->level &&
		    !record_chunk_is_aux(chunk) &&
		    (is_disk_full(err) ? !file->options->retries_chunks : err->errnum == EFBIG))
			write_what_fits(file, chunk);
		return false;
	}
	chunk_stats_add(&file->stats, &chunk->stats);
	/* The space that is reserved for sealing must grow with the anchors. */
	return chunk->end != ROUND_IS_DUE || update_clock_data(file, err);
}

bool data_file_write_state(struct data_file *file, const struct buffer *sideband,
			   const struct buffer *records, struct reel_error *err)
{
	SCOPED(compressor_free) struct compressor compressor = { .level = file->options->level };
	SCOPED_BUFFER plain = { 0 };
	SCOPED_BUFFER compressed = { 0 };
	const struct buffer *out = compressor.level ? &compressed : &plain;

	put_sideband(&plain, file->options->preamble->layout, sideband->data, sideband->size);
	put_bytes(&plain, records->data, records->size);
	return buffer_check(sideband, err) && buffer_check(records, err) &&
	       buffer_check(&plain, err) &&
	       (!compressor.level ||
		compress_records(&compressor, plain.data, plain.size, &compressed, err)) &&
	       add_build_ids(file, sideband, err) &&
	       container_append(file->container, out->data, out->size, err);
}

/* `perf report` takes its loss total from LOST_SAMPLES records, so these repeat the LOST counts. */
static bool write_loss_totals(struct data_file *file, const uint64_t *lost, struct reel_error *err)
{
	const struct record_layout *layout = file->options->preamble->layout;
	SCOPED_BUFFER records = { 0 };

	for (size_t i = 0; i < layout->count; i++) {
		struct sample_id sample_id = record_layout_sample_id(layout, i);
		uint64_t count = lost ? lost[i] : i == 0 ? file->stats.lost : 0;

		if (count)
			put_lost_record(&records, RECORD_LOST_SAMPLES, count, &sample_id);
	}
	return buffer_check(&records, err) &&
	       (!records.size ||
		container_append(file->container, records.data, records.size, err));
}

bool data_file_finish(struct data_file *file, const uint64_t *lost, struct reel_error *err)
{
	const struct chunk_stats *stats = &file->stats;
	uint64_t span[] = { stats->first_time, stats->last_time };
	struct reel_error later;
	bool ok = update_clock_data(file, err) && write_loss_totals(file, lost, err) &&
		  (!stats->last_time || file->output.is_stream ||
		   container_add_feature(file->container, FEATURE_SAMPLE_TIME, span, sizeof span,
					 err));

	clock_log_forget(file->options->preamble->layout->clock_log, stats->first_time);
	if (stats->packed_bytes)
		container_set_ratio(file->container, stats->original_bytes / stats->packed_bytes);
	return container_finish(file->container, ok ? err : &later) && ok;
}
