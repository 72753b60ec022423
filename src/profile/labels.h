/* Labels: everything that describes a sample apart from its stack, such as its thread or CPU. */
#pragma once

#include "base/intern.h"

/* The keys that recordings give. The user, or an imported profile, may add any others. */
#define LABEL_COMM "comm"
#define LABEL_CMDLINE "cmdline"
#define LABEL_CPU "cpu"
#define LABEL_PID "pid"
#define LABEL_TID "tid"
#define LABEL_STATE "state"   /* of a wait; a sample on a CPU has none */
#define LABEL_REASON "reason" /* what a thread blocked on, such as "futex" */
#define LABEL_WAKER "waker"
#define LABEL_TRACE "trace" /* a tracepoint's text */
#define LABEL_HOST "host"
#define LABEL_CGROUP "cgroup" /* its path, which gives the next three */
#define LABEL_CONTAINER "container"
#define LABEL_POD "pod"
#define LABEL_UNIT "unit"
/* Numbers of nanoseconds: on the recording's clock, and since 1970. */
#define LABEL_TIME "time"
#define LABEL_TOD "tod"

/* The values of LABEL_STATE. A thread is "blocked" if it is not known in which way. */
#define STATE_BLOCKED "blocked"
#define STATE_SLEEP "sleep"
#define STATE_DISK "disk"
#define STATE_RUNNABLE "runnable" /* it has been woken, and waits for a CPU */
#define STATE_PREEMPTED "preempted"

enum { MAX_LABELS = 64 };

struct label {
	const char *key;
	const char *string; /* NULL if the value is the number */
	int64_t number;
};

/* The labels that some samples of one event share, sorted by key. Sets are compared as bytes, so
 * their strings are interned. */
struct label_set {
	uint32_t event;
	uint32_t count;
	struct label labels[];
};

_Static_assert(sizeof(struct label) == 2 * sizeof(char *) + 8, "a label has no padding");

/* Numbers a set in `sets`. The labels are interned and sorted already. INTERN_NONE when memory runs
 * out. */
uint32_t label_set_intern(struct intern *sets, uint32_t event, const struct label *labels,
			  size_t count);

static inline const struct label_set *label_set_at(const struct intern *sets, uint32_t id)
{
	return intern_bytes(sets, id);
}

/* NULL if the set lacks the key. */
const struct label *label_find(const struct label_set *set, const char *key);

static inline const char *label_string(const struct label_set *set, const char *key,
				       const char *otherwise)
{
	const struct label *label = label_find(set, key);

	return label && label->string ? label->string : otherwise;
}

/* A pid, tid or CPU; -1 if there is none. */
static inline int32_t label_id(const struct label_set *set, const char *key)
{
	const struct label *label = label_find(set, key);

	return label && !label->string ? (int32_t)label->number : -1;
}

static inline bool label_set_is_wait(const struct label_set *set)
{
	return label_find(set, LABEL_STATE);
}

static inline bool label_set_has_state(const struct label_set *set, const char *state)
{
	return strcmp(label_string(set, LABEL_STATE, ""), state) == 0;
}

/* What views show for the samples of an imported profile that names no thread. */
static inline const char *label_comm(const struct label_set *set)
{
	return label_string(set, LABEL_COMM, "[unknown]");
}
