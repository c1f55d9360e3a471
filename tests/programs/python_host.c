/* Embeds Python, which calls back into it. With -DLOADED it loads argv[1] for that, twice. */
#include <Python.h>
#include <dlfcn.h>

#include "spin.h"

#ifdef LOADED
int main(int argc, char **argv)
{
	for (int i = 0; i < 2; i++) {
		void *library = dlopen(argv[1], RTLD_NOW);
		((void (*)(void))dlsym(library, "Py_Initialize"))();
		((int (*)(const char *))dlsym(library, "PyRun_SimpleString"))(argv[2]);
		((void (*)(void))dlsym(library, "Py_Finalize"))();
		dlclose(library);
		free(strdup("after"));
	}
	return 0;
}
#else
static __attribute__((noinline)) PyObject *host_work(PyObject *self, PyObject *unused)
{
	spin(400);
	Py_RETURN_NONE;
}

static __attribute__((noinline)) int run_script(void)
{
	static PyMethodDef method = { "host_work", host_work, METH_NOARGS };
	PyObject *globals = PyModule_GetDict(PyImport_AddModule("__main__"));
	PyDict_SetItemString(globals, "host_work", PyCFunction_New(&method, NULL));
	return PyRun_SimpleString("def script(): host_work()\nscript()") ? 1 : 0;
}

int main(void)
{
	Py_Initialize();
	return run_script() + Py_FinalizeEx();
}
#endif
