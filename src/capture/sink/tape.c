#include "capture/sink/tape.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "capture/records.h"
#include "stream/write/compressor.h"
#include "symbol/identity.h"

#define KERNEL_PATH "[kernel.kallsyms]"
#define LAST_PIECES (8 * KIB)

static bool start(struct tape *tape, const char *path, struct reel_error *err)
{
	/* Recordings hold stack memory and command lines. */
	if (!output_file_open(&tape->file, path, 0600, err))
		return false;
	tape->fd = fcntl(tape->file.fd, F_DUPFD_CLOEXEC, 3);
	if (tape->fd < 0)
		return fail_write(err, path);

	struct container_options options = {
		.kind = tape->file.is_stream ? CONTAINER_PIPE : CONTAINER_LIVE,
		.fd = tape->fd,
		.name = path,
		.level = tape->options->level,
		.sync = tape->options->sync,
		.notices = tape->options->notices,
	};
	return (tape->container = container_open(&options, err)) &&
	       preamble_write(tape->options->preamble, tape->container, options.kind, err);
}

struct tape *tape_open(const struct tape_options *options, const char *path, struct reel_error *err)
{
	SCOPED(free_tape) struct tape *tape = NEW(struct tape, err);

	if (!tape)
		return NULL;
	*tape = (struct tape){ .options = options, .file = OUTPUT_FILE_NONE, .fd = -1 };
	return start(tape, path, err) ? MOVE(tape) : NULL;
}

bool tape_publish(struct tape *tape, struct reel_error *err)
{
	return output_file_commit(&tape->file, err);
}

bool tape_is_at(const struct tape *tape, const char *path)
{
	struct stat own, named;

	if (lstat(path, &named) != 0)
		return errno != ENOENT;
	return fstat(tape->fd, &own) != 0 || same_inode(&own, &named);
}

void tape_free(struct tape *tape)
{
	if (!tape)
		return;
	container_free(tape->container);
	output_file_close(&tape->file);
	close_fd(&tape->fd);
	free(tape);
}

/* False if the mapping has no build-id to list. */
static bool describe_binary(const struct mmap_record *mmap, struct build_id_record *entry)
{
	char module[80];

	*entry = (struct build_id_record){ -1, PERF_RECORD_MISC_USER, mmap->build_id, mmap->path };
	if (mmap->pid != -1)
		return mmap->build_id.size && mmap->protection & PROT_EXEC;
	entry->cpumode = PERF_RECORD_MISC_KERNEL;
	if (starts_with(mmap->path, KERNEL_PATH)) {
		entry->path = KERNEL_PATH;
		return build_id_of_kernel(&entry->build_id);
	}
	snprintf(module, sizeof module, "%.*s", (int)strlen(mmap->path) - 2, mmap->path + 1);
	return build_id_of_module(module, &entry->build_id);
}

static bool list_build_ids(struct tape *tape, const struct buffer *sideband, struct reel_error *err)
{
	records_for (record, sideband->data, tape->options->lists_build_ids ? sideband->size : 0) {
		struct build_id_record entry;
		struct mmap_record mmap;

		if ((record.type == RECORD_MMAP || record.type == RECORD_MMAP2) &&
		    mmap_decode(&record, &mmap) && describe_binary(&mmap, &entry) &&
		    !container_add_build_id(tape->container, &entry, err))
			return false;
	}
	return true;
}

/* A block can be larger than a small disk. Compressed ones are small, and cannot be counted. */
static void write_what_fits(struct tape *tape, const struct parcel *parcel)
{
	struct cursor bytes = parcel_bytes(parcel);
	struct tally piece = { .first_time = parcel->tally.first_time,
			       .last_time = parcel->tally.last_time };
	struct reel_error again;
	size_t written = 0;

	records_for (record, bytes.data, bytes.size) {
		size_t end = record.offset + record.size;

		piece.samples += record.type == RECORD_SAMPLE;
		if (end - written < LAST_PIECES)
			continue;
		if (!container_append(tape->container, bytes.data + written, end - written, &again))
			return;
		tally_add(&tape->tally, &piece);
		piece.samples = 0;
		written = end;
	}
}

bool tape_write(struct tape *tape, const struct parcel *parcel, struct reel_error *err)
{
	struct cursor bytes = parcel_bytes(parcel);

	if (!list_build_ids(tape, &parcel->sideband, err) ||
	    !(parcel_is_aux(parcel) ? container_append_aux : container_append)(
		    tape->container, bytes.data, bytes.size, err)) {
		tape->has_failed = true;
		if (!tape->file.is_stream && !tape->options->level && !parcel_is_aux(parcel) &&
		    (err->errnum == ENOSPC || err->errnum == EDQUOT || err->errnum == EFBIG))
			write_what_fits(tape, parcel);
		return false;
	}
	tally_add(&tape->tally, &parcel->tally);
	return true;
}

bool tape_write_state(struct tape *tape, const struct buffer *sideband,
		      const struct buffer *records, struct reel_error *err)
{
	SCOPED(compressor_free) struct compressor compressor = { .level = tape->options->level };
	SCOPED_BUFFER plain = { 0 };
	SCOPED_BUFFER compressed = { 0 };
	const struct buffer *out = compressor.level ? &compressed : &plain;

	put_sideband(&plain, tape->options->preamble->layout, sideband->data, sideband->size);
	put_bytes(&plain, records->data, records->size);
	return buffer_check(sideband, err) && buffer_check(records, err) &&
	       buffer_check(&plain, err) &&
	       (!compressor.level ||
		compress_records(&compressor, plain.data, plain.size, &compressed, err)) &&
	       list_build_ids(tape, sideband, err) &&
	       container_append(tape->container, out->data, out->size, err);
}

/* `perf report` takes its total from these, which repeat what the LOST records have said. */
static bool write_loss_totals(struct tape *tape, const uint64_t *lost, struct reel_error *err)
{
	const struct layout *layout = tape->options->preamble->layout;
	SCOPED_BUFFER records = { 0 };

	for (size_t i = 0; i < layout->count; i++) {
		struct sample_id sample_id = layout_sample_id(layout, i);
		uint64_t count = lost ? lost[i] : i == 0 ? tape->tally.lost : 0;

		if (count)
			put_lost_record(&records, RECORD_LOST_SAMPLES, count, &sample_id);
	}
	return buffer_check(&records, err) &&
	       (!records.size ||
		container_append(tape->container, records.data, records.size, err));
}

bool tape_finish(struct tape *tape, const uint64_t *lost, struct reel_error *err)
{
	const struct tally *tally = &tape->tally;
	uint64_t span[] = { tally->first_time, tally->last_time };
	struct reel_error later;
	bool ok = write_loss_totals(tape, lost, err) &&
		  (!tally->last_time || tape->file.is_stream ||
		   container_add_feature(tape->container, FEATURE_SAMPLE_TIME, span, sizeof span,
					 err));

	if (tally->packed_bytes)
		container_set_ratio(tape->container, tally->original_bytes / tally->packed_bytes);
	return container_finish(tape->container, ok ? err : &later) && ok;
}
