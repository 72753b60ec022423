#include "symbol/jit/jit.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "symbol/embedded/writer.h"
#include "symbol/jit/code.h"
#include "symbol/jit/files.h"
#include "symbol/registry.h"
#include "symbol/store/store_dir.h"

/* A file is read when a sample first needs it. */
struct jit_file {
	char *path;
	uint64_t announced;
	bool is_read;
	struct jit_code code;
};

struct jit {
	const struct binaries *owner;
	int32_t pid;
	pthread_mutex_t lock;	 /* for what follows */
	struct build_id copy_id; /* under which the recorder kept the files, if it did */
	struct jit_file map;
	ARRAY(struct jit_file) dumps; /* in the order of their announcements */
};

bool path_holds_jit_code(const char *path)
{
	static const char *const starts[] = { "//anon",		"[anon",  "/memfd:", "/dev/zero",
					      "/anon_hugepage", "[heap]", "[stack",  "/SYSV" };

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (starts_with(path, starts[i]))
			return true;
	return false;
}

bool path_is_jitdump(const char *path)
{
	const char *name = strrchr(path, '/');

	return name && starts_with(name, "/jit-") && name[5] >= '0' && name[5] <= '9' &&
	       ends_with(name, ".dump");
}

struct jit *binaries_jit(struct binaries *binaries, int32_t pid, struct reel_error *err)
{
	GUARD(&binaries->lock);
	union map_value *entry = map_insert(&binaries->jits, (uint32_t)pid);

	if (!entry) {
		fail_no_memory(err);
		return NULL;
	}
	if (!entry->pointer && (entry->pointer = NEW(struct jit, err))) {
		struct jit *jit = entry->pointer;

		*jit = (struct jit){ .owner = binaries, .pid = pid };
		pthread_mutex_init(&jit->lock, NULL);
	}
	return entry->pointer;
}

void jit_free(struct jit *jit)
{
	if (!jit)
		return;
	array_for (dump, &jit->dumps) {
		jit_code_free(&dump->code);
		free(dump->path);
	}
	array_free(&jit->dumps);
	jit_code_free(&jit->map.code);
	pthread_mutex_destroy(&jit->lock);
	free(jit);
}

bool jit_announce_dump(struct jit *jit, const char *path, uint64_t time, struct reel_error *err)
{
	GUARD(&jit->lock);

	array_for (dump, &jit->dumps)
		if (strcmp(dump->path, path) == 0)
			return true;
	SCOPED_FREE char *copy = strdup(path);
	if (!copy || !array_reserve(&jit->dumps, jit->dumps.count + 1))
		return fail_no_memory(err);
	jit->dumps.items[jit->dumps.count++] =
		(struct jit_file){ .path = MOVE(copy), .announced = time };
	return true;
}

bool binaries_note_jit_copy(struct binaries *binaries, const char *path, const struct build_id *id,
			    struct reel_error *err)
{
	int32_t pid;

	if (!pid_of_jit_map(path, &pid))
		return true;
	struct jit *jit = binaries_jit(binaries, pid, err);
	if (!jit)
		return false;
	GUARD(&jit->lock);
	jit->copy_id = *id;
	return true;
}

/* A NULL path stands for the map. Anyone may have made a file in /tmp, so no link is followed. */
static int open_file(const struct jit *jit, const char *dump_path)
{
	const char *symfs = jit->owner->options.symfs;
	struct build_id id = jit_file_id(&jit->copy_id, dump_path);
	SCOPED_CLOSE int root = symfs ? -1 : open_container_root(jit->pid);
	char path[PATH_MAX];
	int fd = -1;

	if (root >= 0)
		fd = open_regular_in_root(
			root, dump_path ? dump_path : jit_map_path(namespace_pid(jit->pid)).text);
	if (fd < 0 && !symfs)
		fd = store_open_entry(&id, STORE_JIT);
	if (fd >= 0)
		return fd;
	snprintf(path, sizeof path, "%s%s", symfs ? symfs : "",
		 dump_path ? dump_path : jit_map_path(jit->pid).text);
	return open_regular(AT_FDCWD, path, O_NOFOLLOW);
}

static const struct jit_code *code_of(const struct jit *jit, struct jit_file *file)
{
	if (likely(file->is_read))
		return &file->code;

	SCOPED_CLOSE int fd = open_file(jit, file->path);
	if (!file->path)
		read_jit_map(&file->code, fd);
	else if (fd >= 0)
		read_jitdump(&file->code, fd,
			     jit->owner->options.is_monotonic ? 0 : file->announced);
	else
		notify(&jit->owner->options.notices, NOTICE_WARNING,
		       "%.800s is missing, so the JIT code of process %d may have no names",
		       file->path, jit->pid);
	jit_code_index(&file->code);
	file->is_read = true;
	return &file->code;
}

static bool look_up(struct jit *jit, uint64_t address, uint64_t time, struct symbol *symbol)
{
	GUARD(&jit->lock);

	for (size_t i = jit->dumps.count; i-- > 0;) {
		struct jit_file *dump = &jit->dumps.items[i];

		if (dump->announced <= time &&
		    jit_code_find(code_of(jit, dump), address, time, symbol))
			return true;
	}
	return jit_code_find(code_of(jit, &jit->map), address, time, symbol);
}

bool jit_symbol(struct jit *jit, uint64_t address, uint64_t time, struct symbol *symbol)
{
	/* Samples may have no time. */
	struct sym_key key = { .pid = jit->pid, .offset = address, .time = time ?: UINT64_MAX };
	struct sym_result answer = { .address = address };

	if (!embedded_find_symbol(jit->owner->answers, &key, &answer))
		look_up(jit, address, key.time, &answer.symbol);
	embedded_writer_add_symbol(jit->owner->journal, &key, &answer);
	if (answer.symbol.name)
		*symbol = answer.symbol;
	return answer.symbol.name;
}
