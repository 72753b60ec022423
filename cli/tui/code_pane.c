#include "tui/code_pane.h"

#include "message.h"
#include "tui/dialog.h"

static const char code_keys[] =
	"H           the hottest instruction\n"
	"Tab, S-Tab  the next and the previous, by heat\n"
	"Enter       follow a jump\n"
	"s           show or hide the source\n"
	"t           show percentages, periods or samples\n"
	"/, n        search; the next match\n"
	"arrows      move and scroll; also PgUp, PgDn, Space, Home and End\n"
	"q, Esc      leave\n";

struct code_pane {
	struct code_listing listing;
	const char *title;
	enum graph_value value;
	bool hides_source;
	id_list shown, by_heat; /* lines of the listing */
	size_t rank;		/* in by_heat */
	struct scroller at;	/* in shown */
	struct buffer search;
};

static void code_pane_free(struct code_pane *pane)
{
	listing_free(&pane->listing);
	array_free(&pane->shown);
	array_free(&pane->by_heat);
	buffer_free(&pane->search);
}

static int code_height(void)
{
	return terminal_height() - 2;
}

static uint32_t line_at_cursor(const struct code_pane *pane)
{
	return pane->shown.items[pane->at.cursor];
}

/* Puts the line, or the next that is shown, in the middle of the screen. */
static void go_to_line(struct code_pane *pane, uint32_t line)
{
	for (pane->at.cursor = 0;
	     pane->at.cursor + 1 < pane->shown.count && line_at_cursor(pane) < line;)
		pane->at.cursor++;
	pane->at.top = pane->at.cursor - MIN(pane->at.cursor, (size_t)MAX(code_height(), 0) / 2);
}

static bool list_shown(struct code_pane *pane)
{
	pane->shown.count = 0;
	array_for (line, &pane->listing.lines)
		if ((line->kind == LISTING_INSTRUCTION || !pane->hides_source) &&
		    !array_push(&pane->shown, line - pane->listing.lines.items))
			return false;
	return true;
}

static int compare_heat(const void *first, const void *second, void *lines)
{
	uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
	const struct listing_line *all = lines;

	return COMPARE(all[b].amount.weight, all[a].amount.weight) ?: COMPARE(a, b);
}

static bool rank_lines(struct code_pane *pane)
{
	struct listing_line *lines = pane->listing.lines.items;

	array_for (line, &pane->listing.lines)
		if (line->amount.samples && !array_push(&pane->by_heat, line - lines))
			return false;
	if (pane->by_heat.count)
		qsort_r(pane->by_heat.items, pane->by_heat.count, sizeof(uint32_t), compare_heat,
			lines);
	return true;
}

static void go_to_rank(struct code_pane *pane, size_t rank)
{
	if (pane->by_heat.count)
		go_to_line(pane, pane->by_heat.items[pane->rank = rank % pane->by_heat.count]);
}

static void find_next(struct code_pane *pane)
{
	for (size_t i = 1; pane->search.size && i <= pane->shown.count; i++) {
		uint32_t line = pane->shown.items[(pane->at.cursor + i) % pane->shown.count];

		if (strcasestr(pane->listing.lines.items[line].text,
			       buffer_string(&pane->search))) {
			go_to_line(pane, line);
			return;
		}
	}
}

/* The margin draws the jump under the cursor, and marks every other target. */
static const char *margin_of(const struct code_pane *pane, uint32_t line)
{
	uint32_t from = line_at_cursor(pane), to = pane->listing.lines.items[from].target;

	if (to != PROFILE_NONE && line >= MIN(from, to) && line <= MAX(from, to))
		return line == to ? "+>" : line == from ? "+-" : "| ";
	return pane->listing.lines.items[line].is_target ? " >" : "  ";
}

