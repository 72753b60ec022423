#include "capture/stage/cmdlines.h"

#include <fcntl.h>
#include <stdio.h>

#include "capture/stage/record_layout.h"
#include "format/cmdline.h"
#include "format/encode.h"

/* The read takes the process's mmap_lock and may fault its pages in, so it can block. */
struct cmdline_job {
	struct io_job io;
	int32_t pid;
	ssize_t size;
	char path[sizeof CMDLINE_PREFIX + MAX_CMDLINE_SIZE + 1];
};

static void read_cmdline(struct io_job *io)
{
	struct cmdline_job *job = (struct cmdline_job *)io;
	char name[32], *text = stpcpy(job->path, CMDLINE_PREFIX);

	snprintf(name, sizeof name, "/proc/%d/cmdline", job->pid);
	SCOPED_CLOSE int fd = open(name, O_RDONLY | O_CLOEXEC);

	job->size = fd < 0 ? -1 : read(fd, text, MAX_CMDLINE_SIZE + 1);
	if (job->size > MAX_CMDLINE_SIZE)
		memcpy(text + (job->size = MAX_CMDLINE_SIZE) - 3, "...", sizeof "...");
	while (job->size > 0 && !text[job->size - 1])
		job->size--;
	for (ssize_t i = 0; i < job->size; i++)
		text[i] = text[i] ?: ' ';
}

static void free_cmdline_job(struct io_job *io)
{
	free(io);
}

/* The kernel reports an exec before it has set up the arguments. So each of the mappings that
 * follow is another chance to read them. */
void cmdline_watch_record(struct cmdline_watch *watch, const struct process *process,
			  const struct record *record, struct buffer *synthesized)
{
	if (!watch->pool || !process || process->cmdline || process->pid <= 0)
		return;
	watch->missed += record->type == RECORD_EXIT && !process->living && process->maps &&
			 !watch->cgroups->names;
	if ((record->type != RECORD_COMM && record->type != RECORD_MMAP2) ||
	    !cgroup_filter_admits(watch->cgroups, process->pid))
		return;
	struct cmdline_job *job = calloc(1, sizeof *job);
	struct perf_event_attr attr = { .sample_id_all = true, .sample_type = SIDEBAND_FIELDS };

	if ((synthesized->failed |= !job))
		return free(job);
	job->io = (struct io_job){ .run = read_cmdline, .free = free_cmdline_job };
	job->pid = process->pid;
	if (io_pool_run(watch->pool, &job->io) && job->size > 0) {
		struct mmap_record mmap = cmdline_mmap(job->pid, job->path);

		put_mmap_record(synthesized, &mmap,
				&(struct sample_id){ .attr = &attr,
						     .pid = mmap.pid,
						     .tid = mmap.tid,
						     .time = record->time });
	}
	io_job_put(&job->io);
}
