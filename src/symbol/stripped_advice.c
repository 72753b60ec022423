#include "symbol/stripped_advice.h"

#include "symbol/debug_package.h"
#include "symbol/elf/object_file.h"
#include "symbol/registry.h"

/* Nearly every recording has a few samples in some stripped library. */
enum { MIN_SAMPLES = 32, MIN_PERCENT = 2, MAX_WARNINGS = 5 };

struct stripped_file {
	struct object_file *file;
	uint64_t samples;
};

void binary_count_unnamed(struct binary *binary, uint64_t samples)
{
	struct symbol_cache *cache = binary->owner->cache;

	if (binary->kind != BINARY_FILE || !object_file_is_stripped(binary->file))
		return;
	GUARD(&cache->warnings.lock);
	union map_value *count = map_insert(&cache->warnings.unnamed, (uintptr_t)binary->file);

	if (count)
		count->number += samples;
}

static int compare_stripped(const void *left, const void *right)
{
	const struct stripped_file *a = left, *b = right;
	const struct file_spec *x = object_file_spec(a->file), *y = object_file_spec(b->file);

	return COMPARE(b->samples, a->samples) ?: strcmp(x->path, y->path) ?: memcmp(&x->id, &y->id, sizeof x->id);
}

static void put_remedy(struct buffer *b, struct object_file *file)
{
	const struct file_spec *spec = object_file_spec(file);
	const struct symbol_options *options = &spec->cache->options;
	struct build_id id = { 0 };

	object_file_found_id(file, &id);
	struct build_id_text hex = describe_build_id(&id);

	if (!is_gnu_build_id(&id)) {
		put_text(b, "record a build that is not stripped, or one with a .gnu_debuglink");
		return;
	}
	if (options->symfs || !put_debug_package_advice(b, spec->path, &id))
		put_format(b, "put its debug file at %.200s/usr/lib/debug/.build-id/%.2s/%s.debug",
			   options->symfs ?: "", hex.text, hex.text + 2);
	if (!options->debuginfod)
		put_text(b, ", or give --debuginfod with a server in DEBUGINFOD_URLS");
}

void symbol_cache_warn_of_stripped(struct symbol_cache *cache, uint64_t all_samples)
{
	ARRAY(struct stripped_file) files = { 0 };
	SCOPED_BUFFER remedy = { 0 };
	GUARD(&cache->warnings.lock);

	if (!cache->options.notices.receive)
		return;
	map_for (entry, &cache->warnings.unnamed)
		if (entry->value.number >= MAX(MIN_SAMPLES, all_samples / 100 * MIN_PERCENT) &&
		    !array_push(&files, (struct stripped_file){ (void *)(uintptr_t)entry->key,
								entry->value.number }))
			break;
	array_sort(&files, compare_stripped);
	for (size_t i = 0; i < MIN(files.count, MAX_WARNINGS); i++) {
		remedy.size = 0;
		put_remedy(&remedy, files.items[i].file);
		notify(&cache->options.notices, NOTICE_WARNING,
		       "%.400s is stripped; to name its functions, %s",
		       object_file_spec(files.items[i].file)->path, buffer_string(&remedy));
	}
	array_free(&files);
}
