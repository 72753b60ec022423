/* A program whose name says nothing of Python, and whose interpreter is in libpython. */
#include <Python.h>

int main(int argc, char **argv)
{
	PyConfig config;

	PyConfig_InitPythonConfig(&config);
	/* Else it would look for its library beside the first python3 on PATH. */
	PyConfig_SetBytesString(&config, &config.home, "/usr");
	PyConfig_SetBytesArgv(&config, argc, argv);
	Py_InitializeFromConfig(&config);
	return Py_RunMain();
}
