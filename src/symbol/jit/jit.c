#include "symbol/jit/jit.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/map.h"
#include "symbol/jit/code.h"
#include "symbol/jit/files.h"
#include "symbol/provider.h"
#include "symbol/registry.h"
#include "symbol/store/store_dir.h"

/* A map or a jitdump. It is read when a sample first needs it. */
struct jit_file {
	struct jit_file *older;
	char *path; /* NULL for the map */
	uint64_t announced;
	const struct jit_code *_Atomic code; /* owned by the cache */
};

struct jit {
	struct jit_table *table;
	int32_t pid;
	struct build_id copy_id; /* of the files in the store, if any; guarded by table->lock */
	struct jit_file map;
	struct jit_file *_Atomic newest_dump; /* written under table->lock, and read without it */
};

struct jit_table {
	struct binaries *binaries;
	bool is_monotonic;
	pthread_mutex_t lock;
	struct map processes; /* by pid */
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

struct jit_table *jit_table_new(struct binaries *binaries, bool is_monotonic,
				struct reel_error *err)
{
	struct jit_table *table = NEW(struct jit_table, err);

	if (table)
		*table = (struct jit_table){ .binaries = binaries,
					     .is_monotonic = is_monotonic,
					     .lock = PTHREAD_MUTEX_INITIALIZER };
	return table;
}

static void free_process(struct jit *jit)
{
	for (struct jit_file *dump = jit ? jit->newest_dump : NULL, *older; dump; dump = older) {
		older = dump->older;
		free(dump->path);
		free(dump);
	}
	free(jit);
}

void jit_table_free(struct jit_table *table)
{
	if (!table)
		return;
	map_for (entry, &table->processes)
		free_process(entry->value.pointer);
	map_free(&table->processes);
	free(table);
}

struct jit *jit_table_get(struct jit_table *table, int32_t pid, struct reel_error *err)
{
	GUARD(&table->lock);
	union map_value *entry = map_insert(&table->processes, (uint32_t)pid);

	if (!entry) {
		fail_no_memory(err);
		return NULL;
	}
	if (!entry->pointer && (entry->pointer = NEW(struct jit, err)))
		*(struct jit *)entry->pointer = (struct jit){ .table = table, .pid = pid };
	return entry->pointer;
}

bool jit_table_note_copy(struct jit_table *table, const char *path, const struct build_id *id,
			 struct reel_error *err)
{
	int32_t pid;

	if (!pid_of_jit_map(path, &pid))
		return true;
	struct jit *jit = jit_table_get(table, pid, err);
	if (!jit)
		return false;
	GUARD(&table->lock);
	jit->copy_id = *id;
	return true;
}

bool jit_announce_dump(struct jit *jit, const char *path, uint64_t time, struct reel_error *err)
{
	GUARD(&jit->table->lock);

	for (const struct jit_file *dump = jit->newest_dump; dump; dump = dump->older)
		if (strcmp(dump->path, path) == 0)
			return true;
	SCOPED_FREE char *copy = strdup(path);
	struct jit_file *dump = copy ? malloc(sizeof *dump) : NULL;
	if (!dump)
		return fail_no_memory(err);
	*dump = (struct jit_file){ .older = jit->newest_dump,
				   .path = MOVE(copy),
				   .announced = time };
	jit->newest_dump = dump;
	return true;
}

struct jit_request {
	const struct symbol_options *options;
	int32_t pid;
	struct build_id copy_id;
	const char *dump_path; /* NULL for the map */
};

/* Anyone may create a file in /tmp, so symbolic links are not followed. */
static int open_file(const struct jit_request *request)
{
	const char *symfs = request->options->symfs, *dump_path = request->dump_path;
	struct build_id id = jit_file_id(&request->copy_id, dump_path);
	SCOPED_CLOSE int root = symfs ? -1 : open_container_root(request->pid);
	char path[PATH_MAX];
	int fd = -1;

	if (root >= 0)
		fd = open_regular_in_root(
			root, dump_path ?: jit_map_path(namespace_pid(request->pid)).text);
	if (fd < 0 && !symfs)
		fd = store_open_entry(&id, STORE_JIT);
	if (fd >= 0)
		return fd;
	snprintf(path, sizeof path, "%s%s", symfs ?: "",
		 dump_path ?: jit_map_path(request->pid).text);
	return open_regular(AT_FDCWD, path, O_NOFOLLOW);
}

static void *load_code(const void *context)
{
	const struct jit_request *request = context;
	struct jit_code *code = calloc(1, sizeof *code);
	SCOPED_CLOSE int fd = open_file(request);

	if (!code)
		return NULL;
	if (!request->dump_path)
		read_jit_map(code, fd);
	else if (fd >= 0)
		read_jitdump(code, fd);
	else
		notify(&request->options->notices, NOTICE_WARNING,
		       "%.800s is missing, so the JIT code of process %d may have no symbols",
		       request->dump_path, request->pid);
	jit_code_index(code);
	return code;
}

static void free_code(void *code)
{
	jit_code_free(code);
	free(code);
}

static struct build_id copy_id_of(const struct jit *jit)
{
	GUARD(&jit->table->lock);

	return jit->copy_id;
}

/* Returns NULL when memory runs out. */
static const struct jit_code *code_of(const struct jit *jit, struct jit_file *file)
{
	static const struct shared_type type = { .load = load_code, .free = free_code };
	const struct jit_code *code = file->code;

	if (likely(code))
		return code;
	struct symbol_cache *cache = jit->table->binaries->cache;
	struct jit_request request = { .options = &cache->options,
				       .pid = jit->pid,
				       .copy_id = copy_id_of(jit),
				       .dump_path = file->path };
	SCOPED_BUFFER key = { 0 };

	put_u32(&key, request.pid);
	put_bytes(&key, &request.copy_id, sizeof request.copy_id);
	put_key_string(&key, request.dump_path);
	code = shared_get(cache, &type, &key, &request);
	file->code = code;
	return code;
}

/* Converts a time of the recording, not before the announcement, to the runtime's clock. A runtime
 * announces its dump as it creates it, so that moment is known on both clocks. */
static uint64_t runtime_time(const struct jit *jit, const struct jit_file *dump,
			     const struct jit_code *code, uint64_t time)
{
	if (jit->table->is_monotonic || !dump->announced || time == UINT64_MAX)
		return time;
	return code->created + MIN(time - dump->announced, UINT64_MAX - code->created);
}

static bool lookup(const struct sym_key *key, struct sym_result *result)
{
	struct jit *jit = key->jit;
	const struct jit_code *code;

	if (!jit)
		return false;
	for (struct jit_file *dump = jit->newest_dump; dump; dump = dump->older)
		if (dump->announced <= key->time && (code = code_of(jit, dump)) &&
		    jit_code_find(code, key->offset, runtime_time(jit, dump, code, key->time),
				  &result->symbol))
			return true;
	if ((code = code_of(jit, &jit->map)))
		jit_code_find(code, key->offset, key->time, &result->symbol);
	return true;
}

const struct symbol_provider jit_provider = { .name = "jit", .lookup = lookup };

bool jit_symbol(struct jit *jit, uint64_t address, uint64_t time, struct symbol *symbol)
{
	/* A sample with no time gets the last function at its address. */
	struct sym_key key = { .query = QUERY_SYMBOL,
			       .registry = jit->table->binaries,
			       .jit = jit,
			       .pid = jit->pid,
			       .offset = address,
			       .time = time ?: UINT64_MAX };

	return providers_find_symbol(&key, symbol);
}
