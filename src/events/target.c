#include "events/target.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "events/cpus.h"

DEFINE_SCOPED(close_dir, DIR, closedir)

static bool list_followed_cpus(struct event_target *target, struct reel_error *err)
{
	if (target->is_per_thread)
		return array_push(&target->followed, -1) || fail_no_memory(err);
	array_for (cpu, &target->online)
		if (!array_push(&target->followed, *cpu))
			return fail_no_memory(err);
	return target->kind == TARGET_CPUS || cpus_read("present", &target->followed, err);
}

static bool resolve_cpus(struct event_target *target, struct reel_error *err)
{
	const int_list *requested = &target->options->cpus;

	if (!cpus_read("online", &target->online, err) || !list_followed_cpus(target, err))
		return false;
	array_for (cpu, requested) {
		char online[256] = "the online ones";

		if (int_list_has(&target->online, *cpu))
			continue;
		read_line(AT_FDCWD, "/sys/devices/system/cpu/online", online, sizeof online);
		fail(err, REEL_INVALID, "CPU %d is not online", *cpu);
		return advise(err, "choose among %s", online);
	}
	array_for (cpu, requested->count ? requested : &target->followed)
		if (!array_push(&target->cpus, *cpu))
			return fail_no_memory(err);
	return true;
}

static bool resolve_user(struct event_target *target, struct reel_error *err)
{
	const char *name = target->options->user;
	struct passwd entry, *found = NULL;
	char storage[4096];
	uint64_t number;

	if (parse_number(name, 0, UINT32_MAX - 1, &number, err)) {
		target->uid = number;
	} else if (getpwnam_r(name, &entry, storage, sizeof storage, &found) == 0 && found) {
		target->uid = found->pw_uid;
	} else {
		fail(err, REEL_INVALID, "there is no user '%s'", name);
		return advise(err, "give a login name or a numeric uid");
	}
	return true;
}

bool find_cgroup_root(char root[PATH_MAX])
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct mntent mount;
	char storage[2 * PATH_MAX];

	*root = 0;
	while (mounts && getmntent_r(mounts, &mount, storage, sizeof storage))
		if (strcmp(mount.mnt_type, "cgroup") == 0
			    ? hasmntopt(&mount, "perf_event") != NULL
			    : strcmp(mount.mnt_type, "cgroup2") == 0 && !*root)
			snprintf(root, PATH_MAX, "%s", mount.mnt_dir);
	if (mounts)
		endmntent(mounts);
	return *root;
}

static bool open_cgroups(struct event_target *target, size_t event_count, struct reel_error *err)
{
	const char *names = target->options->cgroups;
	char root[PATH_MAX], path[2 * PATH_MAX];

	if (!find_cgroup_root(root)) {
		fail(err, REEL_UNSUPPORTED, "no cgroup filesystem is mounted");
		return advise(err, "mount -t cgroup2 none /sys/fs/cgroup");
	}
	do {
		int length = strcspn(names, ",");

		snprintf(path, sizeof path, "%s/%.*s", root, length, names);
		SCOPED_CLOSE int fd = length ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
		if (length && fd < 0) {
			fail_errno(err, "cannot open the cgroup %s", path);
			return advise(err, "name a directory under %s; see /proc/PID/cgroup", root);
		}
		if (!array_push(&target->cgroup_fds, fd))
			return fail_no_memory(err);
		move_fd(&fd);
		names += length;
	} while (*names++);
	if (target->cgroup_fds.count <= MAX(event_count, 1))
		return true;
	fail(err, REEL_INVALID, "there are more cgroups than events");
	return advise(err, "each cgroup pairs with one event: -e cpu-clock,cpu-clock -G one,two");
}

/* Returns the thread's pid, or 0 if there is no such thread. */
static int32_t tgid_of(int32_t tid)
{
	char path[32], status[512];

	snprintf(path, sizeof path, "/proc/%d/status", tid);
	const char *field =
		read_line(AT_FDCWD, path, status, sizeof status) ? strstr(status, "\nTgid:") : NULL;
	return field ? strtol(field + strlen("\nTgid:"), NULL, 10) : 0;
}

