#include "capture/source/synthesize.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/dir_walk.h"
#include "base/file.h"
#include "base/kernel_names.h"
#include "capture/source/proc.h"
#include "symbol/kernel/kallsyms.h"

/* The size assumed when /proc/iomem hides the real one. It exceeds any ordinary kernel's text. */
#define ASSUMED_KERNEL_SIZE (64 * MIB)

static const char *const namespace_names[] = {
	[NET_NS_INDEX] = "net",	      [UTS_NS_INDEX] = "uts",	[IPC_NS_INDEX] = "ipc",
	[PID_NS_INDEX] = "pid",	      [USER_NS_INDEX] = "user", [MNT_NS_INDEX] = "mnt",
	[CGROUP_NS_INDEX] = "cgroup",
};

/* Splits off and returns the next line, or NULL at the end. */
static char *next_line(char **text)
{
	return *text && **text ? strsep(text, "\n") : NULL;
}

static char *read_text(const char *path, struct buffer *storage)
{
	storage->size = 0;
	return read_file(AT_FDCWD, path, storage) && *buffer_string(storage) ? (char *)storage->data
									     : NULL;
}

struct task_status {
	char state;
	int32_t parent;
};

static struct task_status status_of(int32_t pid, int32_t tid)
{
	char path[48], line[512];

	snprintf(path, sizeof path, "/proc/%d/task/%d/stat", pid, tid);
	/* The comm in parentheses may contain any character. The state and the ppid follow it. */
	const char *name_end =
		read_line(AT_FDCWD, path, line, sizeof line) ? strrchr(line, ')') : NULL;
	if (!name_end || strlen(name_end) <= 4)
		return (struct task_status){ 0 };
	return (struct task_status){ .state = name_end[2],
				     .parent = strtol(name_end + 4, NULL, 10) };
}

static void put_namespaces(struct buffer *out, const struct sample_id *sample_id)
{
	size_t start = record_begin(out, RECORD_NAMESPACES, 0);

	put_u32(out, sample_id->pid);
	put_u32(out, sample_id->tid);
	put_u64(out, ARRAY_SIZE(namespace_names));
	for (size_t i = 0; i < ARRAY_SIZE(namespace_names); i++) {
		struct stat status = { 0 };
		char path[64];

		snprintf(path, sizeof path, "/proc/%d/ns/%s", sample_id->tid, namespace_names[i]);
		stat(path, &status);
		put_u64(out, status.st_dev);
		put_u64(out, status.st_ino);
	}
	put_sample_id(out, sample_id);
	record_end(out, start);
}

static void put_thread(struct buffer *out, const struct sample_id *sample_id)
{
	int32_t pid = sample_id->pid, tid = sample_id->tid;
	char path[48], name[64];

	snprintf(path, sizeof path, "/proc/%d/task/%d/comm", pid, tid);
	if (!read_line(AT_FDCWD, path, name, sizeof name))
		return;
	int32_t parent = tid == pid ? status_of(pid, tid).parent : pid;

	name[15] = 0; /* TASK_COMM_LEN, as in the kernel's records */
	/* FORK_EXEC tells perf not to copy the parent's maps into this process. */
	put_task_record(
		out, RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC,
		&(struct task_record){
			.pid = pid, .parent_pid = parent, .tid = tid, .parent_tid = parent },
		sample_id);
	put_comm_record(out, &(struct comm_record){ .pid = pid, .tid = tid, .name = name },
			sample_id);
	if (sample_id->attr->namespaces)
		put_namespaces(out, sample_id);
}

struct mapping_writer {
	struct buffer *out;
	struct sample_id sample_id;
};

static void put_vma(void *context, const struct mmap_record *vma)
{
	struct mapping_writer *writer = context;

	if (vma->protection &
	    (writer->sample_id.attr->mmap_data ? PROT_EXEC | PROT_READ : PROT_EXEC))
		put_mmap_record(writer->out, vma, &writer->sample_id);
}

/* Reads the maps through the given thread, because a zombie leader's maps file is empty. */
static bool put_mappings(struct buffer *out, struct task_id task,
			 const struct perf_event_attr *attr)
{
	struct mapping_writer writer = {
		.out = out,
		.sample_id = { .attr = attr, .pid = task.pid, .tid = task.pid },
	};
	bool has_maps = proc_visit_maps(task, put_vma, &writer);

	out->failed |= !has_maps && errno == ENOMEM;
	return has_maps;
}

void put_running_tasks(struct buffer *out, const task_list *tasks,
		       const struct perf_event_attr *sideband)
{
	int32_t pid = -1;
	bool has_maps = false;

	array_for (task, tasks) {
		/* Readers attach a process's maps to its leader, so the leader is always
		 * synthesized. */
		if (task->pid != pid) {
			pid = task->pid;
			has_maps = false;
			put_thread(out,
				   &(struct sample_id){ .attr = sideband, .pid = pid, .tid = pid });
		}
		if (task->tid != pid)
			put_thread(out, &(struct sample_id){
						.attr = sideband, .pid = pid, .tid = task->tid });
		has_maps = has_maps || put_mappings(out, *task, sideband);
	}
}

static void put_switch(struct buffer *out, uint16_t misc, const struct sample_id *sample_id)
{
	size_t start = record_begin(out, RECORD_SWITCH, misc);

	put_sample_id(out, sample_id);
	record_end(out, start);
}

