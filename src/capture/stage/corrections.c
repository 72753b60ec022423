#include "capture/stage/corrections.h"

#include "format/encode.h"

void put_correction(struct buffer *out, const struct correction *correction)
{
	size_t start = record_begin(out, RECORD_CORRECTION, 0);

	put_bytes(out, correction, sizeof *correction);
	put_padded_string(out, correction->mmap.path ?: "");
	record_end(out, start);
}

void put_exit_correction(struct buffer *out, int32_t pid, int32_t tid)
{
	put_correction(out, &(struct correction){ .kind = CORRECTION_EXIT,
						  .mmap = { .pid = pid, .tid = tid } });
}

bool correction_decode(const struct record *record, struct correction *correction)
{
	const uint8_t *body = record->bytes + RECORD_HEADER_SIZE;

	if (record->type != RECORD_CORRECTION)
		return false;
	memcpy(correction, body, sizeof *correction);
	correction->mmap.path = (const char *)body + sizeof *correction;
	return true;
}

bool correction_apply(struct process_table *table, const struct correction *correction,
		      struct reel_error *err)
{
	const struct mmap_record *mmap = &correction->mmap;
	struct mapped_file *file;

	switch (correction->kind) {
	case CORRECTION_UNMAP:
		return process_table_unmap(table, mmap->pid, mmap->start,
					   mmap->start + mmap->length, err);
	case CORRECTION_EXIT:
		process_table_exit(table, mmap->pid, mmap->tid, 0);
		break;
	case CORRECTION_BUILD_ID:
		if ((file = mapped_files_find(&table->files, MAPPED_USER, mmap)))
			file->build_id = correction->build_id;
		break;
	case CORRECTION_RMDIR:
		break;
	}
	return true;
}
