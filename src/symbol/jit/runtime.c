#include "symbol/jit/runtime.h"

#define DESCRIBE_FRAMES \
	"have the JIT compiler keep frame pointers, or write unwinding records to a jitdump"

const struct jit_runtime_info jit_runtimes[RUNTIME_COUNT] = {
	[RUNTIME_UNKNOWN] = {
		.naming_remedy = "have its runtime write that file or a jitdump, as 'record --jit' "
				 "does for Node, Java, Python and .NET",
		.unwinding_remedy = DESCRIBE_FRAMES,
	},
	[RUNTIME_PYTHON] = {
		.name = "Python",
		.naming_remedy = "keep the map that -X perf writes; an extension that compiles "
				 "code must add to it",
		.unwinding_remedy = DESCRIBE_FRAMES,
	},
	[RUNTIME_NODE] = {
		.name = "Node",
		.naming_remedy = "start it with 'record --jit', or as node --perf-basic-prof "
				 "--interpreted-frames-native-stack",
		.unwinding_remedy = "V8's code has no frame for a few instructions of each call, "
				    "and no flag changes that",
	},
	[RUNTIME_DOTNET] = {
		.name = ".NET",
		.naming_remedy = "start it with 'record --jit', or with DOTNET_PerfMapEnabled=1",
		.unwinding_remedy = ".NET's stubs have no frame, and no flag changes that",
	},
	[RUNTIME_JAVA] = {
		.name = "Java",
		.naming_remedy = "while it runs, 'jcmd PID Compiler.perfmap' writes one; with "
				 "'record --jit' or java -XX:+UnlockDiagnosticVMOptions "
				 "-XX:+DumpPerfMapAtExit it is written at exit, unless by SIGKILL",
		.unwinding_remedy = "start Java with 'record --jit', or as java "
				    "-XX:+PreserveFramePointer",
	},
};

enum jit_runtime jit_runtime_of_path(const char *path)
{
	static const struct {
		const char *stem;
		enum jit_runtime runtime;
	} engines[] = {
		{ "python", RUNTIME_PYTHON }, { "libpython", RUNTIME_PYTHON },
		{ "node", RUNTIME_NODE },     { "nodejs", RUNTIME_NODE },
		{ "libnode", RUNTIME_NODE },  { "libcoreclr", RUNTIME_DOTNET },
		{ "libjvm", RUNTIME_JAVA },
	};
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
	/* A version, an extension or " (deleted)" may follow. */
	size_t length = strcspn(name, "0123456789. ");

	for (size_t i = 0; i < ARRAY_SIZE(engines); i++)
		if (strncmp(name, engines[i].stem, length) == 0 && !engines[i].stem[length])
			return engines[i].runtime;
	return RUNTIME_UNKNOWN;
}
