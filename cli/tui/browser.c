#include "tui/browser.h"

#include "message.h"
#include "tui/code_pane.h"
#include "tui/dialog.h"
#include "tui/zoom_menu.h"
#include "view/report/report.h"

static const char browser_keys[] =
	"Enter, +    open or close a row; in the flame graph, widen a frame\n"
	"e, E, C     open or close all of a row's branches; open them; close all rows\n"
	"c           switch between callees and callers\n"
	"g           switch between the table and the flame graph\n"
	"a           annotate the function\n"
	"t, d, k     zoom into the thread, the DSO or the kernel, or out again\n"
	"x           zoom into the samples that pass through the function\n"
	"l, m        zoom into a label: process, CPU, container, host...\n"
	"Esc         undo the search, or else the last zoom\n"
	"/, n        search; in the flame graph, go to the next match\n"
	"o           change the sort keys\n"
	"Tab, S-Tab  the next and the previous event\n"
	"T           the next kind of time: on-CPU, off-CPU, wall\n"
	"F           percentages of the zoom, or of the whole event\n"
	"L           hide rows below a percentage\n"
	"arrows      move and scroll; also PgUp, PgDn, Space, Home and End\n"
	"q, Ctrl-C   quit\n";

struct profile_needs browser_prepare(struct browser *b, struct analysis_options *analysis)
{
	b->loaded = report_prepare(b->scene.options, analysis);
	b->loaded.leaf_only = b->loaded.comm_only = false;
	b->loaded.cpu = b->loaded.state = b->loaded.causes = b->loaded.place = true;
	b->has_source_lines = analysis->source_lines;
	return b->loaded;
}

static int body_height(void)
{
	return terminal_height() - 2;
}

static bool requery(struct browser *b, struct reel_error *err)
{
	b->flame.is_current = false;
	b->is_stale = true;
	return scene_query(&b->scene, err) &&
	       (table_pane_update(&b->table, &b->scene) || fail_no_memory(err));
}

/* Open rows are closed, because each would cost a scan of the stacks. */
static bool show_new_scene(struct browser *b, bool reselects, struct reel_error *err)
{
	table_pane_close_all(&b->table);
	return (!reselects || scene_select(&b->scene, err)) && requery(b, err);
}

bool browser_replace(struct browser *b, struct profile *profile, struct reel_error *err)
{
	bool had_samples = scene_profile(&b->scene)->total.samples;

	if (!scene_load(&b->scene, b->scene.kind, profile, err))
		return false;
	if (!had_samples)
		scene_choose_event(&b->scene);
	return scene_select(&b->scene, err) && requery(b, err);
}

static bool tell(struct browser *b, const char *text)
{
	put_name(&b->message, text);
	return true;
}

static void put_title(struct browser *b, struct buffer *out)
{
	struct scene *scene = &b->scene;
	const struct profile *profile = scene_profile(scene);
	bool shows_callers = b->shows_flame ? b->flame.is_inverted : scene->order == CALLEES_FIRST;

	put_format(out, "%" PRIu64 " samples", scene->amount.samples);
	if (scene->event < profile->events.count) {
		put_text(out, " of ");
		put_name(out, profile->events.items[scene->event].name);
		if (profile->events.items[scene->event].has_stacks)
			put_text(out, shows_callers ? "  callers" : "  callees");
	}
	if (profile->origin.lost)
		put_format(out, "  lost %" PRIu64, profile->origin.lost);
	if (b->live)
		b->live->put_status(b->live->context, out);
	array_for (zoom, &scene->zooms) {
		put_text(out, "  > ");
		put_zoom(out, zoom);
	}
	put_text(out, scene->search.size ? "  /" : "");
	put_name(out, buffer_string(&scene->search));
}

static bool draw(struct browser *b, struct reel_error *err)
{
	SCOPED_BUFFER title = { 0 };

	b->is_stale = false;
	terminal_erase();
	put_title(b, &title);
	draw_line(0, STYLE_BAR, buffer_string(&title));
	if (!b->shows_flame)
		table_pane_draw(&b->table, &b->scene, 1, body_height());
	else if (!flame_pane_draw(&b->flame, &b->scene, 1, body_height()))
		return fail_no_memory(err);
	draw_line(terminal_height() - 1, STYLE_BAR,
		  b->message.size ? buffer_string(&b->message)
		  : b->shows_flame
			  ? "Enter widen  g table  c invert  a annotate  / search  ? keys  q quit"
			  : "Enter open  g flame graph  c callers  a annotate  / search  ? keys  q "
			    "quit");
	return true;
}

static bool get_selection(struct browser *b, bool with_rows, struct selection *selection,
			  struct reel_error *err)
{
	if (!b->shows_flame)
		return table_pane_selection(&b->table, &b->scene, with_rows, selection) ||
		       fail_no_memory(err);
	*selection = selection_of_node(&b->flame.tree, b->flame.cursor);
	return true;
}

