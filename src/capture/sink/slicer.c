#include "capture/sink/slicer.h"

#include <sys/mman.h>

#include "base/file.h"
#include "base/system.h"

/* A slice ends at one of the recorder's ticks, which may come this much before it is due. */
#define TICK_SLACK_NS (250 * NS_PER_MS)

void slicer_init(struct live_slicer *slicer, const struct slice_options *options,
		 const struct data_file_options *file_options, const struct record_layout *layout)
{
	/* The first slice is short, so that there is soon something to see. */
	*slicer = (struct live_slicer){ .options = options,
					.file_options = file_options,
					.due_ns = clock_ns(CLOCK_MONOTONIC) + TICK_SLACK_NS };
	rotation_state_init(&slicer->state, layout);
}

static bool begin_slice(struct live_slicer *slicer, struct reel_error *err)
{
	SCOPED_CLOSE int fd = memfd_create("slice", MFD_CLOEXEC);
	SCOPED_BUFFER sideband = { 0 };
	SCOPED_BUFFER records = { 0 };

	if (fd < 0)
		return fail_errno(err, "cannot keep the samples in memory");
	rotation_state_synthesize(&slicer->state, &sideband, &records);
	return (slicer->file = data_file_open(slicer->file_options, fd_path(fd).text, err)) &&
	       data_file_write_state(slicer->file, &sideband, &records, err);
}

bool slicer_write(struct live_slicer *slicer, const struct record_chunk *chunk,
		  struct reel_error *err)
{
	if ((!slicer->file && !begin_slice(slicer, err)) ||
	    !data_file_write(slicer->file, chunk, err) ||
	    !rotation_state_update(&slicer->state, chunk, err))
		return false;
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (chunk->end != ROUND_IS_LAST && (chunk->end < ROUND_IS_DUE || now < slicer->due_ns))
		return true;
	SCOPED(free_data_file) struct data_file *file = MOVE(slicer->file);

	slicer->due_ns = now + slicer->options->interval_ns - TICK_SLACK_NS;
	/* Not data_file_finish, which would make the dumps forget their clock anchors. */
	return container_finish(file->container, err) &&
	       slicer->options->take(slicer->options->context, move_fd(&file->fd), err);
}

void slicer_free(struct live_slicer *slicer)
{
	data_file_free(slicer->file);
	rotation_state_free(&slicer->state);
}
