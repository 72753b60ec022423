#include "capture/stage/cgroup_audit.h"

#include "base/system.h"
#include "capture/source/synthesize.h"
#include "capture/stage/corrections.h"

#define MIN_INTERVAL_NS (2 * NS_PER_SECOND)

/* An audit waits for this many new cgroups, and for half as many as it would have to read. So its
 * cost is linear in the number of records, and the dead never much outnumber the living. */
enum { MIN_ADDITIONS = 32 };

struct cgroup_job {
	struct io_job io;
	const struct perf_event_attr *sideband;
	struct map unseen; /* the ids that were known at its start, until they are found */
	struct buffer records;
};

static void read_hierarchy(struct io_job *io)
{
	struct cgroup_job *job = (struct cgroup_job *)io;

	job->records.failed |= !put_cgroups(&job->records, job->sideband);
}

static void free_job(struct io_job *io)
{
	struct cgroup_job *job = (struct cgroup_job *)io;

	map_free(&job->unseen);
	buffer_free(&job->records);
	free(job);
}

bool cgroup_audit_add(struct cgroup_audit *audit, const struct record *record)
{
	struct cgroup_record cgroup;

	audit->additions++;
	return !cgroup_decode(record, &cgroup) || map_insert(&audit->known, cgroup.id);
}

static bool is_due(const struct cgroup_audit *audit, uint64_t now)
{
	const struct planned_event *reporter = plan_cgroup_reporter(audit->plan);

	/* A task's event reports only the cgroups that the task itself makes. */
	return reporter && now >= audit->next_audit &&
	       (audit->has_missed || !reporter->is_cpu_wide ||
		audit->additions >= MIN_ADDITIONS + audit->known.count / 2);
}

static bool start_job(struct cgroup_audit *audit, struct reel_error *err)
{
	struct cgroup_job *job = NEW(struct cgroup_job, err);

	if (!job)
		return false;
	job->io = (struct io_job){ .run = read_hierarchy, .free = free_job };
	job->sideband = &audit->plan->events.items[audit->plan->sideband].attr;
	map_for (entry, &audit->known)
		if (!map_insert(&job->unseen, entry->key)) {
			free_job(&job->io);
			return fail_no_memory(err);
		}
	audit->additions = 0;
	audit->has_missed = false;
	io_pool_submit(audit->pool, &job->io);
	audit->job = job;
	return true;
}

static void compare(struct cgroup_audit *audit, struct buffer *corrections, struct buffer *restored)
{
	struct cgroup_job *job = audit->job;
	struct cgroup_record cgroup;

	records_for (record, job->records.data, job->records.size) {
		cgroup_decode(&record, &cgroup);
		map_remove(&job->unseen, cgroup.id);
		if (!map_find(&audit->known, cgroup.id))
			put_bytes(restored, record.bytes, record.size);
	}
	map_for (entry, &job->unseen) {
		map_remove(&audit->known, entry->key);
		put_correction(corrections, &(struct correction){ .kind = CORRECTION_RMDIR,
								  .cgroup = entry->key });
	}
	map_shrink(&audit->known);
}

bool cgroup_audit_advance(struct cgroup_audit *audit, struct buffer *corrections,
			  struct buffer *restored, struct reel_error *err)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (!audit->job)
		return !is_due(audit, now) || start_job(audit, err);
	if (!audit->job->io.is_done)
		return true;
	if (!audit->job->records.failed)
		compare(audit, corrections, restored);
	io_job_put(&MOVE(audit->job)->io);
	audit->next_audit = now + MIN_INTERVAL_NS;
	return buffer_check(corrections, err);
}

void cgroup_audit_free(struct cgroup_audit *audit)
{
	if (audit->job)
		io_job_put(&MOVE(audit->job)->io);
	map_free(&audit->known);
}