/* As in perf, the key that zoomed in also zooms out. */
static bool undo_zoom(struct scene *scene, int key)
{
	array_for (zoom, &scene->zooms)
		if (key == 't' ? zoom->kind == ZOOM_LABEL && !strcmp(zoom->label.key, LABEL_TID)
			       : (key == 'd' && zoom->kind == ZOOM_DSO) ||
					 (key == 'k' && zoom->kind == ZOOM_KERNEL)) {
			memmove(zoom, zoom + 1,
				(scene->zooms.items + --scene->zooms.count - zoom) * sizeof *zoom);
			return true;
		}
	return false;
}

static bool zoom_in(struct browser *b, int key, struct reel_error *err)
{
	const struct profile *profile = scene_profile(&b->scene);
	struct zoom zoom = { .kind = key == 'k' ? ZOOM_KERNEL : ZOOM_LABEL };
	struct selection at;

	if (undo_zoom(&b->scene, key))
		return show_new_scene(b, true, err);
	if (key != 'k' && !get_selection(b, key != 'd' && key != 'x', &at, err))
		return false;
	if (key == 'd' || key == 'x') {
		const struct profile_frame *frame =
			at.frame == PROFILE_NONE ? NULL : profile_frame(profile, at.frame);

		if (!frame || (key == 'x' && (!at.is_function || frame->function == PROFILE_NONE)))
			return tell(b, key == 'd' ? "This line has no DSO"
						  : "This line has no function");
		zoom.kind = key == 'd' ? ZOOM_DSO : ZOOM_FUNCTION;
		zoom.dso = profile_dso_of(profile, frame)->name;
		zoom.function = key == 'x' ? profile_function_of(profile, frame)->name : NULL;
	} else if (key != 'k' &&
		   !choose_label(&b->scene, &at, key == 't' ? LABEL_TID : NULL, &zoom.label)) {
		return tell(b, "No label was chosen");
	}
	b->scene.search.size = 0;
	return scene_zoom(&b->scene, zoom, err) && show_new_scene(b, false, err);
}

static bool zoom_out(struct browser *b, struct reel_error *err)
{
	if (b->scene.search.size) {
		b->scene.search.size = 0;
		return table_pane_layout(&b->table, &b->scene) || fail_no_memory(err);
	}
	if (b->shows_flame && b->flame.focus_depth) {
		b->flame.focus_depth = 0;
		return true;
	}
	if (!b->scene.zooms.count)
		return true;
	b->scene.zooms.count--;
	return show_new_scene(b, true, err);
}

static bool tell_error(struct browser *b, const struct reel_error *err)
{
	tell(b, err->message);
	tell(b, *err->advice ? "; " : "");
	tell(b, err->advice);
	return err->status != REEL_NO_MEMORY;
}

static bool annotate_selection(struct browser *b, struct reel_error *err)
{
	const struct profile *profile = scene_profile(&b->scene);
	struct selection at;

	if (!get_selection(b, false, &at, err))
		return false;
	const struct profile_frame *frame =
		at.frame == PROFILE_NONE ? NULL : profile_frame(profile, at.frame);

	if (!frame || !at.is_function || frame->function == PROFILE_NONE)
		return tell(b, "This line has no function");
	return browse_code(&b->annotator, profile, frame[frame->inline_depth].function,
			   &b->scene.selected, VALUE_PERCENT, err) ||
	       tell_error(b, err);
}

static bool has_label_key(const struct profile *profile, const char *key)
{
	array_for (set, &profile->label_sets.entries)
		if (label_find(set->bytes, key))
			return true;
	return false;
}

static bool check_sort_keys(const struct browser *b, const struct report_options *wanted,
			    struct reel_error *err)
{
	struct analysis_options analysis = { 0 };
	struct profile_needs needs = report_prepare(wanted, &analysis);

	for (const char *const *key = wanted->labels.keys; *key; key++)
		if (!has_label_key(scene_profile(&b->scene), *key))
			return fail(err, REEL_INVALID, "No sample has a label '%s'", *key);
	if (analysis.source_lines <= b->has_source_lines && needs.trace <= b->loaded.trace &&
	    needs.timeline <= b->loaded.timeline &&
	    (!needs.time_quantum ||
	     (b->loaded.time_quantum && needs.time_of_day == b->loaded.time_of_day)))
		return true;
	fail(err, REEL_INVALID, "Lines, times, traces and waits are not loaded");
	return advise(err, "start with that key in --sort");
}

static bool change_sort(struct browser *b, struct reel_error *err)
{
	struct report_options *options = b->scene.options, wanted = *options;
	SCOPED_BUFFER keys = { 0 };

	if (!ask_text("Sort by (comm, pid, tgid, cpu, dso, sym, or a label)", &keys) || !keys.size)
		return true;
	wanted.labels = (struct label_columns){ 0 };
	wanted.fields.count = 0;
	memset(wanted.widths, 0, sizeof wanted.widths);
	if (!columns_parse(&wanted.sort, &wanted.labels, buffer_string(&keys), err) ||
	    !check_sort_keys(b, &wanted, err)) {
		report_options_free(&wanted);
		return tell_error(b, err);
	}
	report_options_free(options);
	*options = wanted;
	return show_new_scene(b, false, err);
}

