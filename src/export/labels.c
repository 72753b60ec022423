#include "export/labels.h"

#include "base/buffer.h"

static size_t length_without_clone_suffix(const char *name)
{
	static const char *const suffixes[] = {
		" [clone ", ".cold",	  ".constprop.", ".isra.",   ".part.",
		".llvm.",   ".lto_priv.", ".localalias", ".__uniq.", ".specialized.",
	};
	size_t length = strlen(name);

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		for (const char *at = name; (at = strstr(at, suffixes[i])); at++) {
			const char *rest = at + strlen(suffixes[i]);

			/* Go and Java have dots in their names, as in "cache.coldStart". */
			if (at > name && (*at == ' ' || !rest[0] || rest[0] == '.' ||
					  (rest[0] >= '0' && rest[0] <= '9')))
				length = MIN(length, (size_t)(at - name));
		}
	return length;
}

static void put_frame_name(struct buffer *b, const struct frame *frame, enum label_match match)
{
	const struct dso *dso = frame->dso;

	if (frame->function && match == MATCH_ACROSS_BUILDS && dso->kind != CODE_JIT)
		put_bytes(b, frame->function->name,
			  length_without_clone_suffix(frame->function->name));
	else if (frame->function)
		put_text(b, frame->function->name);
	else if (dso->kind == CODE_JIT)
		put_text(b, "[JIT]");
	else
		put_format(b, dso->name[0] == '[' ? "%s" : "[%s]", dso->name);
}

/* It starts with the name and a NUL. */
static void put_key(struct buffer *key, const struct frame *frame, enum label_match match)
{
	put_frame_name(key, frame, match);
	put_u8(key, 0);
	if (match == MATCH_ACROSS_BUILDS)
		put_u8(key, frame->dso->kind == CODE_KERNEL);
	if (match == MATCH_FUNCTION) {
		put_u8(key, frame->dso->kind);
		put_u8(key, frame->inline_depth != 0);
		put_text(key, frame->dso->name);
	}
}

static uint32_t find_label(struct labels *labels, const struct frame *frame)
{
	SCOPED_BUFFER key = { 0 };
	struct label label = {
		.dso = intern_string(&labels->dsos, frame->dso->name),
		.kind = frame->dso->kind,
		.is_inlined = frame->inline_depth && labels->match == MATCH_FUNCTION,
	};

	put_key(&key, frame, labels->match);
	if (key.failed || !label.dso || !array_reserve(&labels->all, labels->all.count + 1))
		return INTERN_NONE;
	uint32_t number = intern_add(&labels->keys, key.data, key.size);

	if (number == labels->all.count) {
		label.name = intern_bytes(&labels->keys, number);
		labels->all.items[labels->all.count++] = label;
	}
	return number;
}

uint32_t labels_add(struct labels *labels, const struct frame *frame)
{
	label_cache *cache = frame->function ? &labels->by_function : &labels->by_dso;
	size_t id = frame->function ? frame->function->id : frame->dso->id;

	if (!array_extend(cache, id + 1) || !array_extend(&labels->by_frame, (size_t)frame->id + 1))
		return INTERN_NONE;
	cache->items[id] = cache->items[id] ?: find_label(labels, frame) + 1;
	labels->by_frame.items[frame->id] = cache->items[id];
	return cache->items[id] - 1;
}

void labels_free(struct labels *labels)
{
	array_free(&labels->all);
	intern_free(&labels->keys);
	intern_free(&labels->dsos);
	array_free(&labels->by_frame);
	array_free(&labels->by_function);
	array_free(&labels->by_dso);
}