static void draw_code_line(const struct code_pane *pane, int y, uint32_t index, bool is_cursor)
{
	const struct listing_line *line = &pane->listing.lines.items[index];
	uint64_t whole = pane->listing.total.weight;
	enum style style = is_cursor ? STYLE_CURSOR
			   : line->kind != LISTING_INSTRUCTION
				   ? STYLE_SOURCE
				   : style_of_share(100.0 * line->amount.weight / MAX(whole, 1));
	SCOPED_BUFFER text = { 0 };

	put_annotation_amount(&text, pane->value, line->amount.samples ? &line->amount : NULL,
			      whole);
	put_format(&text, " %s", margin_of(pane, index));
	int x = text.size;

	draw_line(y, style, buffer_string(&text));
	text.size = 0;
	if (line->kind == LISTING_INSTRUCTION)
		put_format(&text, "  %" PRIx64 ":  ", line->address);
	put_text(&text, line->text);
	draw_text(y, x, terminal_width(), style, buffer_string(&text), pane->at.left);
}

static void draw_code(struct code_pane *pane, const char *message)
{
	scroller_fit(&pane->at, pane->shown.count, code_height());
	terminal_erase();
	draw_line(0, STYLE_BAR, pane->title);
	for (size_t i = pane->at.top;
	     i < pane->shown.count && (int)(i - pane->at.top) < code_height(); i++)
		draw_code_line(pane, 1 + i - pane->at.top, pane->shown.items[i],
			       i == pane->at.cursor);
	draw_line(terminal_height() - 1, STYLE_BAR,
		  *message ? message
			   : "Tab next hottest  Enter follow jump  s source  ? keys  q back");
}

static bool take_code_key(struct code_pane *pane, int key)
{
	uint32_t line = line_at_cursor(pane), target = pane->listing.lines.items[line].target;

	if (key == 'H' || key == INPUT_TAB || key == INPUT_BACK_TAB) {
		go_to_rank(pane,
			   key == 'H'
				   ? 0
				   : pane->rank + (key == INPUT_TAB ? 1 : pane->by_heat.count - 1));
	} else if (key == INPUT_ENTER && target != PROFILE_NONE) {
		go_to_line(pane, target);
	} else if (key == 's') {
		pane->hides_source = !pane->hides_source;
		if (!list_shown(pane))
			return false;
		go_to_line(pane, line);
	} else if (key == 't') {
		pane->value = (pane->value + 1) % (VALUE_COUNT + 1);
	} else if (key == '/' || key == 'n') {
		pane->search.size = key == '/' ? 0 : pane->search.size;
		if (key == 'n' || ask_text("Search", &pane->search))
			find_next(pane);
	} else if (key == '?' || key == 'h') {
		show_page("Keys", code_keys);
	} else {
		scroller_move(&pane->at, key, pane->shown.count, code_height());
	}
	return true;
}

bool browse_code(struct annotator *annotator, const struct profile *profile, uint32_t id,
		 const id_list *rows, enum graph_value value, struct reel_error *err)
{
	const struct profile_function *function = &profile->functions.items[id];
	SCOPED(code_pane_free) struct code_pane pane = { .value = value };
	SCOPED_BUFFER title = { 0 };
	SCOPED_BUFFER message = { 0 };

	if (!listing_make(&pane.listing, annotator, profile, id, rows->items, rows->count, err))
		return false;
	if (!list_shown(&pane) || !rank_lines(&pane))
		return fail_no_memory(err);
	put_format(&title, "%" PRIu64 " samples in ", pane.listing.total.samples);
	put_name(&title, function->name);
	put_text(&title, "  ");
	put_name(&title, profile->dsos.items[function->dso].path);
	pane.title = buffer_string(&title);
	take_new_message(&message);
	go_to_rank(&pane, 0);
	for (int key = INPUT_REDRAW; key != 'q' && key != INPUT_ESCAPE && key != INPUT_END;
	     key = terminal_read_key()) {
		if (key == INPUT_NONE)
			continue;
		message.size = key == INPUT_REDRAW ? message.size : 0;
		if (!take_code_key(&pane, key))
			return fail_no_memory(err);
		draw_code(&pane, buffer_string(&message));
	}
	return true;
}
