#include "symbol/jit/jit.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/map.h"
#include "base/system.h"
#include "symbol/jit/files.h"
#include "symbol/jit/follow.h"
#include "symbol/provider.h"
#include "symbol/registry.h"
#include "symbol/store/store_dir.h"

/* How long a file is trusted not to have grown: when it covers an address, and when it does not. */
#define TRUST_HIT_NS NS_PER_SECOND
#define TRUST_MISS_NS (10 * NS_PER_MS)

/* A map or a jitdump. It is read when a sample first needs it. */
struct jit_file {
	struct jit_file *older;
	char *path; /* NULL for the map */
	uint64_t announced;
	struct jit_follower *_Atomic follower; /* owned by the cache */
};

struct jit {
	struct jit_table *table;
	int32_t pid;
	struct build_id copy_id; /* of the files in the store, if any; guarded by table->lock */
	atomic_int runtime;	 /* 1 + enum jit_runtime, or 0 until it is known */
	atomic_bool has_warned;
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

/* A file as the cache keeps it, which is for longer than any process. */
struct cached_jit_file {
	struct jit_follower *follower;
	struct jit_request request;
	char dump_path[];
};

static void *new_cached_file(const void *context)
{
	const struct jit_request *request = context;
	size_t size = request->dump_path ? strlen(request->dump_path) + 1 : 0;
	SCOPED_FREE struct cached_jit_file *file = malloc(sizeof *file + size);

	if (!file || !(file->follower = jit_follower_new()))
		return NULL;
	file->request = *request;
	if (size)
		file->request.dump_path = memcpy(file->dump_path, request->dump_path, size);
	return MOVE(file);
}

static void free_cached_file(void *object)
{
	struct cached_jit_file *file = object;

	jit_follower_free(file->follower);
	free(file);
}

static const struct shared_type cached_file_type = { .load = new_cached_file,
						     .free = free_cached_file };

static struct build_id copy_id_of(const struct jit *jit)
{
	GUARD(&jit->table->lock);

	return jit->copy_id;
}

static struct jit_request request_for(const struct jit *jit, const struct jit_file *file)
{
	return (struct jit_request){ .options = &jit->table->binaries->cache->options,
				     .pid = jit->pid,
				     .copy_id = copy_id_of(jit),
				     .dump_path = file->path };
}

/* Returns NULL when memory runs out. */
static struct jit_follower *shared_follower(const struct jit *jit, const struct jit_file *file)
{
	struct jit_request request = request_for(jit, file);
	SCOPED_BUFFER key = { 0 };

	put_u32(&key, request.pid);
	put_bytes(&key, &request.copy_id, sizeof request.copy_id);
	put_key_string(&key, request.dump_path);
	struct cached_jit_file *cached =
		shared_get(jit->table->binaries->cache, &cached_file_type, &key, &request);

	return cached ? cached->follower : NULL;
}

static bool is_due(const struct jit_follower *follower, uint64_t trust_ns)
{
	return !trust_ns || clock_ns(CLOCK_MONOTONIC_COARSE) >= follower->checked_at + trust_ns;
}

static void check_file(const struct jit *jit, const struct jit_file *file,
		       struct jit_follower *follower, uint64_t trust_ns)
{
	struct jit_request request = request_for(jit, file);
	GUARD(&follower->lock);

	if (!is_due(follower, trust_ns))
		return;
	SCOPED_CLOSE int fd = open_file(&request);