void put_offcpu_boundary(struct buffer *out, const struct sample_id *sample_id, bool is_start)
{
	char state = status_of(sample_id->pid, sample_id->tid).state;

	if (!state || strchr("ZX", state))
		return;
	if (is_start)
		put_switch(out, PERF_RECORD_MISC_SWITCH_OUT, sample_id);
	/* For a running thread, a zero-length wait shows that it has not been blocked so far. */
	if (!is_start || state == 'R')
		put_switch(out, 0, sample_id);
}

void put_workload_comm(struct buffer *out, int32_t pid, const struct perf_event_attr *sideband)
{
	struct sample_id sample_id = { .attr = sideband, .pid = pid, .tid = pid };

	put_comm_record(out, &(struct comm_record){ .pid = pid, .tid = pid, .name = "perf-exec" },
			&sample_id);
	if (sideband->namespaces)
		put_namespaces(out, &sample_id);
}

/* Reading all of kallsyms takes tens of milliseconds, but _text and _stext come early in it. */
static uint64_t kernel_start(const char **path)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	uint64_t start = 0;
	char line[512];

	*path = NULL;
	while (symbols && fgets(line, sizeof line, symbols)) {
		bool is_text = ends_with(line, " _text\n");

		if (*path && !is_text && strtoull(line, NULL, 16) != start)
			break;
		if (!is_text && !ends_with(line, " _stext\n"))
			continue;
		start = strtoull(line, NULL, 16);
		*path = is_text ? KERNEL_DSO_NAME "_text" : KERNEL_DSO_NAME "_stext";
		if (is_text || !start)
			break;
	}
	if (symbols)
		fclose(symbols);
	return start;
}

static uint64_t kernel_size(void)
{
	SCOPED_BUFFER storage = { 0 };
	char *text = read_text("/proc/iomem", &storage);
	uint64_t start = 0, end = 0;

	for (char *line; (line = next_line(&text));) {
		if (!strstr(line, ": Kernel "))
			continue;
		uint64_t first = take_proc_field(&line, 16);

		start = start ?: first;
		end = take_proc_field(&line, 16) + 1;
	}
	return start ? end - start : ASSUMED_KERNEL_SIZE;
}

static int compare_starts(const void *a, const void *b)
{
	const struct loaded_module *x = a, *y = b;

	return (x->start > y->start) - (x->start < y->start);
}

/* From Linux 6.4 a module is scattered. /proc/modules gives its text's address but the size of all
 * its parts, so each map must stop where the next begins. So must the kernel image's. */
static void put_modules(struct buffer *out, struct mmap_record *image,
			const struct sample_id *sample_id)
{
	ARRAY(struct loaded_module) modules = { 0 };
	SCOPED_BUFFER text = { 0 };
	struct loaded_module listed;
	char path[sizeof listed.name + 2];

	read_file(AT_FDCWD, "/proc/modules", &text);
	for (struct cursor c = cursor_over(text.data, text.size, false);
	     take_loaded_module(&c, &listed);)
		out->failed |= listed.start && !array_push(&modules, listed);
	array_sort(&modules, compare_starts);
	array_for (module, &modules) {
		struct mmap_record mmap = {
			.pid = -1, .start = module->start, .length = module->size, .path = path
		};

		if (module + 1 < modules.items + modules.count)
			mmap.length = MIN(mmap.length, module[1].start - mmap.start);
		if (mmap.start > image->start)
			image->length = MIN(image->length, mmap.start - image->start);
		snprintf(path, sizeof path, "[%s]", module->name);
		put_mmap_record(out, &mmap, sample_id);
	}
	array_free(&modules);
}

bool put_kernel_maps(struct buffer *out, const struct perf_event_attr *sideband)
{
	struct sample_id sample_id = { .attr = sideband };
	struct mmap_record image = { .pid = -1, .length = kernel_size() };
	SCOPED_BUFFER modules = { 0 };

	image.start = image.file_offset = kernel_start(&image.path);
	if (!image.start)
		return false;
	put_modules(&modules, &image, &sample_id);
	put_mmap_record(out, &image, &sample_id);
	put_bytes(out, modules.data, modules.size);
	out->failed |= modules.failed;
	return true;
}

struct cgroup_writer {
	struct buffer *out;
	struct sample_id sample_id;
	size_t root_length;
};

/* On a 64-bit kernel, a cgroup's id is the inode number of its directory. */
static enum walk_step put_cgroup(void *context, const struct dir_entry *entry,
				 UNUSED struct reel_error *err)
{
	const struct cgroup_writer *writer = context;
	struct cgroup_record cgroup = { entry->inode, entry->path + writer->root_length };

	if (entry->type == DT_DIR && !entry->errnum)
		put_cgroup_record(writer->out, &cgroup, &writer->sample_id);
	return WALK_ON;
}

bool put_cgroups(struct buffer *out, const struct perf_event_attr *sideband)
{
	struct cgroup_writer writer = { .out = out, .sample_id.attr = sideband };
	struct reel_error ignored;
	struct stat status;
	char root[PATH_MAX];

	if (!find_cgroup_root(root) || stat(root, &status) != 0)
		return false;
	writer.root_length = strlen(root);
	put_cgroup_record(out, &(struct cgroup_record){ status.st_ino, "/" }, &writer.sample_id);
	return dir_walk(root, put_cgroup, &writer, &ignored);
}
