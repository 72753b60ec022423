/* A build tool that prints the completion for bash, zsh or fish, from the flag tables. */
#include <stdio.h>

#include "commands.h"

#define FOR_EACH_FLAG(flag, command)                                                             \
	for (const struct flag_group *group = (command)->groups; group && group->flags; group++) \
		for (const struct flag *(flag) = group->flags; (flag)->set; (flag)++)

/* The words that must follow a command, which its usage starts with: "record|latency". */
static void print_subcommands(const struct command *command)
{
	for (const char *at = command->usage; (*at >= 'a' && *at <= 'z') || *at == '|'; at++)
		putchar(*at == '|' ? ' ' : *at);
}

static bool takes_events(const struct command *command, const struct flag *flag)
{
	return flag->letter == 'e' && flag->value && strcmp(command->name, "evlist") != 0;
}

/* Within single quotes. `special` characters get a backslash. */
static void print_quoted(const char *text, const char *special)
{
	for (; *text; text++)
		if (*text == '\'')
			fputs("'\\''", stdout);
		else
			printf(strchr(special, *text) ? "\\%c" : "%c", *text);
}

static void print_bash(void)
{
	fputs("# bash completion for perfreel\n_perfreel() {\n"
	      "\tlocal word=${COMP_WORDS[COMP_CWORD]} choices= flags= words= commands='",
	      stdout);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("%s ", commands[i]->name);
	puts("help'\n\tcase ${COMP_WORDS[1]} in");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		printf("\t%s) words='", commands[i]->name);
		print_subcommands(commands[i]);
		fputs("' flags='", stdout);
		FOR_EACH_FLAG (flag, commands[i])
			if (flag->name)
				printf("--%s ", flag->name);
		puts("--help' ;;");
	}
	puts("\tesac\n"
	     "\tif ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then\n"
	     "\t\tchoices=$commands\n"
	     "\telif [[ ${COMP_WORDS[1]} == @(record|stat|top) && $3 == @(-e|--event) ]]; then\n"
	     "\t\tchoices=$(\"$1\" list --raw-dump 2>/dev/null)\n"
	     "\telif [[ $word == -* && \" ${COMP_WORDS[*]:1:COMP_CWORD-1} \" != *' -- '* ]]; then\n"
	     "\t\tchoices=$flags\n"
	     "\telif ((COMP_CWORD == 2)); then\n"
	     "\t\tchoices=$words\n"
	     "\tfi\n\tmapfile -t COMPREPLY < <(compgen -W \"$choices\" -- \"$word\")\n}\n"
	     "complete -o default -F _perfreel perfreel");
}

static void print_zsh_flag(const struct command *command, const struct flag *flag, bool is_short)
{
	bool is_required = flag->value && *flag->value != '[';

	if (is_short)
		printf("\t\t'*-%c%s[", flag->letter, is_required ? "+" : "");
	else
		printf("\t\t'*--%s%s[", flag->name, is_required ? "=" : "");
	print_quoted(flag->help, "[]\\:");
	printf("]%s' \\\n", !is_required		  ? ""
			    : takes_events(command, flag) ? ":event:_perfreel_events"
							  : ":value:_files");
}

static void print_zsh(void)
{
	puts("#compdef perfreel\n\n_perfreel_events() {\n"
	     "\tcompadd -- $(perfreel list --raw-dump 2>/dev/null)\n}\n\nlocal -a choices=(");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		printf("\t'%s:", commands[i]->name);
		print_quoted(commands[i]->summary, "");
		puts("'");
	}
	puts(")\nif ((CURRENT == 2)) || [[ $words[2] == help ]]; then\n"
	     "\t_describe command choices\n\treturn\nfi\n"
	     "shift words\n((CURRENT--))\ncase $words[1] in");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		printf("%s)\n\t_arguments -S \\\n", commands[i]->name);
		FOR_EACH_FLAG (flag, commands[i]) {
			if (flag->letter)
				print_zsh_flag(commands[i], flag, true);
			if (flag->name)
				print_zsh_flag(commands[i], flag, false);
		}
		if (*commands[i]->usage >= 'a') {
			fputs("\t\t'1:subcommand:(", stdout);
			print_subcommands(commands[i]);
			puts(")' \\");
		}
		puts("\t\t'*:file:_files' ;;");
	}
	puts("esac");
}

static void print_fish_start(const struct command *command)
{
	printf("complete -c perfreel -n '__perfreel_runs %s'", command->name);
}

static void print_fish(void)
{
	puts("# fish completion for perfreel\nfunction __perfreel_runs\n"
	     "\tset -l words (commandline -opc)\n\ttest \"$words[2]\" = \"$argv[1]\"\nend");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		printf("complete -c perfreel -n '__perfreel_runs; or __perfreel_runs help' -f -a "
		       "%s -d '",
		       commands[i]->name);
		print_quoted(commands[i]->summary, "\\");
		puts("'");
		if (*commands[i]->usage >= 'a') {
			print_fish_start(commands[i]);
			fputs(" -a '", stdout);
			print_subcommands(commands[i]);
			puts("'");
		}
		FOR_EACH_FLAG (flag, commands[i]) {
			print_fish_start(commands[i]);
			if (flag->letter)
				printf(" -s %c", flag->letter);
			if (flag->name)
				printf(" -l %s", flag->name);
			fputs(takes_events(commands[i], flag) ? " -x -a '(perfreel list --raw-dump "
								"2>/dev/null | string split \" \")'"
			      : flag->value && *flag->value != '[' ? " -r"
								   : "",
			      stdout);
			fputs(" -d '", stdout);
			print_quoted(flag->help, "\\");
			puts("'");
		}
	}
}

int main(int argc, char **argv)
{
	const char *shell = argc > 1 ? argv[1] : "";

	if (strcmp(shell, "zsh") == 0)
		print_zsh();
	else if (strcmp(shell, "fish") == 0)
		print_fish();
	else
		print_bash();
	if (fflush(stdout) == 0)
		return EXIT_SUCCESS;
	perror("cannot write the completion");
	return EXIT_FAILURE;
}
