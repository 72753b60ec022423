#include "analysis/wait_cause.h"

#include <stdio.h>

#define TIMER_EXPIRY "[timer]"

/* A kernel function whose name contains one of the words gives the meaning. */
static const struct {
	const char *meaning, *words;
} kernel_clues[] = {
	{ NULL, "" },
	{ TIMER_EXPIRY,
	  "hrtimer_wakeup process_timeout hrtimer_run call_timer_fn timerfd_tmrproc" },
	{ "futex", "futex" },
	{ "epoll", "ep_poll epoll_" },
	{ "poll", "do_select do_sys_poll do_poll core_sys_select" },
	{ "pipe", "pipe_read pipe_write pipe_wait fifo_open" },
	{ "socket", "sock_ sk_wait sk_stream inet_ unix_ tcp_ _recvfrom _recvmsg _sendto _accept" },
	{ "timer", "nanosleep timerfd_read msleep" },
	{ "child", "do_wait kernel_wait kernel_clone wait_for_vfork" },
	{ "page fault", "page_fault do_mem_abort handle_mm_fault" },
	{ "disk", "io_schedule folio_wait wait_on_page jbd2_ fsync balance_dirty submit_bio_wait" },
	{ "signal", "sigsuspend sigtimedwait sys_pause do_signal_stop signalfd_read" },
	{ "terminal", "tty_read tty_write" },
	{ "eventfd", "eventfd_read" },
	{ "io_uring", "io_cqring_wait" },
	{ "semaphore", "semtimedop" },
	{ "file lock", "sys_flock locks_lock fcntl_setlk" },
	{ "kernel lock", "mutex_lock rwsem_down" },
	{ "idle", "worker_thread smpboot_thread_fn" },
};

enum { CLUE_NONE, CLUE_TIMER_EXPIRY, CLUE_NO_SYMBOL = ARRAY_SIZE(kernel_clues) };

static size_t clue_in_name(const char *name)
{
	for (size_t clue = CLUE_TIMER_EXPIRY; clue < ARRAY_SIZE(kernel_clues); clue++)
		for (const char *word = kernel_clues[clue].words; *word; word += *word == ' ') {
			size_t size = strcspn(word, " ");

			if (memmem(name, strlen(name), word, size))
				return clue;
			word += size;
		}
	return CLUE_NONE;
}

const char *wait_reason_in(const char *function)
{
	size_t clue = clue_in_name(function);

	return clue > CLUE_TIMER_EXPIRY ? kernel_clues[clue].meaning : NULL;
}

static size_t clue_at(struct map *known, const struct process_scope *scope, uint64_t address)
{
	const union map_value *cached = map_find(known, address);
	const struct dso *kernel = scope->kernel_image;
	struct symbol symbol;

	if (cached)
		return cached->number;
	size_t clue = kernel && kernel->binary && binary_symbol(kernel->binary, address, &symbol)
			      ? clue_in_name(symbol.name)
			      : CLUE_NO_SYMBOL;
	union map_value *slot = map_insert(known, address);

	if (slot)
		slot->number = clue;
	return clue;
}

/* The kernel's frames follow the first word of the callchain, up to the next context. */
static size_t count_kernel_frames(const struct u64_array *chain)
{
	size_t count = 0;

	if (!chain->count || u64_at(chain, 0) != PERF_CONTEXT_KERNEL)
		return 0;
	while (count + 1 < chain->count && u64_at(chain, count + 1) < PERF_CONTEXT_MAX)
		count++;
	return count;
}

/* The outermost clue wins: a page fault may wait for the disk, and epoll for a timer. */
const char *find_wait_reason(struct map *known, const struct entry *leaving)
{
	const char *reason = "unknown";
	struct sample fields;

	if (leaving->record.type != RECORD_SAMPLE || !sample_decode(&leaving->record, &fields))
		return reason;
	for (size_t i = count_kernel_frames(&fields.callchain); i > 0; i--) {
		size_t clue = clue_at(known, leaving->scope, u64_at(&fields.callchain, i));

		if (clue > CLUE_TIMER_EXPIRY && clue != CLUE_NO_SYMBOL)
			return kernel_clues[clue].meaning;
		reason = clue == CLUE_NO_SYMBOL ? reason : "other";
	}
	return reason;
}

const char *name_waker(struct wait_causes *causes, struct map *known, const struct entry *waking,
		       const struct sample *fields, bool is_in_interrupt)
{
	const struct thread *thread = waking->thread;
	char name[64];

	if (!is_in_interrupt) {
		snprintf(name, sizeof name, "%.40s:%d", thread->is_named ? thread->comm : "",
			 thread->tid);
		return intern_string(&causes->wakers, name);
	}
	for (size_t i = count_kernel_frames(&fields->callchain); i > 0; i--)
		if (clue_at(known, waking->scope, u64_at(&fields->callchain, i)) ==
		    CLUE_TIMER_EXPIRY)
			return TIMER_EXPIRY;
	return "[interrupt]";
}

const struct wait_cause *wait_cause_get(struct wait_causes *causes, struct wait_cause wanted)
{
	uint32_t id = intern_add(&causes->causes, &wanted, sizeof wanted);

	return id == INTERN_NONE ? NULL : intern_bytes(&causes->causes, id);
}

void wait_causes_free(struct wait_causes *causes)
{
	intern_free(&causes->causes);
	intern_free(&causes->wakers);
}