static bool change_event(struct browser *b, bool is_forward, struct reel_error *err)
{
	const struct profile *profile = scene_profile(&b->scene);
	size_t count = profile->events.count;

	for (size_t i = 1; i < count; i++) {
		uint32_t event = (b->scene.event + (is_forward ? i : count - i)) % count;

		if (profile->events.items[event].total.samples) {
			b->scene.event = event;
			return show_new_scene(b, true, err);
		}
	}
	return tell(b, "No other event has samples");
}

static bool change_time_kind(struct browser *b, struct reel_error *err)
{
	struct scene *scene = &b->scene;

	for (size_t i = 1; i < ARRAY_SIZE(scene->by_kind); i++) {
		enum time_kind kind = (scene->kind + i) % ARRAY_SIZE(scene->by_kind);

		if (scene->by_kind[kind].is_loaded) {
			scene->kind = kind;
			scene_choose_event(scene);
			return show_new_scene(b, true, err);
		}
	}
	return tell(b, "Other kinds of time need a file from 'record --off-cpu'");
}

static bool change_listing(struct browser *b, int key, struct reel_error *err)
{
	SCOPED_BUFFER text = { 0 };
	char *end;

	if (!ask_text(key == '/' ? "Search" : "Percent limit", &text))
		return true;
	if (key == '/') {
		b->scene.search.size = 0;
		put_name(&b->scene.search, buffer_string(&text));
	} else {
		double limit = strtod(buffer_string(&text), &end);

		if (*end || !(limit >= 0 && limit <= 100))
			return tell(b, "The limit is a number from 0 to 100");
		b->scene.options->percent_limit = limit;
	}
	return table_pane_layout(&b->table, &b->scene) || fail_no_memory(err);
}

static bool change_order(struct browser *b, struct reel_error *err)
{
	if (b->shows_flame) {
		b->flame.is_inverted = !b->flame.is_inverted;
		b->flame.is_current = false;
		b->flame.path.count = 0;
		return true;
	}
	b->scene.order = b->scene.order == CALLERS_FIRST ? CALLEES_FIRST : CALLERS_FIRST;
	while (b->table.at.cursor && b->table.lines.items[b->table.at.cursor].node)
		b->table.at.cursor--;
	return table_pane_update(&b->table, &b->scene) || fail_no_memory(err);
}

static void show_keys(const struct browser *b)
{
	SCOPED_BUFFER text = { 0 };

	put_format(&text, "%s%s", b->live ? b->live->keys : "", browser_keys);
	show_page("Keys", buffer_string(&text));
}

static bool take_key(struct browser *b, int key, struct reel_error *err)
{
	switch (key) {
	case 'q':
	case INPUT_END:
		return b->is_done = true;
	case '?':
	case 'h':
		show_keys(b);
		return true;
	case 'g':
		b->shows_flame = !b->shows_flame;
		return true;
	case 'F':
		b->scene.options->is_relative = !b->scene.options->is_relative;
		return true;
	case 'c':
		return change_order(b, err);
	case 'a':
		return annotate_selection(b, err);
	case 't':
	case 'd':
	case 'k':
	case 'x':
	case 'l':
	case 'm':
		return zoom_in(b, key, err);
	case INPUT_ESCAPE:
		return zoom_out(b, err);
	case '/':
	case 'L':
		return change_listing(b, key, err);
	case 'o':
		return change_sort(b, err);
	case INPUT_TAB:
	case INPUT_BACK_TAB:
		return change_event(b, key == INPUT_TAB, err);
	case 'T':
		return change_time_kind(b, err);
	default:
		return (b->live && b->live->take_key(b->live->context, key)) ||
		       (b->shows_flame
				? flame_pane_key(&b->flame, &b->scene, key)
				: table_pane_key(&b->table, &b->scene, key, body_height())) ||
		       fail_no_memory(err);
	}
}

bool browser_run(struct browser *b, struct reel_error *err)
{
	const struct report_options *options = b->scene.options;
	enum graph_order order = options->graph.order
					 ?: options->no_children ? ORDER_CALLEE
								 : ORDER_CALLER;

	b->scene.order = order == ORDER_CALLER ? CALLERS_FIRST : CALLEES_FIRST;
	scene_choose_event(&b->scene);
	if (!show_new_scene(b, true, err))
		return false;
	/* A virtual machine gives free pages back to its host. Now they are still at hand, and
	 * later a key would wait for them. */
	stack_tree_expect(&b->table.spare, b->scene.selected.count);
	stack_tree_expect(&b->flame.tree, b->scene.selected.count);
	while (!b->is_done) {
		b->is_stale |= take_new_message(&b->message);
		if (b->is_stale && !draw(b, err))
			return false;
		int key = terminal_read_key();

		if (key != INPUT_NONE) {
			b->message.size = key == INPUT_REDRAW ? b->message.size : 0;
			b->is_stale = true;
			if (!take_key(b, key, err))
				return false;
		}
		if (b->live && !b->live->poll(b->live->context, b, err))
			return false;
	}
	return true;
}

void browser_free(struct browser *b)
{
	table_pane_free(&b->table);
	flame_pane_free(&b->flame);
	scene_free(&b->scene);
	annotator_free(&b->annotator);
	buffer_free(&b->message);
}