static bool check_exist(const int_list *ids, const char *noun, struct reel_error *err)
{
	array_for (id, ids) {
		if (tgid_of(*id))
			continue;
		fail_errnum(err, ESRCH, "cannot record %s %d", noun, *id);
		return advise(err, "it may have ended; 'ps -eL' lists what is running");
	}
	return true;
}

enum target_kind target_kind_of(const struct target_options *requested)
{
	if (requested->pids.count || requested->tids.count || requested->user)
		return TARGET_TASKS;
	return requested->all_cpus || requested->cpus.count || requested->cgroups ||
			       !requested->command
		       ? TARGET_CPUS
		       : TARGET_COMMAND;
}

bool target_resolve(struct event_target *target, const struct target_options *requested,
		    size_t event_count, const struct notices *notices, struct reel_error *err)
{
	*target = (struct event_target){ .options = requested, .kind = target_kind_of(requested) };
	bool has_tasks = target->kind == TARGET_TASKS;

	if (has_tasks && requested->cgroups) {
		fail(err, REEL_INVALID, "a cgroup cannot be combined with -p, -t or -u");
		return advise(err, "choose either the cgroup or the tasks");
	}
	if (has_tasks && requested->all_cpus)
		notify(notices, NOTICE_WARNING, "-p, -t and -u override -a");
	target->is_per_thread =
		requested->per_thread && target->kind != TARGET_CPUS && !requested->cpus.count;
	if (requested->per_thread && !target->is_per_thread)
		notify(notices, NOTICE_WARNING,
		       "--per-thread is ignored, because the target is CPUs or a cgroup");
	return resolve_cpus(target, err) && check_exist(&requested->pids, "process", err) &&
	       check_exist(&requested->tids, "thread", err) &&
	       (!requested->user || resolve_user(target, err)) &&
	       (!requested->cgroups || open_cgroups(target, event_count, err));
}

/* Returns the next directory entry whose name is a number, or 0 at the end. */
static int32_t next_pid(DIR *directory)
{
	for (struct dirent *entry; directory && (entry = readdir(directory));)
		if (isdigit((uint8_t)entry->d_name[0]))
			return strtol(entry->d_name, NULL, 10);
	return 0;
}

static bool add_process(task_list *tasks, int32_t pid, struct reel_error *err)
{
	char path[32];

	snprintf(path, sizeof path, "/proc/%d/task", pid);
	SCOPED(close_dir) DIR *threads = opendir(path);
	for (int32_t tid; (tid = next_pid(threads));)
		if (!array_push(tasks, (struct task_id){ .pid = pid, .tid = tid }))
			return fail_no_memory(err);
	return true;
}

static bool belongs_to(int32_t pid, uid_t uid)
{
	struct stat status;
	char path[32];

	snprintf(path, sizeof path, "/proc/%d", pid);
	return pid != getpid() && stat(path, &status) == 0 && status.st_uid == uid;
}

static bool add_all_processes(const struct event_target *target, task_list *tasks,
			      struct reel_error *err)
{
	SCOPED(close_dir) DIR *processes = opendir("/proc");

	if (!processes)
		return fail_errno(err, "cannot list /proc");
	for (int32_t pid; (pid = next_pid(processes));)
		if ((!target->options->user || belongs_to(pid, target->uid)) &&
		    !add_process(tasks, pid, err))
			return false;
	return true;
}

bool target_list_tasks(const struct event_target *target, task_list *tasks, struct reel_error *err)
{
	const struct target_options *requested = target->options;

	tasks->count = 0;
	array_for (pid, &requested->pids)
		if (!add_process(tasks, tgid_of(*pid), err))
			return false;
	array_for (pid, &target->descendants)
		if (!requested->user && !add_process(tasks, *pid, err))
			return false;
	array_for (tid, &requested->tids) {
		struct task_id task = { .pid = tgid_of(*tid), .tid = *tid };

		if (task.pid && !array_push(tasks, task))
			return fail_no_memory(err);
	}
	return !(requested->user || target->kind == TARGET_CPUS) ||
	       add_all_processes(target, tasks, err);
}

void target_free(struct event_target *target)
{
	array_for (fd, &target->cgroup_fds)
		close_fd(fd);
	array_free(&target->cgroup_fds);
	array_free(&target->descendants);
	array_free(&target->cpus);
	array_free(&target->followed);
	array_free(&target->online);
}
