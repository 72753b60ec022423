/* A build tool that generates the man pages from the flag tables. */
#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "commands.h"

/* Escapes what roff would interpret, or turn into characters that cannot be pasted into a shell. */
static void print_roff(const char *text)
{
	for (bool at_start = true; *text; at_start = *text++ == '\n') {
		if (at_start && (*text == '.' || *text == '\''))
			fputs("\\&", stdout);
		if (*text == '\n')
			fputs(text[1] == '\n' ? "\n.sp" : at_start ? "\n" : "\n.br\n", stdout);
		else if (*text == '\\')
			fputs("\\e", stdout);
		else if (*text == '\'')
			fputs("\\(aq", stdout);
		else
			printf(*text == '-' ? "\\%c" : "%c", *text);
	}
}

static void print_heading(const char *name, const char *summary)
{
	fputs(".TH ", stdout);
	for (const char *letter = name; *letter; letter++)
		putchar(toupper((uint8_t)*letter));
	puts(" 1 \"\" \"perfreel " PERFREEL_VERSION "\" \"perfreel manual\"\n.nh\n.ad l\n.SH NAME");
	printf("%s \\- ", name);
	print_roff(summary);
	puts("\n.SH SYNOPSIS");
}

static void print_flag(const struct flag *flag)
{
	bool is_optional = flag->value && *flag->value == '[';

	fputs(".TP\n\\fB", stdout);
	if (flag->letter)
		printf("\\-%c%s", flag->letter, flag->name ? ", " : "");
	if (flag->name) {
		print_roff("--");
		print_roff(flag->name);
	}
	if (flag->value) {
		fputs(!is_optional ? " \\fI" : flag->name ? "\\fI[=" : "\\fI[", stdout);
		print_roff(flag->value + is_optional);
	}
	puts("\\fR");
	print_roff(flag->help);
	putchar('\n');
}

static void print_command_page(const struct command *command, const char *name)
{
	print_heading(name, command->summary);
	printf(".B perfreel %s\n", command->name);
	print_roff(command->usage);
	puts("\n.SH DESCRIPTION");
	print_roff(command->description ?: command->summary);
	putchar('\n');
	for (const struct flag_group *group = command->groups; group && group->flags; group++) {
		if (group->title)
			printf("%s.SS %s\n", group == command->groups ? ".SH OPTIONS\n" : "",
			       group->title);
		for (const struct flag *flag = group->flags; flag->set; flag++)
			print_flag(flag);
	}
	if (command->absent) {
		puts(".SH DIFFERENCES FROM PERF\nThese flags of perf are refused by name:\n.PP");
		print_roff(command->absent);
		putchar('\n');
	}
	puts(".SH SEE ALSO\n.BR perfreel (1)");
}

static void print_main_page(void)
{
	print_heading("perfreel", "record, read and convert Linux perf.data");
	puts(".B perfreel\nCOMMAND [FLAGS]\n.SH DESCRIPTION\n"
	     "perfreel takes perf's commands and flags, and writes files that perf reads.\n"
	     "Data goes to standard output, and messages to standard error.\n.SH COMMANDS");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		printf(".TP\n.BR perfreel\\-%s (1)\n", commands[i]->name);
		print_roff(commands[i]->summary);
		putchar('\n');
	}
	puts(".SH EXIT STATUS\n"
	     ".TP\n0\nSuccess; also for an unfinished or truncated recording, with a warning.\n"
	     ".TP\n1\nFailure, or the input is damaged.\n"
	     ".TP\n2\nUsage error.\n"
	     ".PP\nWhen the command that it ran ends by itself, record exits with that status.\n"
	     ".SH SEE ALSO\n.BR perf (1),\n.BR perf_event_open (2)");
}

static bool start_page(const char *directory, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof path, "%s/%s.1", directory, name);
	return fflush(stdout) == 0 && freopen(path, "w", stdout);
}

static bool write_pages(const char *directory)
{
	if ((mkdir(directory, 0755) != 0 && errno != EEXIST) || !start_page(directory, "perfreel"))
		return false;
	print_main_page();
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		char name[64];

		snprintf(name, sizeof name, "perfreel-%s", commands[i]->name);
		if (!start_page(directory, name))
			return false;
		print_command_page(commands[i], name);
	}
	return true;
}

/* Its argument is the directory for the pages. */
int main(int argc, char **argv)
{
	if (argc > 1 && write_pages(argv[1]) && fflush(stdout) == 0)
		return EXIT_SUCCESS;
	perror("cannot write the manual");
	return EXIT_FAILURE;
}
