#include "symbol/jit/watch.h"

#include <fcntl.h>
#include <sys/random.h>

#include "base/file.h"
#include "symbol/jit/jit.h"

enum { MAX_DUMPS = 16 };

struct open_dump {
	int fd;
	char *path;
};

struct jit_process {
	struct build_id id; /* random */
	struct jit_map_path map_path;
	/* Some runtimes write their map only on exit, so its directory is kept open too. */
	int directory, map;
	size_t dump_count;
	struct open_dump dumps[MAX_DUMPS];
};

static struct jit_process *start_watching(int root, int32_t pid)
{
	struct jit_process *process = calloc(1, sizeof *process);
	struct build_id id = { .size = sizeof id.bytes };

	if (!process || getrandom(id.bytes, id.size, GRND_NONBLOCK) != id.size) {
		free(process);
		return NULL;
	}
	*process = (struct jit_process){
		.id = id,
		.map_path = jit_map_path(namespace_pid(pid)),
		.directory = open_path_in_root(root, "/tmp", O_DIRECTORY),
		.map = -1,
	};
	return process;
}

/* Opens the file now at that path. If there is none, the old, unlinked one stays open. */
static void reopen_map(struct jit_process *process)
{
	int fd = open_regular(process->directory, strrchr(process->map_path.text, '/') + 1,
			      O_NOFOLLOW);

	if (fd >= 0) {
		close_fd(&process->map);
		process->map = fd;
	}
}

static void open_dump(struct jit_process *process, int root, const char *path)
{
	for (size_t i = 0; i < process->dump_count; i++)
		if (strcmp(process->dumps[i].path, path) == 0)
			return;
	SCOPED_CLOSE int fd = open_regular_in_root(root, path);
	SCOPED_FREE char *copy = strdup(path);
	if (fd >= 0 && copy && process->dump_count < MAX_DUMPS)
		process->dumps[process->dump_count++] =
			(struct open_dump){ .fd = move_fd(&fd), .path = MOVE(copy) };
}

bool jit_watch_mapping(struct jit_watch *watch, int32_t pid, const char *path, struct build_id *id)
{
	bool is_dump = path_is_jitdump(path);

	if (!watch->store || (!is_dump && !path_holds_jit_code(path)))
		return false;
	/* A process outside any container gets a NULL entry, so that it is checked only once. */
	bool is_new = !map_find(&watch->processes, (uint32_t)pid);
	union map_value *entry = map_insert(&watch->processes, (uint32_t)pid);
	if (!entry)
		return false;
	SCOPED_CLOSE int root =
		is_new || (is_dump && entry->pointer) ? open_container_root(pid) : -1;
	if (is_new && root >= 0)
		entry->pointer = start_watching(root, pid);

	struct jit_process *process = entry->pointer;
	if (!process)
		return false;
	if (process->map < 0)
		reopen_map(process);
	if (is_dump)
		open_dump(process, root, path);
	*id = process->id;
	return is_new;
}

static void copy_jit_files(struct store *store, struct jit_process *process)
{
	reopen_map(process);
	if (process->map >= 0)
		store_keep_jit(store, process->map, &process->id, process->map_path.text);
	for (size_t i = 0; i < process->dump_count; i++) {
		const struct open_dump *dump = &process->dumps[i];
		struct build_id id = jit_file_id(&process->id, dump->path);

		store_keep_jit(store, dump->fd, &id, dump->path);
	}
}

static void stop_watching(struct store *store, struct jit_process *process)
{
	if (!process)
		return;
	copy_jit_files(store, process);
	for (size_t i = 0; i < process->dump_count; i++) {
		close_fd(&process->dumps[i].fd);
		free(process->dumps[i].path);
	}
	close_fd(&process->directory);
	close_fd(&process->map);
	free(process);
}

void jit_watch_exit(struct jit_watch *watch, int32_t pid)
{
	stop_watching(watch->store, map_pointer(&watch->processes, (uint32_t)pid));
	map_remove(&watch->processes, (uint32_t)pid);
}

void jit_watch_flush(struct jit_watch *watch)
{
	map_for (entry, &watch->processes)
		if (entry->value.pointer)
			copy_jit_files(watch->store, entry->value.pointer);
}

void jit_watch_free(struct jit_watch *watch)
{
	map_for (entry, &watch->processes)
		stop_watching(watch->store, entry->value.pointer);
	map_free(&watch->processes);
}
