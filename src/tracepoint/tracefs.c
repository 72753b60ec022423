#include "tracepoint/tracefs.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "base/dir_list.h"
#include "base/file.h"
#include "base/map.h"

#define DEFAULT_MOUNT "/sys/kernel/tracing"

/* From linux/mount.h, which cannot be included beside sys/mount.h before glibc 2.37. */
enum { MOUNT_API_CLOEXEC = 1, MOUNT_API_CREATE = 6 };

static int open_events_under(int dir, const char *root)
{
	char path[PATH_MAX];

	snprintf(path, sizeof path, "%s/events", root);
	return openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int open_listed_mount(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char line[2 * PATH_MAX], root[PATH_MAX];
	struct mntent entry;
	int events = -1;

	while (mounts && events < 0 && getmntent_r(mounts, &entry, line, sizeof line)) {
		bool is_debugfs = strcmp(entry.mnt_type, "debugfs") == 0;

		snprintf(root, sizeof root, "%s%s", entry.mnt_dir, is_debugfs ? "/tracing" : "");
		if (is_debugfs || strcmp(entry.mnt_type, "tracefs") == 0)
			events = open_events_under(AT_FDCWD, root);
	}
	if (mounts)
		endmntent(mounts);
	return events;
}

/* Returns an fd for a detached tracefs mount. Requires Linux 5.2. */
static int mount_detached(void)
{
	SCOPED_CLOSE int context = syscall(SYS_fsopen, "tracefs", MOUNT_API_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, MOUNT_API_CREATE, NULL, NULL, 0) != 0)
		return -1;
	return syscall(SYS_fsmount, context, MOUNT_API_CLOEXEC, 0);
}

static int open_other_mount(void)
{
	int events = open_listed_mount();

	if (events >= 0)
		return events;
	SCOPED_CLOSE int root = mount_detached();
	if (root >= 0)
		return open_events_under(root, ".");
	if (mount("nodev", DEFAULT_MOUNT, "tracefs", 0, NULL) != 0)
		return -1;
	return open_events_under(AT_FDCWD, DEFAULT_MOUNT);
}

static bool fail_unreadable(struct reel_error *err, int errnum, const char *what)
{
	fail_errnum(err, errnum, "cannot read %s", what);
	if (errnum == EACCES || errnum == EPERM)
		advise(err,
		       "tracepoints need privilege: run as root, or give your group access with "
		       "'sudo mount -o remount,mode=750,gid=GID " DEFAULT_MOUNT "'");
	return false;
}

int tracefs_open(const char *path, struct reel_error *err)
{
	int events = open_events_under(AT_FDCWD, path ? path : DEFAULT_MOUNT);
	int errnum = errno;

	if (events < 0 && !path)
		events = open_other_mount();
	if (events >= 0)
		return events;
	if (path || errnum != ENOENT) {
		fail_unreadable(err, errnum, path ? path : "the tracepoints in " DEFAULT_MOUNT);
	} else if (errno == EPERM || errno == EACCES) {
		fail_errno(err, "tracefs, which lists the tracepoints, cannot be mounted");
		advise(err, "tracepoints need privilege: run as root; in a container, share the "
			    "host's " DEFAULT_MOUNT);
	} else {
		fail(err, REEL_UNSUPPORTED, "this kernel has no tracepoints");
		advise(err, "use a kernel built with CONFIG_EVENT_TRACING");
	}
	return -1;
}

/* A name without wildcards matches only itself, which avoids reading a large directory. */
static bool read_candidates(struct dir_list *found, int dir, const char *path, const char *glob,
			    struct reel_error *err)
{
	if (!strpbrk(glob, "*?[\\"))
		return array_push(&found->names, glob) || fail_no_memory(err);
	return dir_list_read(found, dir, path) || errno == ENOENT || errno == ENOTDIR ||
	       errno == ENAMETOOLONG || fail_unreadable(err, errno, "the list of tracepoints");
}

static bool visit_if_present(int tracefs, const char *system, const char *event,
			     tracefs_visitor *visit, void *context, struct reel_error *err)
{
	char path[PATH_MAX], name[PATH_MAX];
	int64_t id;

	snprintf(path, sizeof path, "./%s/%s/id", system, event);
	snprintf(name, sizeof name, "%s:%s", system, event);
	if (read_number(tracefs, path, &id))
		return visit(context, &(struct tracefs_event){ .id = id, .name = name }, err);
	return errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG ||
	       fail_unreadable(err, errno, name);
}

bool tracefs_find(int tracefs, const char *system, const char *event, tracefs_visitor *visit,
		  void *context, struct reel_error *err)
{
	SCOPED_DIR_LIST systems = { 0 };

	if (!read_candidates(&systems, tracefs, ".", system, err))
		return false;
	array_for (group, &systems.names) {
		SCOPED_DIR_LIST events = { 0 };

		if (fnmatch(system, *group, 0) != 0)
			continue;
		if (!read_candidates(&events, tracefs, *group, event, err))
			return false;
		array_for (name, &events.names)
			if (fnmatch(event, *name, 0) == 0 &&
			    !visit_if_present(tracefs, *group, *name, visit, context, err))
				return false;
	}
	return true;
}

