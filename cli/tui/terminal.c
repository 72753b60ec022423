#include "tui/terminal.h"

#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <term.h>
#include <termios.h>
#include <wchar.h>

#include "message.h"

enum { KEY_WAIT_MS = 100, ESCAPE_WAIT_MS = 25, SCROLL_STEP = 16 };

static const int stop_signals[] = { SIGINT, SIGTERM, SIGHUP };
static const int fatal_signals[] = { SIGQUIT, SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL };

static struct {
	SCREEN *screen;
	FILE *keyboard; /* stdin may be the recording */
	attr_t styles[STYLE_COUNT];
	struct sigaction replaced[NSIG];
} terminal;
static volatile sig_atomic_t stop_signal;

bool terminal_is_usable(void)
{
	int status;

	/* Keys come from the controlling terminal, so the screen must be that one. */
	if (tcgetsid(STDOUT_FILENO) != getsid(0))
		return false;
	if (setupterm(NULL, STDOUT_FILENO, &status) != OK) {
		warn("terminfo does not know the terminal '%s', so there is no browser; set TERM, "
		     "or install ncurses-term",
		     getenv("TERM") ?: "");
		return false;
	}
	bool can_move_cursor = tigetstr("cup");

	del_curterm(cur_term);
	return can_move_cursor;
}

static void on_stop(int number)
{
	stop_signal = number;
}

static void on_fatal(int number)
{
	endwin(); // NOLINT(bugprone-signal-handler,cert-sig30-c): the process is lost anyway
	sigaction(number, &terminal.replaced[number], NULL);
	raise(number);
}

static void catch_signal(int number, void (*handler)(int))
{
	sigaction(number, NULL, &terminal.replaced[number]);
	if (terminal.replaced[number].sa_handler != SIG_IGN)
		sigaction(number, &(struct sigaction){ .sa_handler = handler }, NULL);
}

static void choose_styles(void)
{
	static const struct {
		short foreground, background;
		attr_t with_color, without;
	} looks[STYLE_COUNT] = {
		[STYLE_PLAIN] = { -1, -1 },
		[STYLE_BAR] = { -1, -1, A_REVERSE, A_REVERSE },
		[STYLE_CURSOR] = { COLOR_WHITE, COLOR_BLUE, A_BOLD, A_REVERSE | A_BOLD },
		[STYLE_HEADING] = { -1, -1, A_BOLD, A_BOLD },
		[STYLE_HOT] = { COLOR_RED, -1, 0, A_BOLD },
		[STYLE_WARM] = { COLOR_GREEN, -1 },
		[STYLE_SOURCE] = { COLOR_CYAN, -1, 0, A_DIM },
		[STYLE_MATCH] = { COLOR_WHITE, COLOR_MAGENTA, A_BOLD, A_UNDERLINE | A_BOLD },
		[STYLE_USER_FRAME] = { COLOR_BLACK, COLOR_YELLOW },
		[STYLE_OTHER_USER_FRAME] = { COLOR_BLACK, COLOR_RED },
		[STYLE_KERNEL_FRAME] = { COLOR_BLACK, COLOR_CYAN },
		[STYLE_RUNTIME_FRAME] = { COLOR_BLACK, COLOR_GREEN },
		[STYLE_PSEUDO_FRAME] = { COLOR_BLACK, COLOR_WHITE },
	};
	const char *no_color = getenv("NO_COLOR");
	bool has_color = !(no_color && *no_color) && has_colors() && start_color() == OK &&
			 use_default_colors() == OK;

	for (int style = 0; style < STYLE_COUNT; style++)
		terminal.styles[style] = has_color && init_pair(style + 1, looks[style].foreground,
								looks[style].background) == OK
						 ? COLOR_PAIR(style + 1) | looks[style].with_color
						 : looks[style].without;
}

bool terminal_open(struct reel_error *err)
{
	if (!(terminal.keyboard = fopen("/dev/tty", "re")))
		return fail_errno(err, "cannot open the terminal");
	setlocale(LC_CTYPE, "");
	clear_status();
	/* Before newterm, which would otherwise catch the stop signals and exit. */
	for (size_t i = 0; i < ARRAY_SIZE(stop_signals); i++)
		catch_signal(stop_signals[i], on_stop);
	if (!(terminal.screen = newterm(NULL, stdout, terminal.keyboard))) {
		fclose(terminal.keyboard);
		fail(err, REEL_UNSUPPORTED, "ncurses cannot use this terminal");
		return advise(err, "give --stdio");
	}
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		catch_signal(fatal_signals[i], on_fatal);
	hold_messages();
	cbreak();
	noecho();
	nodelay(stdscr, true);
	keypad(stdscr, true);
	set_escdelay(ESCAPE_WAIT_MS);
	typeahead(-1);
	curs_set(0);
	choose_styles();
	return true;
}

