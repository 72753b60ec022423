/* Gives objdump only the function's bytes, so the code may come from anywhere. */
#include <elf.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/file.h"
#include "view/annotate/disassemble.h"

static bool run_objdump(const char *program, const struct function_code *code, bool is_intel,
			struct buffer *text)
{
	SCOPED_CLOSE int input = memfd_create("code", MFD_CLOEXEC);
	SCOPED_CLOSE int output = memfd_create("disassembly", MFD_CLOEXEC);
	const char *machine = code->machine == EM_AARCH64 ? "-maarch64"
			      : code->machine == EM_386	  ? "-mi386"
							  : "-mi386:x86-64";
	char origin[40];
	const char *words[] = {
		program,      "-Dzw",
		"-bbinary",   "--no-show-raw-insn",
		machine,      origin,
		"/dev/stdin", is_intel && code->machine != EM_AARCH64 ? "-Mintel" : NULL,
		NULL
	};
	posix_spawn_file_actions_t actions;
	int status = -1;
	pid_t pid;

	snprintf(origin, sizeof origin, "--adjust-vma=%#llx", (unsigned long long)code->address);
	if (!write_all(input, code->bytes.data, code->bytes.size) ||
	    posix_spawn_file_actions_init(&actions) != 0)
		return false;
	posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	if (posix_spawnp(&pid, program, &actions, NULL, (char **)words, environ) == 0)
		TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	posix_spawn_file_actions_destroy(&actions);
	return status == 0 && lseek(output, 0, SEEK_SET) == 0 && read_rest(output, text);
}

/* An instruction's line is "  1330:\tmov    %edx,%eax", perhaps with a comment. */
static bool add_line(struct disassembly *out, char *line, bool is_arm)
{
	char *mnemonic;
	uint64_t address = strtoull(line, &mnemonic, 16);

	if (mnemonic == line || !starts_with(mnemonic, ":\t"))
		return true;
	mnemonic += 2;
	char *end = strstr(mnemonic, is_arm ? "//" : " #") ?: mnemonic + strlen(mnemonic);

	while (end > mnemonic && strchr(" \t", end[-1]))
		end--;
	*end = 0;
	char *gap = mnemonic + strcspn(mnemonic, " \t"), *operands = gap + strspn(gap, " \t");

	*gap = 0;
	return disassembly_add(out, address, mnemonic, operands);
}

bool disassemble_with_objdump(struct disassembly *out, const struct function_code *code,
			      const struct disassembler_options *options, struct reel_error *err)
{
	bool is_arm = code->machine == EM_AARCH64;
	const char *cross = is_arm ? "aarch64-linux-gnu-objdump" : "x86_64-linux-gnu-objdump";
	SCOPED_BUFFER text = { 0 };

	if (!run_objdump(options->objdump ?: cross, code, options->is_intel, &text) &&
	    (options->objdump || !run_objdump("objdump", code, options->is_intel, &text))) {
		fail(err, REEL_SYSTEM, "%s cannot disassemble it", options->objdump ?: "objdump");
		return advise(err, "install binutils for the machine of the code");
	}
	for (char *rest = (char *)buffer_string(&text); rest && !text.failed;)
		text.failed = !add_line(out, strsep(&rest, "\n"), is_arm);
	return buffer_check(&text, err);
}
