#include "symbol/kernel/shared_lists.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/system.h"
#include "symbol/elf/locate.h"
#include "symbol/kernel/kallsyms.h"
#include "symbol/shared.h"
#include "symbol/store/store_dir.h"

struct list_request {
	const struct symbol_options *options;
	enum kallsyms_origin origin;
	const struct build_id *id;
};

static int open_list(const struct list_request *request)
{
	switch (request->origin) {
	case KALLSYMS_OPTION:
		return open(request->options->kallsyms, O_RDONLY | O_CLOEXEC);
	case KALLSYMS_PROC:
		return open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	case KALLSYMS_STORE:
		return store_open_entry(request->id, STORE_KALLSYMS);
	default:
		return open_in_perf_cache(request->options, request->id, "kallsyms");
	}
}

/* An unusable list is cached as an empty one, because /proc/kallsyms is slow even when hidden. */
static void *load_list(const void *context)
{
	struct buffer *list = calloc(1, sizeof *list);
	SCOPED_CLOSE int fd = open_list(context);
	struct stat status;

	if (list && fd >= 0 && fstat(fd, &status) == 0 &&
	    buffer_room(list, status.st_size + 8 * KIB))
		prefault(list->data, status.st_size);
	if (list && (fd < 0 || !read_rest(fd, list) ||
		     !kallsyms_has_addresses(cursor_over(list->data, list->size, false))))
		buffer_free(list);
	return list;
}

static void free_list(void *list)
{
	buffer_free(list);
	free(list);
}

const struct buffer *shared_kallsyms(struct symbol_cache *cache, enum kallsyms_origin origin,
				     const struct build_id *id)
{
	static const struct shared_type type = { .load = load_list, .free = free_list };
	struct list_request request = { .options = &cache->options, .origin = origin, .id = id };
	SCOPED_BUFFER key = { 0 };

	put_u8(&key, origin);
	if (id)
		put_bytes(&key, id, sizeof *id);
	const struct buffer *list = shared_get(cache, &type, &key, &request);
	return list && list->size ? list : NULL;
}

struct kallsyms_request {
	const struct buffer *list;
	const char *module;
};

static void *load_table(const void *context)
{
	const struct kallsyms_request *request = context;
	struct symbol_table *table = calloc(1, sizeof *table);

	if (table) {
		add_kallsyms(table, request->list, request->module);
		symbol_table_finish(table);
	}
	return table;
}

struct symbol_table *shared_kallsyms_table(struct symbol_cache *cache, const struct buffer *list,
					   const char *module)
{
	static const struct shared_type type = { .load = load_table, .free = symbol_table_delete };
	SCOPED_BUFFER key = { 0 };

	put_u64(&key, (uintptr_t)list);
	put_key_string(&key, module);
	struct symbol_table *table = shared_get(
		cache, &type, &key, &(struct kallsyms_request){ .list = list, .module = module });
	return table && table->ranges.count ? table : NULL;
}