/* The events whose formats go into tracing data. */
struct event_selection {
	struct map names; /* by id; NULL while unknown */
	struct dir_list found;
};

static void selection_free(struct event_selection *selection)
{
	map_free(&selection->names);
	dir_list_free(&selection->found);
}

static bool name_if_selected(void *context, const struct tracefs_event *event,
			     struct reel_error *err)
{
	struct event_selection *selection = context;
	union map_value *name = map_find(&selection->names, event->id);

	if (!name || name->pointer)
		return true;
	name->pointer = arena_strdup(&selection->found.strings, event->name);
	return (name->pointer && array_push(&selection->found.names, name->pointer)) ||
	       fail_no_memory(err);
}

static int compare_strings(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Stores the distinct names in selection->found, grouped by system. */
static bool select_events(struct event_selection *selection, int tracefs,
			  const struct tracefs_event *events, size_t count, struct reel_error *err)
{
	for (size_t i = 0; i < count; i++) {
		if (!map_insert(&selection->names, events[i].id))
			return fail_no_memory(err);
		if (events[i].name && !name_if_selected(selection, &events[i], err))
			return false;
	}
	if (selection->found.names.count < selection->names.count &&
	    !tracefs_find(tracefs, "*", "*", name_if_selected, selection, err))
		return false;
	map_for (entry, &selection->names)
		if (!entry->value.pointer)
			return fail(err, REEL_UNSUPPORTED,
				    "this kernel has no tracepoint with id %" PRIu64, entry->key);
	array_sort(&selection->found.names, compare_strings);
	return true;
}

/* Appends a file's length as 4 or 8 bytes, and then its contents. */
static bool put_sized_file(struct buffer *b, size_t width, int tracefs, const char *path)
{
	SCOPED_BUFFER text = { 0 };
	bool was_read = read_file(tracefs, path, &text);

	if (width == 4)
		put_u32(b, text.size);
	else
		put_u64(b, text.size);
	put_bytes(b, text.data, text.size);
	return was_read;
}

static bool put_formats(struct buffer *b, int tracefs, const char *const *names, size_t count,
			struct reel_error *err)
{
	put_u32(b, count);
	for (size_t i = 0; i < count; i++) {
		int system_length = strcspn(names[i], ":");
		char path[PATH_MAX];

		snprintf(path, sizeof path, "%.*s/%s/format", system_length, names[i],
			 names[i] + system_length + 1);
		if (!put_sized_file(b, 8, tracefs, path))
			return fail_unreadable(err, errno, path);
	}
	return true;
}

/* The formats of the `ftrace` system come first, in a section of their own. */
static bool put_systems(struct buffer *b, int tracefs, const char *const *names, size_t count,
			struct reel_error *err)
{
	SCOPED_BUFFER others = { .swap = b->swap };
	size_t other_count = 0, ftrace_start = 0, ftrace_count = 0;

	for (size_t start = 0, end = 0; start < count; start = end) {
		size_t length = strcspn(names[start], ":");

		while (end < count && strncmp(names[start], names[end], length + 1) == 0)
			end++;
		if (starts_with(names[start], "ftrace:")) {
			ftrace_start = start;
			ftrace_count = end - start;
			continue;
		}
		other_count++;
		put_bytes(&others, names[start], length);
		put_u8(&others, 0);
		if (!put_formats(&others, tracefs, names + start, end - start, err))
			return false;
	}
	if (!put_formats(b, tracefs, ftrace_count ? names + ftrace_start : NULL, ftrace_count, err))
		return false;
	put_u32(b, other_count);
	put_bytes(b, others.data, others.size);
	return buffer_check(&others, err);
}

bool put_tracing_data(struct buffer *b, const struct tracefs_event *events, size_t count,
		      const char *tracefs_path, struct reel_error *err)
{
	static const char magic[] = "\x17\x08\x44tracing0.6";
	static const char *const headers[] = { "header_page", "header_event" };
	SCOPED_CLOSE int tracefs = tracefs_open(tracefs_path, err);
	SCOPED(selection_free) struct event_selection selection = { 0 };

	if (tracefs < 0 || !select_events(&selection, tracefs, events, count, err))
		return false;
	put_bytes(b, magic, sizeof magic);
	put_u8(b, (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__) != b->swap);
	put_u8(b, sizeof(long));
	put_u32(b, sysconf(_SC_PAGESIZE));
	for (size_t i = 0; i < ARRAY_SIZE(headers); i++) {
		put_bytes(b, headers[i], strlen(headers[i]) + 1);
		if (!put_sized_file(b, 8, tracefs, headers[i]))
			return fail_unreadable(err, errno, headers[i]);
	}
	if (!put_systems(b, tracefs, selection.found.names.items, selection.found.names.count, err))
		return false;
	put_u32(b, 0); /* kallsyms, which perf stopped storing here */
	/* This file is optional: without it, a few fields print as addresses. */
	put_sized_file(b, 4, tracefs, "../printk_formats");
	put_u64(b, 0); /* saved_cmdlines, which COMM records replace */
	return buffer_check(b, err);
}