int terminal_close(void)
{
	endwin();
	delscreen(terminal.screen);
	fclose(terminal.keyboard);
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		sigaction(fatal_signals[i], &terminal.replaced[fatal_signals[i]], NULL);
	for (size_t i = 0; i < ARRAY_SIZE(stop_signals); i++)
		sigaction(stop_signals[i], &terminal.replaced[stop_signals[i]], NULL);
	release_messages();
	return stop_signal == SIGINT ? 0 : stop_signal;
}

int terminal_width(void)
{
	return COLS;
}

int terminal_height(void)
{
	return LINES;
}

void terminal_erase(void)
{
	erase();
}

static int translate_key(wint_t code)
{
	static const int keys[][2] = {
		{ KEY_UP, INPUT_UP },	      { KEY_DOWN, INPUT_DOWN },
		{ KEY_LEFT, INPUT_LEFT },     { KEY_RIGHT, INPUT_RIGHT },
		{ KEY_PPAGE, INPUT_PAGE_UP }, { KEY_NPAGE, INPUT_PAGE_DOWN },
		{ KEY_HOME, INPUT_FIRST },    { KEY_END, INPUT_LAST },
		{ KEY_BTAB, INPUT_BACK_TAB }, { KEY_BACKSPACE, INPUT_BACKSPACE },
		{ KEY_ENTER, INPUT_ENTER },   { KEY_F(1), '?' },
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if ((wint_t)keys[i][0] == code)
			return keys[i][1];
	return INPUT_REDRAW;
}

int terminal_read_key(void)
{
	struct pollfd keyboard = { .fd = fileno(terminal.keyboard), .events = POLLIN };
	wint_t code;
	int kind = get_wch(&code); /* this also refreshes the screen */

	if (kind == ERR && !stop_signal) {
		poll(&keyboard, 1, KEY_WAIT_MS);
		kind = get_wch(&code);
	}
	if (stop_signal || keyboard.revents & (POLLHUP | POLLERR))
		return INPUT_END;
	if (kind != OK)
		return kind == ERR ? INPUT_NONE : translate_key(code);
	if (code == ('L' & 0x1f))
		clearok(curscr, true);
	return code == 0x7f || code == '\b' ? INPUT_BACKSPACE : (int)code;
}

/* These would reorder the rest of the line. */
static bool is_bidi_control(wchar_t c)
{
	return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

/* A character that the locale cannot show becomes a question mark. */
static wchar_t take_character(const char **text)
{
	size_t size = utf8_length(*text, strnlen(*text, 4)) ?: 1;
	wchar_t c = (uint8_t) * *text;

	if (c >= 0x80 && mbrtowc(&c, *text, size, &(mbstate_t){ 0 }) != size)
		c = L'?';
	*text += size;
	return wcwidth(c) < 0 || is_bidi_control(c) ? L'?' : c;
}

void draw_text(int y, int x, int width, enum style style, const char *text, int skipped)
{
	width = MIN(width, COLS - x);
	if (width <= 0 || wmove(stdscr, y, x) == ERR)
		return;
	attrset(terminal.styles[style]);
	hline(' ' | terminal.styles[style], width);
	for (int at = -skipped; *text;) {
		wchar_t c = take_character(&text);
		int cells = wcwidth(c);

		if (at + cells > width)
			break;
		/* A combining mark joins the cell before the cursor. */
		if (cells ? at >= 0 : at > 0 && x + at < COLS)
			mvaddnwstr(y, x + at, &c, 1);
		at += cells;
	}
}

bool scroller_move(struct scroller *s, int key, size_t count, int height)
{
	size_t step = key == INPUT_UP || key == INPUT_DOWN	? 1
		      : key == INPUT_FIRST || key == INPUT_LAST ? count
								: (size_t)MAX(height, 1);

	if (key == INPUT_UP || key == INPUT_PAGE_UP || key == INPUT_FIRST)
		s->cursor -= MIN(s->cursor, step);
	else if (key == INPUT_DOWN || key == INPUT_PAGE_DOWN || key == ' ' || key == INPUT_LAST)
		s->cursor += step;
	else if (key == INPUT_LEFT || key == INPUT_RIGHT)
		s->left = MAX(s->left + (key == INPUT_LEFT ? -SCROLL_STEP : SCROLL_STEP), 0);
	else
		return false;
	scroller_fit(s, count, height);
	return true;
}

void scroller_fit(struct scroller *s, size_t count, int height)
{
	size_t shown = MAX(height, 1);

	s->cursor = MIN(s->cursor, count - !!count);
	s->top = MIN(MIN(s->top, s->cursor), count - MIN(count, shown));
	if (s->cursor >= s->top + shown)
		s->top = s->cursor - shown + 1;
}
