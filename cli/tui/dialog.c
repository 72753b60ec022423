#include "tui/dialog.h"

#include <limits.h>
#include <wchar.h>

#include "base/array.h"

static void edit_text(struct buffer *text, int key)
{
	char bytes[MB_LEN_MAX];

	if (key == INPUT_BACKSPACE) {
		while (text->size && (text->data[--text->size] & 0xc0) == 0x80)
			continue;
	} else if (key == ('U' & 0x1f)) {
		text->size = 0;
	} else if (key >= ' ' && key < INPUT_NONE) {
		size_t size = wcrtomb(bytes, key, &(mbstate_t){ 0 });

		put_bytes(text, bytes, size <= sizeof bytes ? size : 0);
	}
}

bool ask_text(const char *question, struct buffer *text)
{
	for (;;) {
		SCOPED_BUFFER line = { 0 };

		put_format(&line, "%s: ", question);
		put_name(&line, buffer_string(text));
		put_u8(&line, '_');
		draw_text(terminal_height() - 1, 0, terminal_width(), STYLE_HEADING,
			  buffer_string(&line), MAX((int)line.size - terminal_width(), 0));
		int key = terminal_read_key();

		if (key == INPUT_ENTER || key == INPUT_ESCAPE || key == INPUT_END)
			return key == INPUT_ENTER;
		edit_text(text, key);
	}
}

static int show_list(const char *title, const char *text, bool is_menu)
{
	SCOPED_FREE char *copy = strdup(text);
	ARRAY(const char *) items = { 0 };
	struct scroller at = { 0 };
	int key = INPUT_REDRAW;

	for (char *rest = copy; rest && *rest && array_push(&items, strsep(&rest, "\n"));)
		continue;
	for (; key != INPUT_ENTER && key != INPUT_ESCAPE && key != 'q' && key != INPUT_END;
	     key = terminal_read_key()) {
		int height = terminal_height() - 2;

		/* A page has no cursor, so the keys move its first line. */
		if (is_menu) {
			scroller_move(&at, key, items.count, height);
			scroller_fit(&at, items.count, height);
		} else {
			scroller_move(&at, key, MAX((int)items.count - height, 0) + 1, height);
			at.top = at.cursor;
		}
		terminal_erase();
		draw_line(0, STYLE_BAR, title);
		for (size_t i = at.top; i < items.count && (int)(i - at.top) < height; i++)
			draw_text(1 + i - at.top, 0, terminal_width(),
				  is_menu && i == at.cursor ? STYLE_CURSOR : STYLE_PLAIN,
				  items.items[i], at.left);
		draw_line(height + 1, STYLE_BAR,
			  is_menu ? "Enter choose  Esc back" : "Up, Down scroll  Esc back");
	}
	int choice = key == INPUT_ENTER && items.count ? (int)at.cursor : -1;

	array_free(&items);
	return choice;
}

int ask_choice(const char *title, const char *items)
{
	return show_list(title, items, true);
}

void show_page(const char *title, const char *text)
{
	show_list(title, text, false);
}
