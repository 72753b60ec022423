#include "symbol/jit/runtime.h"

#define KEEP_FRAME_POINTERS \
	"have the JIT compiler keep frame pointers, or write unwinding records to a jitdump"

const struct jit_runtime_info jit_runtimes[RUNTIME_COUNT] = {
	[RUNTIME_UNKNOWN] = {
		.naming_remedy = "have its runtime write that file or a jitdump, as 'record --jit' "
				 "does for Node, Java, Python and .NET",
		.unwinding_remedy = KEEP_FRAME_POINTERS,
	},
	[RUNTIME_PYTHON] = {
		.name = "Python",
		.variable = "PYTHONPERFSUPPORT",
		.value = "1",
		.naming_remedy = "keep the map that -X perf writes; an extension that compiles code "
				 "must add to it",
		.unwinding_remedy = KEEP_FRAME_POINTERS,
	},
	[RUNTIME_NODE] = {
		.name = "Node",
		.variable = "NODE_OPTIONS",
		.value = "--perf-basic-prof --interpreted-frames-native-stack",
		.is_option_list = true,
		.naming_remedy = "start it with 'record --jit', or as node --perf-basic-prof "
				 "--interpreted-frames-native-stack",
		.unwinding_remedy = "V8 keeps frame pointers, except on entry and exit; "
				    "node --perf-prof describes those of optimized code",
	},
	[RUNTIME_DOTNET] = {
		.name = ".NET",
		.variable = "DOTNET_PerfMapEnabled",
		.value = "1",
		.naming_remedy = "start it with 'record --jit', or with DOTNET_PerfMapEnabled=1",
		.unwinding_remedy = ".NET keeps frame pointers, except in stubs and small leaves",
	},
	[RUNTIME_JAVA] = {
		.name = "Java",
		.variable = "JAVA_TOOL_OPTIONS",
		/* A JVM before 16 has no DumpPerfMapAtExit, and would refuse to start. */
		.value = "-XX:+IgnoreUnrecognizedVMOptions -XX:+PreserveFramePointer "
			 "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
		.is_option_list = true,
		.naming_remedy = "while it runs, 'jcmd PID Compiler.perfmap' writes one; "
				 "'record --jit' or java -XX:+UnlockDiagnosticVMOptions "
				 "-XX:+DumpPerfMapAtExit writes it at exit",
		.unwinding_remedy = "start it with 'record --jit', or as java "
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
