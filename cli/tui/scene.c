#include "tui/scene.h"

bool scene_load(struct scene *scene, enum time_kind kind, struct profile *profile,
		struct reel_error *err)
{
	struct scene_profile *own = &scene->by_kind[kind];

	if (kind == scene->kind)
		report_rows_free(&scene->rows);
	profile_free(&own->profile);
	flat_stacks_free(&own->flat);
	own->profile = *profile;
	own->is_loaded = true;
	*profile = (struct profile){ 0 };
	return flat_stacks_build(&own->flat, &own->profile, scene->options->hide_unresolved) ||
	       fail_no_memory(err);
}

void scene_choose_event(struct scene *scene)
{
	const struct profile *profile = scene_profile(scene);

	scene->event = 0;
	while (scene->event + 1 < profile->events.count &&
	       profile->events.items[scene->event].total.samples * 10 * profile->events.count <
		       profile->total.samples)
		scene->event++;
}

static bool is_in_zoom(const struct profile *profile, const struct profile_frame *frame,
		       const struct zoom *zoom)
{
	const struct profile_function *function = profile_function_of(profile, frame);
	const struct profile_dso *dso = profile_dso_of(profile, frame);

	if (zoom->kind == ZOOM_KERNEL)
		return dso->kind == CODE_KERNEL;
	return (zoom->kind == ZOOM_DSO || (function && !strcmp(function->name, zoom->function))) &&
	       !strcmp(dso->name, zoom->dso);
}

const bool *scene_mark_frames(struct scene *scene, const struct zoom *zoom)
{
	const struct profile *profile = scene_profile(scene);

	if (!array_extend(&scene->marks, profile->frames.count + 1))
		return NULL;
	for (uint32_t id = 0; id < profile->frames.count; id++)
		scene->marks.items[id] = is_in_zoom(profile, profile_frame(profile, id), zoom);
	return scene->marks.items;
}

static bool has_label(const struct label_set *set, const struct label *wanted)
{
	const struct label *label = label_find(set, wanted->key);

	return label && (label->string && wanted->string ? !strcmp(label->string, wanted->string)
							 : label->string == wanted->string &&
								   label->number == wanted->number);
}

static bool narrow(struct scene *scene, const struct zoom *zoom)
{
	const struct profile *profile = scene_profile(scene);
	const struct flat_stacks *flat = &scene->by_kind[scene->kind].flat;
	const bool *frames = zoom->kind == ZOOM_LABEL ? NULL : scene_mark_frames(scene, zoom);
	SCOPED_FREE bool *sets = calloc(profile->label_sets.entries.count + 1, sizeof *sets);
	size_t kept = 0;

	if (!sets || (zoom->kind != ZOOM_LABEL && !frames))
		return false;
	for (uint32_t id = 0; !frames && id < profile->label_sets.entries.count; id++)
		sets[id] = has_label(label_set_at(&profile->label_sets, id), &zoom->label);
	scene->amount = (struct amount){ 0 };
	array_for (id, &scene->selected) {
		const struct profile_row *row = &profile->rows.items[*id];

		if (frames ? frames[profile_self_frame(profile, row)] ||
				     flat_find(flat, *id, frames) < flat_depth(flat, *id)
			   : sets[row->labels]) {
			scene->selected.items[kept++] = *id;
			amount_add(&scene->amount, row->amount);
		}
	}
	scene->selected.count = kept;
	return true;
}

bool scene_select(struct scene *scene, struct reel_error *err)
{
	const struct profile *profile = scene_profile(scene);

	scene->selected.count = 0;
	scene->amount = scene->event < profile->events.count
				? profile->events.items[scene->event].total
				: (struct amount){ 0 };
	array_for (row, &profile->rows)
		if ((profile->events.count == 1 ||
		     profile_labels_of(profile, row)->event == scene->event) &&
		    !array_push(&scene->selected, row - profile->rows.items))
			return fail_no_memory(err);
	array_for (zoom, &scene->zooms)
		if (!narrow(scene, zoom))
			return fail_no_memory(err);
	return true;
}

uint64_t scene_whole(const struct scene *scene)
{
	const struct profile *profile = scene_profile(scene);

	if (scene->options->is_relative || scene->event >= profile->events.count)
		return scene->amount.weight;
	return profile->events.items[scene->event].total.weight +
	       profile->events.items[scene->event].hidden.weight;
}

bool scene_query(struct scene *scene, struct reel_error *err)
{
	struct report_rows *rows = &scene->rows;

	report_rows_free(rows);
	if (!report_rows_run(rows, scene_profile(scene), scene->options,
			     &scene->by_kind[scene->kind].flat, &scene->selected, 0, err))
		return false;
	table_sort(&rows->table, rows->query.rows.items, rows->query.rows.count);
	table_measure(&rows->table, rows->query.rows.items, rows->query.rows.count);
	return true;
}

static bool keep_string(struct scene *scene, const char **string)
{
	return !*string || (*string = intern_string(&scene->zoom_strings, *string));
}

bool scene_zoom(struct scene *scene, struct zoom zoom, struct reel_error *err)
{
	return (keep_string(scene, &zoom.label.key) && keep_string(scene, &zoom.label.string) &&
		keep_string(scene, &zoom.dso) && keep_string(scene, &zoom.function) &&
		array_push(&scene->zooms, zoom) && narrow(scene, &zoom)) ||
	       fail_no_memory(err);
}

void put_zoom(struct buffer *out, const struct zoom *zoom)
{
	if (zoom->kind != ZOOM_LABEL) {
		put_name(out, zoom->function ?: zoom->dso ?: "the kernel");
		return;
	}
	put_name(out, zoom->label.key);
	put_u8(out, '=');
	if (zoom->label.string)
		put_name(out, zoom->label.string);
	else
		put_format(out, "%" PRId64, zoom->label.number);
}

void scene_free(struct scene *scene)
{
	report_rows_free(&scene->rows);
	for (size_t kind = 0; kind < ARRAY_SIZE(scene->by_kind); kind++) {
		profile_free(&scene->by_kind[kind].profile);
		flat_stacks_free(&scene->by_kind[kind].flat);
	}
	array_free(&scene->zooms);
	intern_free(&scene->zoom_strings);
	buffer_free(&scene->search);
	array_free(&scene->selected);
	array_free(&scene->marks);
}