	if (fd < 0 && file->path && !follower->checked_at)
		notify(&request.options->notices, NOTICE_WARNING,
		       "%.800s is missing, so the JIT code of process %d may have no symbols",
		       file->path, jit->pid);
	jit_follower_update(follower, fd, file->path);
	follower->checked_at = clock_ns(CLOCK_MONOTONIC_COARSE);
}

/* Returns the file's contents as of at most `trust_ns` ago, or NULL. Each input checks it at least
 * once, because the cache may be older than the input. */
static const struct jit_code *code_of(const struct jit *jit, struct jit_file *file,
				      uint64_t trust_ns)
{
	struct jit_follower *follower = file->follower;

	if (unlikely(!follower)) {
		if (!(follower = shared_follower(jit, file)))
			return NULL;
		check_file(jit, file, follower, 0);
		file->follower = follower;
	} else if (unlikely(is_due(follower, trust_ns))) {
		check_file(jit, file, follower, trust_ns);
	}
	return follower->code;
}

struct jit_match {
	const struct jit_code *code;
	const struct jit_function *function; /* NULL if there is no match */
};

static struct jit_match find_in_dumps(struct jit *jit, uint64_t address, uint64_t time,
				      uint64_t trust_ns)
{
	struct jit_match match = { 0 };

	for (struct jit_file *dump = jit->newest_dump; dump && !match.function;
	     dump = dump->older) {
		uint64_t announced = jit->table->is_monotonic ? 0 : dump->announced;

		if (dump->announced <= time && (match.code = code_of(jit, dump, trust_ns)))
			match.function = jit_code_find(
				match.code, address,
				jitdump_time(match.code->end.created, announced, time));
	}
	return match;
}

static struct jit_match find_in_files(struct jit *jit, uint64_t address, uint64_t time,
				      uint64_t trust_ns)
{
	struct jit_match match = find_in_dumps(jit, address, time, trust_ns);

	if (!match.function) {
		match.code = code_of(jit, &jit->map, trust_ns);
		match.function = jit_code_find(match.code, address, time);
	}
	return match;
}

static bool lookup(const struct sym_key *key, struct sym_result *result)
{
	if (!key->jit)
		return false;
	struct jit_match match = find_in_files(key->jit, key->offset, key->time, TRUST_HIT_NS);

	if (!match.function)
		match = find_in_files(key->jit, key->offset, key->time, TRUST_MISS_NS);
	if (!match.function)
		return true;
	result->symbol = match.function->symbol;
	const struct jit_line *line =
		key->query == QUERY_LINES ? jit_code_line(match.code, match.function, key->offset)
					  : NULL;

	if (line)
		result->frames[result->frame_count++] =
			(struct source_frame){ .file = line->file, .line = line->line };
	return true;
}

const struct symbol_provider jit_provider = { .name = "jit", .lookup = lookup };

static struct sym_key key_for(enum sym_query query, struct jit *jit, uint64_t address,
			      uint64_t time)
{
	/* A sample with no time gets the last function at its address. */
	return (struct sym_key){ .query = query,
				 .registry = jit->table->binaries,
				 .jit = jit,
				 .pid = jit->pid,
				 .offset = address,
				 .time = time ?: UINT64_MAX };
}

bool jit_symbol(struct jit *jit, uint64_t address, uint64_t time, struct symbol *symbol)
{
	struct sym_key key = key_for(QUERY_SYMBOL, jit, address, time);

	return providers_find_symbol(&key, symbol);
}

struct source_frame jit_source(struct jit *jit, uint64_t address, uint64_t time)
{
	struct sym_key key = key_for(QUERY_LINES, jit, address, time);
	struct source_frame frames[SOURCE_MAX_FRAMES];

	return providers_find_source(&key, frames) ? frames[0] : (struct source_frame){ 0 };
}

const struct fde_table *jit_find_cfi(struct jit *jit, uint64_t *address, uint64_t time)
{
	const struct jit_function *function =
		find_in_dumps(jit, *address, time ?: UINT64_MAX, TRUST_MISS_NS).function;

	if (!function || !function->details)
		return NULL;
	*address += function->details->cfi.start - function->symbol.start;
	return function->details->cfi.table;
}

bool jit_recall_runtime(const struct jit *jit, enum jit_runtime *runtime)
{
	int stored = jit->runtime;

	if (stored)
		*runtime = stored - 1;
	return stored;
}

void jit_remember_runtime(struct jit *jit, enum jit_runtime runtime)
{
	jit->runtime = 1 + runtime;
}

bool jit_needs_warning(const struct jit *jit)
{
	const struct jit_follower *map = jit->map.follower;

	return !jit->has_warned && !jit->newest_dump && map && !map->code;
}

void jit_warn_of_no_map(struct jit *jit, enum jit_runtime runtime)
{
	jit->has_warned = true;
	unmapped_jits_add(&jit->table->binaries->cache->unmapped_jits, jit->pid, runtime);
}

/* A function's address may have been reused since, so the search is by name too. */
static const struct jit_function *find_named(const struct jit_code *code, uint64_t start,
					     const char *name)
{
	const struct jit_function *found = NULL;

	for (; code && !found; code = code->older)
		array_for (function, &code->functions)
			if (function->symbol.start == start && !strcmp(function->symbol.name, name))
				found = function;
	return found;
}

const struct jit_function *jit_read_code(struct symbol_cache *cache, int32_t pid, uint64_t start,
					 const char *name, const struct jit_code **code,
					 struct buffer *into)
{
	const struct cached_jit_file *file;

	for (size_t at = 0; (file = shared_next(cache, &cached_file_type, &at));) {
		if (file->request.pid != pid || !file->request.dump_path)
			continue;
		const struct jit_function *function =
			find_named(*code = file->follower->code, start, name);
		SCOPED_CLOSE int fd = function ? open_file(&file->request) : -1;
		struct stat status;

		if (fd < 0 || fstat(fd, &status) != 0 ||
		    function->symbol.size > (uint64_t)status.st_size)
			continue;
		uint8_t *bytes = buffer_extend(into, function->symbol.size);

		if (bytes &&
		    pread(fd, bytes, into->size, function->file_offset) == (ssize_t)into->size)
			return function;
		into->size = 0;
	}
	return NULL;
}
