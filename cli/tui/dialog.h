/* Prompts, menus and pages of text. Each has the keyboard until it is closed. */
#pragma once

#include "tui/terminal.h"

/* Edits the text on the last line. Returns false if the user gave up. */
bool ask_text(const char *question, struct buffer *text);
/* The items are lines of escaped text. Returns the number of the one chosen, or -1. */
int ask_choice(const char *title, const char *items);
void show_page(const char *title, const char *text);
