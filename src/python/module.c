/* truegraph._core: the module, and what its files share. */
#include "python/extension.h"

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "truegraph._core"};

PyMODINIT_FUNC PyInit__core(void)
{
    return PyModuleDef_Init(&definition);
}
