/* The terminal, through ncurses: opening and restoring it, keys, and clipped text. */
#pragma once

#include "base/buffer.h"

/* Other keys are Unicode characters. */
enum terminal_key {
	INPUT_TAB = '\t',
	INPUT_ENTER = '\n',
	INPUT_ESCAPE = 0x1b,
	INPUT_NONE = 0x110000, /* some time has passed */
	INPUT_END,	       /* a signal or a hangup ends the browser */
	INPUT_REDRAW,
	INPUT_UP,
	INPUT_DOWN,
	INPUT_LEFT,
	INPUT_RIGHT,
	INPUT_PAGE_UP,
	INPUT_PAGE_DOWN,
	INPUT_FIRST,
	INPUT_LAST,
	INPUT_BACK_TAB,
	INPUT_BACKSPACE,
};

enum style {
	STYLE_PLAIN,
	STYLE_BAR,
	STYLE_CURSOR,
	STYLE_HEADING,
	STYLE_HOT,
	STYLE_WARM,
	STYLE_SOURCE,
	STYLE_MATCH,
	STYLE_USER_FRAME,
	STYLE_OTHER_USER_FRAME,
	STYLE_KERNEL_FRAME,
	STYLE_RUNTIME_FRAME,
	STYLE_PSEUDO_FRAME,
	STYLE_COUNT,
};

/* Whether stdout is a terminal on which a browser can run. */
bool terminal_is_usable(void);
/* Messages are held until terminal_close. */
bool terminal_open(struct reel_error *err);
/* If SIGTERM or SIGHUP ended the browser, returns that signal; else 0. */
int terminal_close(void);

int terminal_width(void);
int terminal_height(void);
/* Shows what was drawn, and waits a moment for a key. */
int terminal_read_key(void);
void terminal_erase(void);

/* Fills `width` cells with the text, which is escaped UTF-8, from its cell `skipped` on. */
void draw_text(int y, int x, int width, enum style style, const char *text, int skipped);

static inline void draw_line(int y, enum style style, const char *text)
{
	draw_text(y, 0, terminal_width(), style, text, 0);
}

static inline enum style style_of_share(double percent)
{
	return percent >= 5 ? STYLE_HOT : percent >= 0.5 ? STYLE_WARM : STYLE_PLAIN;
}

/* A cursor in a list, of which `height` items are on the screen. Zeroed means at the top. */
struct scroller {
	size_t cursor, top;
	int left; /* cells that are scrolled off to the left */
};

/* Returns false if it is not a key that moves. */
bool scroller_move(struct scroller *scroller, int key, size_t count, int height);
/* Keeps the cursor within the list, and on the screen. */
void scroller_fit(struct scroller *scroller, size_t count, int height);
