#include "base/pipeline.h"

#include "base/system.h"

struct job_slot {
	void *job;
	bool worked;
};

struct worker {
	struct pipeline *pipeline;
	pthread_t thread;
};

struct pipeline {
	struct pipeline_options options;
	pthread_mutex_t lock;
	pthread_cond_t work_waits, delivery_waits, room_made;
	/* Running totals: released <= claimed <= submitted. Job n sits in slot n % depth. */
	uint64_t released, claimed, submitted;
	struct job_slot *slots;
	bool ending;
	struct reel_error failure;
	unsigned thread_count;
	struct worker threads[]; /* the workers, then any deliverer */
};

static struct job_slot *slot_of(struct pipeline *p, uint64_t job_number)
{
	return &p->slots[job_number % p->options.depth];
}

static bool is_stopped(const struct pipeline *p)
{
	return p->ending || p->failure.status != REEL_OK;
}

static void note_outcome(struct pipeline *p, bool ok, const struct reel_error *err)
{
	if (!ok && p->failure.status == REEL_OK)
		p->failure = *err;
}

/* Ends a locked section with the pipeline's state as its result. */
static bool unlock_with_outcome(struct pipeline *p, struct reel_error *err)
{
	bool ok = p->failure.status == REEL_OK;

	if (!ok)
		*err = p->failure;
	pthread_mutex_unlock(&p->lock);
	return ok;
}

/* A thread that is woken while the lock is held would at once sleep again, on the lock. */
static void unlock_and_signal(struct pipeline *p, pthread_cond_t *condition)
{
	pthread_mutex_unlock(&p->lock);
	pthread_cond_signal(condition);
}

static bool deliver(const struct pipeline_options *o, void *job, bool skip, struct reel_error *err)
{
	bool ok = skip || !o->deliver || o->deliver(o->context, job, err);

	if (o->release)
		o->release(o->context, job);
	return ok;
}

static void *run_worker(void *argument)
{
	struct worker *self = argument;
	struct pipeline *p = self->pipeline;
	unsigned number = self - p->threads;
	struct reel_error err;

	pthread_mutex_lock(&p->lock);
	while (p->claimed < p->submitted || !p->ending) {
		if (p->claimed == p->submitted) {
			pthread_cond_wait(&p->work_waits, &p->lock);
			continue;
		}
		struct job_slot *slot = slot_of(p, p->claimed++);
		bool skip = is_stopped(p);

		pthread_mutex_unlock(&p->lock);
		bool ok = skip || p->options.work(p->options.context, number, slot->job, &err);
		pthread_mutex_lock(&p->lock);
		note_outcome(p, ok, &err);
		slot->worked = true;
		if (slot == slot_of(p, p->released)) {
			unlock_and_signal(p, &p->delivery_waits);
			pthread_mutex_lock(&p->lock);
		}
	}
	pthread_mutex_unlock(&p->lock);
	return NULL;
}

/* The lock is held. */
static void free_oldest_slot(struct pipeline *p)
{
	slot_of(p, p->released++)->worked = false;
	/* A submitter woken for each free slot would spend its time going to sleep. */
	if (p->submitted - p->released <= p->options.depth / 2)
		pthread_cond_broadcast(&p->room_made);
}

static void *run_deliverer(void *argument)
{
	struct pipeline *p = ((struct worker *)argument)->pipeline;
	struct reel_error err;

	pthread_mutex_lock(&p->lock);
	while (p->released < p->submitted || !p->ending) {
		struct job_slot *slot = slot_of(p, p->released);

		if (!slot->worked) {
			pthread_cond_wait(&p->delivery_waits, &p->lock);
			continue;
		}
		bool skip = is_stopped(p);

		pthread_mutex_unlock(&p->lock);
		bool ok = deliver(&p->options, slot->job, skip, &err);
		pthread_mutex_lock(&p->lock);
		note_outcome(p, ok, &err);
		free_oldest_slot(p);
	}
	pthread_mutex_unlock(&p->lock);
	return NULL;
}

struct pipeline *pipeline_start(const struct pipeline_options *options, struct reel_error *err)
{
	unsigned workers = options->work ? options->workers : 0;
	unsigned threads = workers + !!options->workers;
	struct pipeline *p = allocate(1, sizeof *p + threads * sizeof *p->threads, err);

	if (!p)
		return NULL;
	*p = (struct pipeline){
		.options = *options,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.work_waits = PTHREAD_COND_INITIALIZER,
		.delivery_waits = PTHREAD_COND_INITIALIZER,
		.room_made = PTHREAD_COND_INITIALIZER,
	};
	p->options.depth = options->depth ?: options->workers * 2 + 2;
	p->slots = allocate(p->options.depth, sizeof *p->slots, err);
	bool ok = p->slots;
	for (unsigned i = 0; ok && i < threads; i++) {
		struct worker *worker = &p->threads[i];

		worker->pipeline = p;
		ok = thread_start(&worker->thread, i < workers ? "reel-work" : "reel-deliver",
				  i < workers ? run_worker : run_deliverer, worker, err);
		p->thread_count += ok;
	}
	if (ok)
		return p;
	pipeline_free(p);
	return NULL;
}

static void run_inline(struct pipeline *p, void *job, struct reel_error *err)
{
	const struct pipeline_options *o = &p->options;

	if (o->work && !is_stopped(p))
		note_outcome(p, o->work(o->context, 0, job, err), err);
	note_outcome(p, deliver(o, job, is_stopped(p), err), err);
}

bool pipeline_submit(struct pipeline *p, void *job, struct reel_error *err)
{
	pthread_mutex_lock(&p->lock);
	if (!p->options.workers) {
		run_inline(p, job, err);
		return unlock_with_outcome(p, err);
	}
	while (p->submitted - p->released == p->options.depth)
		pthread_cond_wait(&p->room_made, &p->lock);
	*slot_of(p, p->submitted++) = (struct job_slot){ .job = job, .worked = !p->options.work };
	unlock_and_signal(p, p->options.work ? &p->work_waits : &p->delivery_waits);
	return pipeline_check(p, err);
}

bool pipeline_drain(struct pipeline *p, struct reel_error *err)
{
	pthread_mutex_lock(&p->lock);
	for (uint64_t goal = p->submitted; p->released < goal;)
		pthread_cond_wait(&p->room_made, &p->lock);
	return unlock_with_outcome(p, err);
}

bool pipeline_check(struct pipeline *p, struct reel_error *err)
{
	pthread_mutex_lock(&p->lock);
	return unlock_with_outcome(p, err);
}

void pipeline_free(struct pipeline *p)
{
	if (!p)
		return;
	pthread_mutex_lock(&p->lock);
	p->ending = true;
	pthread_cond_broadcast(&p->work_waits);
	pthread_cond_signal(&p->delivery_waits);
	pthread_mutex_unlock(&p->lock);
	for (unsigned i = 0; i < p->thread_count; i++)
		pthread_join(p->threads[i].thread, NULL);
	while (p->released < p->submitted)
		deliver(&p->options, slot_of(p, p->released++)->job, true, NULL);
	free(p->slots);
	free(p);
}
