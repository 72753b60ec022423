#include "help.h"

#include <stdio.h>

enum { HELP_COLUMN = 30, LINE_WIDTH = 100 };

/* Prints from `column` on, and indents later lines to it. */
static void print_wrapped(const char *text, int column)
{
	for (int at = column; *text;) {
		int length = strcspn(text, " \n");

		if (at > column && at + 1 + length > LINE_WIDTH)
			at = printf("\n%*s", column, "") - 1;
		at += printf("%s%.*s", at > column ? " " : "", length, text);
		text += length;
		if (*text && *text++ == '\n')
			at = printf("\n%*s", column, "") - 1;
	}
	putchar('\n');
}

static void print_flag(const struct flag *flag)
{
	int width = flag->letter ? printf("  -%c", flag->letter) : printf("    ");

	if (flag->name)
		width += printf("%s --%s", flag->letter ? "," : " ", flag->name);
	if (flag->value && *flag->value == '[')
		width += printf("[%s%s", flag->name ? "=" : "", flag->value + 1);
	else if (flag->value)
		width += printf(" %s", flag->value);
	if (width + 2 > HELP_COLUMN) {
		putchar('\n');
		width = 0;
	}
	printf("%*s", HELP_COLUMN - width, "");
	print_wrapped(flag->help, HELP_COLUMN);
}

void print_command_help(const struct command *command)
{
	printf("usage: perfreel %s %s\n\n", command->name, command->usage);
	print_wrapped(command->description ?: command->summary, 0);
	for (const struct flag_group *group = command->groups; group && group->flags; group++) {
		if (group->title)
			printf("\n%s:\n", group->title);
		for (const struct flag *flag = group->flags; flag->set; flag++)
			print_flag(flag);
	}
}

void print_overview(const struct command *const *commands)
{
	puts("usage: perfreel COMMAND [FLAGS]\n\nRecord, read and convert Linux perf.data.\n");
	for (; *commands; commands++)
		printf("  %-14s%s\n", (*commands)->name, (*commands)->summary);
	puts("\n'perfreel COMMAND --help' describes a command and its flags.");
}
